"""Finds the identifiers in texts that belong together, and tells when two are the same value."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from workspaces.privacy.formats import Kind, Span, built_in_spans
from workspaces.privacy.patterns import matches

PLACEHOLDER = re.compile(rf"\[({'|'.join(Kind)})\\?_\d{{1,6}}\]")
# A phone number is the same with its country's code as with a leading zero.
_PHONE_DIGITS = 9
_LONGEST_PHONE = 15
# Shorter values turn up by chance.
_SOUGHT_LENGTHS = range(5, 65)
_PIECE = re.compile(r"\d+|[^\W\d_]+")
_JOINT = re.compile(r"[ \u00a0\u2009\u202f\u2010-\u2013\u2212./()_-]{0,3}")


@dataclass(frozen=True)
class Identifier:
    start: int
    end: int
    kind: Kind
    text: str
    # Equal for the same value, however it is written.
    key: str

    @property
    def is_placeholder(self) -> bool:
        return self.key.startswith("[")


def identifiers_in(texts: Sequence[str], patterns: str = "") -> list[list[Identifier]]:
    """For each text, in order and without overlaps. A value that is recognised in one place, by its form or
    its label, is found in all the others too. Raises `TooSlow`."""
    found = [_apart(text, _recognised(text, patterns)) for text in texts]
    sought = {
        each.key: each.kind
        for some in found
        for each in some
        if each.key.isalnum() and len(each.key) in _SOUGHT_LENGTHS
    }
    if not sought:
        return found
    starts = {key[:length] for key in sought for length in range(1, len(key))}
    return [_with_repeats(text, some, sought, starts) for text, some in zip(texts, found, strict=True)]


def _recognised(text: str, patterns: str) -> list[Span]:
    spans = [(*match.span(), Kind(match[1])) for match in PLACEHOLDER.finditer(text)]
    for pattern in filter(None, patterns.split("\n")):
        spans += [(start, end, Kind.OWN) for start, end in matches(pattern, text)]
    return [*spans, *built_in_spans(text)]


def _apart(text: str, spans: list[Span]) -> list[Identifier]:
    """Spans that overlap become one, so that no part of either is left."""
    joined: list[Span] = []
    for start, end, kind in sorted(spans, key=lambda span: (span[0], -span[1])):
        if joined and start < joined[-1][1]:
            start, earlier_end, kind = joined.pop()
            end = max(end, earlier_end)
        joined.append((start, end, kind))
    return [
        Identifier(start, end, kind, text[start:end], _key(text[start:end], kind))
        for start, end, kind in joined
    ]


def _key(text: str, kind: Kind) -> str:
    if kind == Kind.EMAIL or PLACEHOLDER.fullmatch(text):
        return _folded(text).replace("\\", "")
    key = "".join(_PIECE.findall(_folded(text))) or text.strip("[")
    return key[-_PHONE_DIGITS:] if kind == Kind.PHONE else key


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _with_repeats(
    text: str, found: list[Identifier], sought: dict[str, Kind], starts: set[str]
) -> list[Identifier]:
    every: list[Identifier] = []
    place = 0
    for each in found:
        every += _repeats(text, place, each.start, sought, starts)
        key = _sought_as(each.key, sought) if each.key.isdecimal() else None
        every.append(Identifier(each.start, each.end, sought[key], each.text, key) if key else each)
        place = each.end
    return [*every, *_repeats(text, place, len(text), sought, starts)]


def _repeats(
    text: str, start: int, end: int, sought: dict[str, Kind], starts: set[str]
) -> Iterator[Identifier]:
    pieces = list(_PIECE.finditer(text, start, end))
    for first, piece in enumerate(pieces):
        if piece.start() < start:
            continue
        joined = ""
        for last in range(first, len(pieces)):
            if joined and not _JOINT.fullmatch(text, pieces[last - 1].end(), pieces[last].start()):
                break
            joined += _folded(pieces[last][0])
            if key := _sought_as(joined, sought):
                start = pieces[last].end()
                yield Identifier(piece.start(), start, sought[key], text[piece.start() : start], key)
                break
            if joined not in starts and not (joined.isdecimal() and len(joined) < _LONGEST_PHONE):
                break


def _sought_as(value: str, sought: dict[str, Kind]) -> str | None:
    tail = value[-_PHONE_DIGITS:]
    if value.isdecimal() and len(value) <= _LONGEST_PHONE and sought.get(tail) == Kind.PHONE:
        return tail
    return value if value in sought else None
