"""An output as checks read it: its words, its lengths and its forms, each worked out once."""

import time
import unicodedata
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import regex

from foundation.patterns import compiled
from foundation.text import with_plain_line_ends

Unit = Literal["words", "characters", "sentences", "paragraphs", "lines"]
Form = Literal[
    "lists",
    "bullets",
    "numbered",
    "headings",
    "bold",
    "emoji",
    "links",
    "exclamations",
    "questions",
    "code",
    "tables",
]


class _Form(NamedTuple):
    name: str
    pattern: regex.Pattern[str]


FORMS: dict[Form, _Form] = {
    # A short last line such as "- Sam" is a signature, and "* * *" is a rule.
    "lists": _Form("lists", regex.compile(r"(?m)^[ \t]*+(?:[-*+•]|\d{1,3}[.)])[ \t]++\S")),
    "bullets": _Form(
        "bullet points", regex.compile(r"(?m)^[ \t]*+(?!- [^\n]{1,25}\Z|[-* ]++$)[-*+•][ \t]++\S")
    ),
    "numbered": _Form("numbered steps", regex.compile(r"(?m)^[ \t]*+\d{1,3}[.)][ \t]++\S")),
    "headings": _Form("headings", regex.compile(r"(?m)^ {0,3}#{1,6}[ \t]++\S")),
    "bold": _Form("bold text", regex.compile(r"\*\*[^\s*][^*\n]*+\*\*|\b__[^\s_][^_\n]*+__\b")),
    "emoji": _Form(
        "emoji", regex.compile(r"\p{Emoji_Presentation}|\p{Emoji}\ufe0f|(?=\p{Emoji})[\u2600-\u27bf]")
    ),
    "links": _Form("links", regex.compile(r"(?i)\bhttps?://\S|\bwww\.\w|\]\([^\s)]")),
    "exclamations": _Form("exclamation marks", regex.compile(r"!(?![\[=])|\uff01")),
    "questions": _Form("questions", regex.compile(r"\?(?![\w=])|[\uff1f؟]")),
    "code": _Form("code blocks", regex.compile(r"(?m)^[ \t]*+(?:```|~~~)")),
    "tables": _Form("tables", regex.compile(r"(?m)^(?=[^\n]*\|)(?=[^\n]*--)[-|: \t]++$")),
}

# These scripts have no spaces, so each character counts as a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS = rf"[^\W_{_UNSPACED}]++"
# "We're" has the word "we", but "can't" has no "can" and "i.e." no "I".
_CLITIC = r"'(?:s|re|ve|ll|d|m)\b"
_WORD = regex.compile(rf"i\.e\b|{_LETTERS}(?:(?!{_CLITIC})'{_LETTERS})*+|(?<=\w){_CLITIC}|[{_UNSPACED}]")
_WORD_OR_SIGN = regex.compile(rf"{_WORD.pattern}|\S")
_JOINT = regex.compile(r"[a-z][^\w\s,*`][a-z]")
_COUNTED_WORD = regex.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]++")
_EMPHASIS = regex.compile(r"[*_`]++")
_PLAIN_SIGNS = str.maketrans("\u2018\u2019\u02bc“”„\u2010\u2011", "'''\"\"\"--", "\u00ad\u200b\ufeff\ufe0f")
_CODE = regex.compile(r"(?ms)^[ \t]*+(```|~~~).*?(?:^[ \t]*+\1|\Z)|`[^`\n]++`")
_QUOTED = regex.compile(r"(?m)^[ \t]*+>([^\n]*+)|\"([^\"\n]++)\"|[“„«]([^“”„«»\n]++)[”“»]")
_SENTENCE_END = regex.compile(
    r"(?<!\b(?i:e\.g|i\.e|et al|vs|mrs?|ms|dr|st|fig|approx)|\b\p{Lu}|^\s{0,9}\d{1,3})"
    r"(?<![.!?…])[.!?…]++[\"”)*]*+\s++(?!\p{Ll})"
    r"|[。\uff01\uff1f।]++|\n(?!\p{Ll})\s*+",
    regex.MULTILINE,
)
_FINISHED = regex.compile(r"[.!?…。\uff01\uff1f।][\"”)*\s]*+$")
# A line of so few words, without a full stop, is a greeting, a sign-off or a heading.
_WORDS_IN_A_LABEL = 5
_SIGN_OFF = regex.compile(
    r"\n(?:[^\s,]++ ){0,3}[^\s,]++,[ \t]*+(?:\n++(?:[^\s.!?]++ ){0,4}\S++[ \t]*+){1,2}\Z"
)
# Normalising takes quadratic time in a run of combining marks, and no language has so many.
_HEAP_OF_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]++")
# Each is sought through the whole task, so the rest count as the worker's own words.
_MOST_QUOTATIONS = 200
SECONDS_A_PATTERN = 0.1
SECONDS_FOR_ALL_PATTERNS = 1.0


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", _HEAP_OF_MARKS.sub(r"\1", text)).casefold().translate(_PLAIN_SIGNS)


def _is_word(token: str) -> bool:
    return bool(_WORD.search(token))


def _spaced(tokens: list[str]) -> str:
    return f" {' '.join(tokens)} "


