"""Finds the personal details in texts that belong together, and tells when two are the same."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import regex

from workspaces.privacy.addresses import addresses_in
from workspaces.privacy.formats import PLAIN, Kind, Span, built_in_spans
from workspaces.privacy.names import names_in
from workspaces.privacy.patterns import matches
from workspaces.privacy.scripts import unspaced_spans
from workspaces.privacy.vocabulary import facts_of
from workspaces.privacy.words import UNSPACED, WORD, read

PLACEHOLDER = re.compile(rf"\[({'|'.join(Kind)})\\?_\d{{1,6}}\\?\]", re.IGNORECASE)
# A phone number is the same with its country's code as with a leading zero.
_PHONE_DIGITS = 9
# Shorter numbers turn up by chance.
_SHORTEST_SOUGHT = 5
_PIECE = regex.compile(rf"\d+|{WORD}|[{UNSPACED}]", regex.V1)


@dataclass(frozen=True)
class Identifier:
    start: int
    end: int
    kind: Kind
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
        """Whether another text that has it is unlikely to have it by chance."""
        return len(self.key) >= (2 if self.kind == Kind.NAME else _SHORTEST_SOUGHT)


class Passage:
    """A text in which details can be looked up, whatever their spaces, dashes, width and letter case."""

    def __init__(self, *texts: str) -> None:
        self.text = "\n\n".join(texts)

    def has(self, detail: Identifier) -> bool:
        if detail.words:
            return all(map(self.has_name, detail.words))
        return any(self.places_of(detail))

    def has_name(self, word: str) -> bool:
        """A text that says "will" does not thereby name Will."""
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
            while detail.kind == Kind.PHONE and first not in starts and found - first < 6:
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
        """All letters and digits in a row, and from places in that to where pieces start and end."""
        folded, starts, ends, place = [], {}, {}, 0
        for piece in self._pieces:
            folded.append(_folded(piece[0]))
            starts[place] = piece.start()
            place += len(folded[-1])
            ends[place] = piece.end()
        return "".join(folded), starts, ends


def identifiers_in(texts: Sequence[str], patterns: str = "") -> list[list[Identifier]]:
    """Those that have a fixed form: for each text, in order and without overlaps. A value that is recognised
    in one place, by its form or its label, is found in all the others too. Raises `TooSlow`."""
    return _with_repeats(texts, [_fixed(text, patterns) for text in texts])


def details_in(texts: Sequence[str], patterns: str = "") -> list[list[Identifier]]:
    """As `identifiers_in`, with names and street addresses."""
    found = [_fixed(text, patterns) for text in texts]
    readings = read([_without(text.translate(PLAIN), some) for text, some in zip(texts, found, strict=True)])
    for text, some, reading, names in zip(texts, found, readings, names_in(readings), strict=True):
        some += [_made(text, (*span, Kind.ADDRESS)) for span in addresses_in(reading, names)]
        some += [_made(text, span) for span in unspaced_spans(reading.text)]
        some += [
            replace(
                _made(text, (name.start, name.end, Kind.NAME)), words=name.words, is_personal=name.is_person
            )
            for name in names
        ]
    return _with_repeats(texts, found)


def _fixed(text: str, patterns: str) -> list[Identifier]:
    plain = text.translate(PLAIN)
    spans = [(*match.span(), Kind(match[1].upper())) for match in PLACEHOLDER.finditer(text)]
    for pattern in filter(None, patterns.split("\n")):
        spans += [(*span, Kind.ID) for form in {text, plain} for span in matches(pattern, form)]
    return [_made(text, span) for span in (*spans, *built_in_spans(plain))]


def _without(text: str, found: list[Identifier]) -> str:
    """Other numbers may be part of a street address."""
    characters = list(text)
    for each in found:
        if each.is_placeholder or each.kind not in (Kind.ID, Kind.ADDRESS, Kind.PHONE) or len(each.key) > 8:
            characters[each.start : each.end] = "~" * len(each.text)
    return "".join(characters)


def _made(text: str, span: Span) -> Identifier:
    start, end, kind = span
    written = text[start:end]
    if PLACEHOLDER.fullmatch(written):
        return Identifier(start, end, kind, written, written.upper().replace("\\", ""))
    key = "".join(map(_folded, _PIECE.findall(written.translate(PLAIN)))) or written.strip("[")
    return Identifier(start, end, kind, written, key[-_PHONE_DIGITS:] if kind == Kind.PHONE else key)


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
        is_town = each.kind == Kind.ADDRESS and each.key.isalpha()
        if each.is_distinctive and not (each.words or each.is_placeholder or is_town):
            sought.setdefault(each.key, each)
    every = []
    for text, some in zip(texts, found, strict=True):
        passage = Passage(text)
        repeats = [
            replace(each, start=start, end=end, text=text[start:end])
            for each in sought.values()
            for start, end in passage.places_of(each)
        ]
        every.append(_apart(text, [*repeats, *some]))
    return every


def _apart(text: str, found: list[Identifier]) -> list[Identifier]:
    """Those that overlap become one, so that no part of either is left."""
    firsts: list[Identifier] = []
    ends: list[int] = []
    for each in sorted(found, key=lambda each: (each.start, -each.end)):
        if ends and each.start < ends[-1]:
            ends[-1] = max(ends[-1], each.end)
        else:
            firsts.append(each)
            ends.append(each.end)
    return [
        first if first.end == end else _made(text, (first.start, end, first.kind))
        for first, end in zip(firsts, ends, strict=True)
    ]
