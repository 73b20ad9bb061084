"""Finds the personal details in texts that belong together, and tells when two are the same."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import regex

from foundation import limits
from foundation.errors import Refused, checked_text
from foundation.patterns import ADVICE, PATTERN_CHARACTERS, compiled, fault_of, probes_for
from foundation.text import one_line
from workspaces.privacy.addresses import addresses_in
from workspaces.privacy.formats import PLAIN, DetailKind, Span, built_in_spans
from workspaces.privacy.names import names_in
from workspaces.privacy.unspaced import unspaced_spans
from workspaces.privacy.vocabulary import UNSPACED, WORD, facts_of, read

PLACEHOLDER = re.compile(rf"\[({'|'.join(DetailKind)})\\?_\d{{1,6}}\\?\]", re.IGNORECASE)
# A phone number is the same with its country's code as with a leading zero.
_PHONE_DIGITS = 9
# Shorter numbers turn up by chance.
_SHORTEST_SOUGHT = 5
_PIECE = regex.compile(rf"\d+|{WORD}|[{UNSPACED}]", regex.V1)
SECONDS_A_SEARCH = 1.0
_MOST_REPEATS = 100_000
_ORDINARY = "Thank you for your message. We will look into it today, and write to you again."


@dataclass(frozen=True)
class Identifier:
    start: int
    end: int
    kind: DetailKind
    text: str
    # Equal for the same value, however it is written.
    key: str
    # Of a name, the words that make it one.
    words: tuple[str, ...] = ()
    # False for a name that may as well be a place's or a product's.
    is_personal: bool = True

    @property
    def is_placeholder(self) -> bool:
        return self.key.startswith("[")

    @property
    def is_distinctive(self) -> bool:
        """Say whether another text that has it is unlikely to have it by chance."""
        return len(self.key) >= (2 if self.kind == DetailKind.NAME else _SHORTEST_SOUGHT)


class SearchableText:
    """A text in which details can be looked up, whatever their spaces, dashes, width and letter case."""

    def __init__(self, *texts: str) -> None:
        self.text = "\n\n".join(texts)

    def has(self, detail: Identifier) -> bool:
        if detail.words:
            return all(map(self.has_name, detail.words))
        return any(self.places_of(detail))

    def has_name(self, word: str) -> bool:
        """Say whether the text has the word as a name. One that says "will" does not thereby name Will."""
        if word in self._written or len(word) == 1:
            return True
        if word.lower() not in self._lower:
            return False
        return word.title() in self._written or not facts_of(word.lower(), ("en",)).is_ordinary

    def places_of(self, detail: Identifier) -> Iterator[tuple[int, int]]:
        joined, starts, ends = self._index
        found = joined.find(detail.key) if detail.key else -1
        while found >= 0:
            first, last = found, found + len(detail.key)
            # Before a phone number's last digits may stand its area's or its country's.
            while detail.kind == DetailKind.PHONE and first not in starts and found - first < 6:
                first -= 1
            if first in starts and last in ends and ends[last] - starts[first] <= 2 * len(detail.key) + 6:
                yield starts[first], ends[last]
            found = joined.find(detail.key, found + 1)

    @cached_property
    def _pieces(self) -> list[regex.Match[str]]:
        return list(_PIECE.finditer(self.text.translate(PLAIN)))

    @cached_property
    def _written(self) -> set[str]:
        return {piece[0] for piece in self._pieces}

    @cached_property
    def _lower(self) -> set[str]:
        return {word.lower() for word in self._written}

    @cached_property
    def _index(self) -> tuple[str, dict[int, int], dict[int, int]]:
        """Join all letters and digits, and map places in that to where pieces start and end."""
        folded, starts, ends, place = [], {}, {}, 0
        for piece in self._pieces:
            folded.append(_folded(piece[0]))
            starts[place] = piece.start()
            place += len(folded[-1])
            ends[place] = piece.end()
        return "".join(folded), starts, ends


def identifiers_in(texts: Sequence[str], patterns: str = "") -> list[list[Identifier]]:
    """Find each text's details that have a fixed form, in order and without overlaps. A value that is
    recognised in one place, by its form or its label, is found in all the others too. Raises `TooSlow`."""
    return _with_repeats(texts, [_fixed(text, patterns) for text in texts])


def details_in(texts: Sequence[str], patterns: str = "") -> list[list[Identifier]]:
    """Find what `identifiers_in` does, and also names and street addresses."""
    found = [_fixed(text, patterns) for text in texts]
    readings = read([_without(text.translate(PLAIN), some) for text, some in zip(texts, found, strict=True)])
    for text, some, reading, names in zip(texts, found, readings, names_in(readings), strict=True):
        some += [_identifier_at(text, (*span, DetailKind.ADDRESS)) for span in addresses_in(reading, names)]
        some += [_identifier_at(text, span) for span in unspaced_spans(reading.text)]
        some += [
            replace(
                _identifier_at(text, (name.start, name.end, DetailKind.NAME)),
                words=name.words,
                is_personal=name.is_person,
            )
            for name in names
        ]
    return _with_repeats(texts, found)


def _fixed(text: str, patterns: str) -> list[Identifier]:
    plain = text.translate(PLAIN)
    spans = [(*match.span(), DetailKind(match[1].upper())) for match in PLACEHOLDER.finditer(text)]
    for pattern in filter(None, patterns.split("\n")):
        spans += [(*span, DetailKind.ID) for form in {text, plain} for span in matches(pattern, form)]
    return [_identifier_at(text, span) for span in (*spans, *built_in_spans(plain))]


def _without(text: str, found: list[Identifier]) -> str:
    """Blank the details that were found, except numbers that may be part of a street address."""
    characters = list(text)
    for each in found:
        if (
            each.is_placeholder
            or each.kind not in (DetailKind.ID, DetailKind.ADDRESS, DetailKind.PHONE)
            or len(each.key) > 8
        ):
            characters[each.start : each.end] = "~" * len(each.text)
    return "".join(characters)


def _identifier_at(text: str, span: Span) -> Identifier:
    start, end, kind = span
    written = text[start:end]
    if PLACEHOLDER.fullmatch(written):
        return Identifier(start, end, kind, written, written.upper().replace("\\", ""))
    key = "".join(map(_folded, _PIECE.findall(written.translate(PLAIN)))) or written.strip("[")
    return Identifier(start, end, kind, written, key[-_PHONE_DIGITS:] if kind == DetailKind.PHONE else key)


def _folded(piece: str) -> str:
    if piece.isascii():
        return piece.lower()
    if piece.isdecimal():
        return "".join(str(int(digit)) for digit in piece)
    return unicodedata.normalize("NFKC", piece).casefold()


def _with_repeats(texts: Sequence[str], found: list[list[Identifier]]) -> list[list[Identifier]]:
    sought: dict[str, Identifier] = {}
    for each in (each for some in found for each in some):
        # `names_in` has found the repeats of names, and a town alone is no address.
        is_town = each.kind == DetailKind.ADDRESS and each.key.isalpha()
        if each.is_distinctive and not (each.words or each.is_placeholder or is_town):
            sought.setdefault(each.key, each)
    every = []
    for text, some in zip(texts, found, strict=True):
        passage = SearchableText(text)
        repeats = [
            replace(each, start=start, end=end, text=text[start:end])
            for each in sought.values()
            for start, end in passage.places_of(each)
        ]
        every.append(_join_overlaps(text, [*repeats, *some]))
    return every


def _join_overlaps(text: str, found: list[Identifier]) -> list[Identifier]:
    """Join the details that overlap, so that no part of either is left."""
    firsts: list[Identifier] = []
    ends: list[int] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end)):
        if ends and each.start < ends[-1]:
            ends[-1] = max(ends[-1], each.end)
        else:
            firsts.append(each)
            ends.append(each.end)
    return [
        first if first.end == end else _identifier_at(text, (first.start, end, first.kind))
        for first, end in zip(firsts, ends, strict=True)
    ]


class TooSlow(Refused):
    def __init__(self, pattern: str) -> None:
        super().__init__(
            f"The pattern “{one_line(pattern, 40)}” takes too long on some texts. An admin must simplify it: "
            f"{ADVICE}.",
            field="mask_patterns",
        )


def checked_patterns(text: str) -> str:
    text = checked_text(
        text, "mask_patterns", limits.MASK_PATTERNS * (PATTERN_CHARACTERS + 1), required=False
    )
    patterns = list(dict.fromkeys(filter(None, map(str.strip, text.split("\n")))))
    if len(patterns) > limits.MASK_PATTERNS:
        raise Refused(f"List {limits.MASK_PATTERNS} patterns at most.", field="mask_patterns")
    for pattern in patterns:
        if fault := _fault(pattern):
            raise Refused(f"The pattern “{one_line(pattern, 40)}” {fault}.", field="mask_patterns")
        for probe in probes_for(pattern):
            list(matches(pattern, probe))
    return "\n".join(patterns)


def matches(pattern: str, text: str) -> Iterator[tuple[int, int]]:
    try:
        found = list(compiled(pattern).finditer(text, timeout=SECONDS_A_SEARCH))
    except (TimeoutError, MemoryError):
        raise TooSlow(pattern) from None
    return (match.span() for match in found if match[0].strip())


def _fault(pattern: str) -> str:
    if fault := fault_of(pattern, most_repeats=_MOST_REPEATS):
        return fault
    covered = sum(end - start for start, end in matches(pattern, _ORDINARY))
    if compiled(pattern).fullmatch("") or covered > len(_ORDINARY) / 4:
        return "matches ordinary words, or nothing at all"
    return ""