class Phrase:
    """Words that a check looks for. Punctuation counts only where the phrase has some."""

    def __init__(self, text: str) -> None:
        folded = _folded(text)
        self.text = text
        self.has_marks = bool(_EMPHASIS.search(folded))
        tokens = _WORD_OR_SIGN.findall(folded)
        # A full stop or a comma after the last word belongs to the sentence around it.
        if len(tokens) > 1 and tokens[-1] in ".," and _is_word(tokens[-2]):
            tokens.pop()
        self.has_signs = not all(map(_is_word, tokens))
        self.key = _spaced(tokens)
        # Space around a sign is a matter of layout, but not inside a word such as "TL;DR".
        self.joints: list[str] = _JOINT.findall(folded)


class Words:
    """A text in which phrases are found whole, in any case, and across line ends and Markdown's emphasis."""

    def __init__(self, text: str) -> None:
        self.text = text

    def has(self, phrase: Phrase) -> bool:
        return phrase.key in self._like(phrase)

    def opens(self, phrase: Phrase) -> bool:
        words = self._like(phrase)
        return words.startswith(phrase.key) or f" {words.lstrip(' #>')}".startswith(phrase.key)

    def closes(self, phrase: Phrase) -> bool:
        words = self._like(phrase)
        return words.endswith(phrase.key) or f"{words.rstrip(' .,!')} ".endswith(phrase.key)

    def _like(self, phrase: Phrase) -> str:
        if not all(each in self._folded for each in phrase.joints):
            return ""
        return self._with_marks if phrase.has_marks else self._with_signs if phrase.has_signs else self.bare

    @cached_property
    def bare(self) -> str:
        return _spaced(_WORD.findall(self._folded))

    @cached_property
    def _with_signs(self) -> str:
        return _spaced(_WORD_OR_SIGN.findall(_EMPHASIS.sub(" ", self._folded)))

    @cached_property
    def _with_marks(self) -> str:
        return _spaced(_WORD_OR_SIGN.findall(self._folded))

    @cached_property
    def _folded(self) -> str:
        return _folded(self.text)


class CheckedText:
    """An output, and the text of the task that it answers."""

    def __init__(self, output: str, task: str = "") -> None:
        self.whole, self._task = Words(with_plain_line_ends(output).strip()), Words(task)
        self._forms: dict[Form, bool] = {}
        self._counts: dict[Unit, int] = {}
        self._seconds_left = SECONDS_FOR_ALL_PATTERNS

    @cached_property
    def own(self) -> Words:
        """The worker's own words: no quotation from the task, and no code unless it is most of the output."""
        text = self.whole.text
        prose = _CODE.sub("\n", text)
        own = _QUOTED.sub(
            self._unless_from_task, prose if 2 * len(prose) > len(text) else text, count=_MOST_QUOTATIONS
        )
        return self.whole if own == text else Words(own)

    def search(self, pattern: str, *, own: bool = False) -> str | None:
        """Return a pattern's first match. Raises `TimeoutError` if it, or all so far, took too long."""
        if self._seconds_left <= 0:
            raise TimeoutError
        text = (self.own if own else self.whole).text
        started = time.thread_time()
        try:
            found = compiled(pattern).search(text, timeout=min(SECONDS_A_PATTERN, self._seconds_left))
        except MemoryError:
            raise TimeoutError from None
        finally:
            self._seconds_left -= time.thread_time() - started
        return found[0] if found else None

    def has_form(self, form: Form) -> bool:
        if form not in self._forms:
            text = (self.whole if form == "code" else self.own).text
            self._forms[form] = bool(FORMS[form].pattern.search(text))
        return self._forms[form]

    def count(self, unit: Unit) -> int:
        if unit not in self._counts:
            self._counts[unit] = self._count(unit)
        return self._counts[unit]

    def _count(self, unit: Unit) -> int:
        text = self.whole.text
        match unit:
            case "characters":
                return len(text)
            case "sentences":
                return _without_labels(_sentences_in(_SIGN_OFF.sub("", text)))
            case "words":
                parts = _COUNTED_WORD.findall(text)
            case "paragraphs":
                return _without_labels(regex.split(r"\n[ \t]*+\n", _SIGN_OFF.sub("", text)))
            case "lines":
                parts = text.split("\n")
        return sum(any(map(str.isalnum, part)) for part in parts)

    def _unless_from_task(self, quoted: regex.Match[str]) -> str:
        words = Words(quoted[1] or quoted[2] or quoted[3] or "").bare
        return "\n" if words.strip() and words in self._task.bare else quoted[0]


def _sentences_in(text: str) -> list[str]:
    ends = [0, *(each.end() for each in _SENTENCE_END.finditer(text)), len(text)]
    return [text[start:end] for start, end in pairwise(ends)]


def _without_labels(parts: list[str]) -> int:
    """Count sentences or paragraphs, leaving out a greeting, a heading or a name by itself."""
    parts = [part for part in parts if _WORD.search(part)]
    whole = sum(bool(_FINISHED.search(part)) or len(part.split()) > _WORDS_IN_A_LABEL for part in parts)
    return whole or min(len(parts), 1)
