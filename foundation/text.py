"""Helpers for text that came from people, models and commands."""

import codecs
import math
import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# Only where it ends a word. Standing alone, as in "End each line with !", it is what the text is about.
_CLOSING_PUNCTUATION = re.compile(r"(?<=[\w%)\]\"'\u2019”»」])[.!?…。\uff01\uff1f।]+$")
_STRING = r"[\]PX^_][^\x07\x1b\n]{0,2000}"  # such as a window title or a link's address
ESCAPE = re.compile(rf"\x1b(?:\[[0-?]*[ -/]*[@-~]|{_STRING}(?:\x07|\x1b\\)|[ -/]*[0-~])")
_UNFINISHED = re.compile(rf"\x1b(?:\[[0-?]{{0,100}}[ -/]{{0,4}}|{_STRING}\x1b?|[ -/]{{0,4}})\Z")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def storable(text: str) -> str:
    """Replace what PostgreSQL or UTF-8 cannot hold: NUL and lone surrogates."""
    return _UNSTORABLE.sub("\ufffd", text)


def has_escaped_nul(json_text: str) -> bool:
    return "\\u0000" in json_text.replace("\\\\", "")


def with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def tidy(text: str) -> str:
    """Prepare typed text for storing: one kind of line end, and no blank edges."""
    return with_plain_line_ends(storable(text)).strip()


def sameness_key(text: str) -> str:
    """Return a key that texts share only if they differ in spacing, first capital or closing punctuation."""
    line = " ".join(text.split())
    # In "MW" and "mW", the first letter's case is no matter of style.
    return _CLOSING_PUNCTUATION.sub("", line if line[1:2].isupper() else line[:1].lower() + line[1:])


def one_line(text: str, length: int) -> str:
    line = " ".join(text[: length * 8].split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def counted(count: int, noun: str) -> str:
    """Write a number with its noun, as in "1,200 rows"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def estimate_tokens(text: str) -> int:
    """Estimate tokens by bytes, not characters, so that scripts such as Chinese are not underestimated."""
    return math.ceil(len(text.encode(errors="replace")) / 4)


def abridged(text: str, tokens: int) -> str:
    """Keep a text's start and end, where requests tend to say what they want, in about so many tokens."""
    data, room = text.encode(errors="replace"), tokens * 4
    if len(data) <= room:
        return text
    return (
        f"{data[: room * 3 // 4].decode(errors='ignore')} […] {data[-(room // 5) :].decode(errors='ignore')}"
    )


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Offer the nearest known name in a sentence, with a space before it. Empty if none is near."""
    by_folded = {each.lstrip("-").casefold(): each for each in known}
    nearest = get_close_matches(name[:100].lstrip("-").casefold(), by_folded, n=1, cutoff=0.5)
    return f" Did you mean “{by_folded[nearest[0]]}”?" if nearest else ""


def plain(text: str) -> str:
    """Remove terminal codes, and leave one kind of line end."""
    return _CONTROL.sub("", ESCAPE.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


class Decoder:
    """Decodes bytes so that no piece ends inside a character or a terminal code."""

    def __init__(self) -> None:
        self._utf8 = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""

    def decode(self, chunk: bytes) -> str:
        """Decode the next chunk. An empty one marks the end."""
        text = self._held + self._utf8.decode(chunk, final=not chunk)
        unfinished = _UNFINISHED.search(text) if chunk else None
        end = unfinished.start() if unfinished else len(text)
        self._held = text[end:]
        return text[:end]


class Head:
    """The start of a text."""

    def __init__(self, limit: int) -> None:
        self.text, self.is_cut_off, self._limit = "", False, limit

    def add(self, text: str) -> None:
        room = self._limit - len(self.text)
        self.text += text[:room]
        self.is_cut_off = self.is_cut_off or bool(text[room:].strip())


class Tail:
    """The end of a text."""

    def __init__(self, limit: int) -> None:
        self.text, self._left_out, self._limit = "", 0, limit

    def add(self, text: str) -> None:
        text = self.text + text
        self._left_out += max(0, len(text) - self._limit)
        self.text = text[-self._limit :]

    def take(self) -> str:
        text = f"[{self._left_out:,} characters left out]\n{self.text}" if self._left_out else self.text
        self.text, self._left_out = "", 0
        return text.strip()


def slug_of(name: str) -> str:
    """Make a slug. Unlike Django's, it parts words at every sign, and keeps vowel marks."""
    letters = unicodedata.normalize("NFKC", name).casefold()
    return "-".join("".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in letters).split())


def fence_for(text: str, least: int = 3) -> str:
    """Make a run of backticks that nothing in the text can close."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
