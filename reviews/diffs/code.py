"""Turns lines of code into HTML: syntax colours, the changed words, and nothing left invisible."""

import re
import time
from collections.abc import Iterator, Sequence
from functools import cache
from html import escape
from pathlib import PurePosixPath
from typing import Any

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, Operator, String

from foundation.differences import differences

# Lexers are regular expressions, some of which are very slow on long lines.
LONGEST_COLOURED = 400
# A browser is slow to wrap more.
LONGEST_SHOWN = 5000
_LEAST_KEPT = 0.4
# By lexer, the endings and whole names. Pygments' own search loads every plugin, and knows slow lexers too.
_LANGUAGES = {
    "bash": "sh bash zsh", "c": "c h", "clojure": "clj cljs", "cmake": "cmake", "cpp": "cc cpp cxx hh hpp",
    "csharp": "cs", "css": "css", "dart": "dart", "docker": "dockerfile containerfile", "elixir": "ex exs",
    "erlang": "erl", "go": "go", "graphql": "graphql", "groovy": "groovy gradle", "haskell": "hs",
    "html": "html htm vue svelte", "ini": "ini cfg", "java": "java", "javascript": "js mjs cjs",
    "json": "json jsonc", "jsx": "jsx", "julia": "jl", "kotlin": "kt kts", "lua": "lua", "nix": "nix",
    "make": "mk makefile", "markdown": "md", "objective-c": "m", "ocaml": "ml", "perl": "pl pm", "php": "php",
    "powershell": "ps1", "protobuf": "proto", "python": "py pyi", "r": "r", "ruby": "rb rake gemfile",
    "rust": "rs", "scala": "scala", "scss": "scss", "sql": "sql", "swift": "swift", "terraform": "tf",
    "toml": "toml", "tsx": "tsx", "typescript": "ts mts", "xml": "xml svg", "yaml": "yaml yml", "zig": "zig",
}  # fmt: skip
_LANGUAGE_OF = {ending: name for name, endings in _LANGUAGES.items() for ending in endings.split()}
# The first that fits. The classes are in diffs.css.
_COLOURS = (
    (Comment.Preproc, "k"), (Comment, "c"), (String, "s"), (Keyword.Constant, "m"), (Keyword, "k"),
    (Operator.Word, "k"), (Number, "m"), (Name.Builtin, "m"), (Name.Constant, "m"), (Name.Attribute, "m"),
    (Name.Function, "f"), (Name.Class, "f"), (Name.Decorator, "f"), (Name.Tag, "t"),
)  # fmt: skip
_UNUSUAL = re.compile(r"[^\t\n -~]")
# Python takes these for printable, but they leave no mark.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_BEFORE_A_STRING = re.compile(r"(?:[=(\[,:+]|\b(?:[rbf]{1,2}|return))$")

# A piece of a line, and its class.
Token = tuple[str, str]


def visible(text: str) -> str:
    """Escape a text, and spell out the characters that are invisible or would reorder it."""
    return _UNUSUAL.sub(_spelled_out, escape(text, quote=False))


def tokens_of(lines: Sequence[str], path: str, *, is_at_top: bool, until: float) -> list[list[Token]]:
    """Colour lines that follow each other. Those that are too long, or not reached in time, stay plain."""
    name = PurePosixPath(path).name.lower().rpartition(".")[2]
    found: list[list[Token]] = [[]]
    if language := _LANGUAGE_OF.get(name):
        text = "".join(f"{line}\n" if len(line) <= LONGEST_COLOURED else "\n" for line in lines)
        opening = "" if is_at_top else _opened_above(text, language)
        for _, kind, value in _lexer(language).get_tokens_unprocessed(opening + text):
            first, *others = value.split("\n")
            found[-1].append((first, _colour(kind)))
            found += [[(piece, _colour(kind))] for piece in others]
            if others and time.thread_time() > until:
                break
        del found[: opening.count("\n")]
    found += [[]] * (len(lines) - len(found))
    # What is shown must be the line itself, whatever a lexer made of it.
    return [
        tokens if "".join(text for text, _ in tokens) == line else [(line[:LONGEST_SHOWN], "")]
        for line, tokens in zip(lines, found, strict=False)
    ]


def changed_words(old: str, new: str) -> tuple[list[range], list[range]]:
    """Find where two lines differ, unless they have too little in common for that to help."""
    longest = max(len(old), len(new))
    spans = differences(old, new) if longest <= LONGEST_SHOWN else []
    kept = sum(len(span.text.strip()) for span in spans if span.change == "same")
    if kept < _LEAST_KEPT * min(len(old.strip()), len(new.strip())):
        return [], []
    places: dict[str, list[range]] = {"removed": [], "added": []}
    for change, found in places.items():
        at = 0
        for span in (each for each in spans if each.change in (change, "same")):
            found += [range(at, at + len(span.text))] * (span.change == change)
            at += len(span.text)
    return places["removed"], places["added"]


def html_of(tokens: list[Token], changed: Sequence[range] = ()) -> str:
    if not changed:
        return _coloured(tokens)
    html, at = "", 0
    for place in changed:
        before, inside = _between(tokens, at, place.start), _between(tokens, place.start, place.stop)
        html, at = f"{html}{_coloured(before)}<mark>{_coloured(inside)}</mark>", place.stop
    return html + _coloured(_between(tokens, at, LONGEST_SHOWN))


def _between(tokens: list[Token], start: int, end: int) -> Iterator[Token]:
    at = 0
    for text, colour in tokens:
        yield text[max(start - at, 0) : max(end - at, 0)], colour
        at += len(text)


def _coloured(tokens: Iterator[Token] | list[Token]) -> str:
    merged: list[Token] = []
    for text, colour in tokens:
        if merged and merged[-1][1] == colour:
            merged[-1] = (merged[-1][0] + text, colour)
        elif text:
            merged.append((text, colour))
    return "".join(
        f'<span class="{colour}">{visible(text)}</span>' if colour else visible(text)
        for text, colour in merged
    )


def _spelled_out(match: re.Match[str]) -> str:
    letter = match[0]
    is_seen = letter.isprintable() and not _BLANK.match(letter)
    return letter if is_seen else f'<span class="unseen">U+{ord(letter):04X}</span>'


def _opened_above(text: str, language: str) -> str:
    """Guess whether a hunk starts within a docstring or a comment, and return the line that would open it."""
    if language == "python":
        before, end, _ = text.partition('"""\n')
        is_end = end and '"""' not in before and not _BEFORE_A_STRING.search(before.rstrip()[-8:])
        return end if is_end else ""
    before, end, _ = text.partition("*/\n")
    return "/*\n" if end and "/*" not in before else ""


@cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name(language, startinline=True, handlecodeblocks=False)


@cache
def _colour(kind: Any) -> str:
    return next((colour for family, colour in _COLOURS if kind in family), "")
