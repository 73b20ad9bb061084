"""The bullets and numbers of a DOCX, which it does not store: "see clause 4.2" needs them counted."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from foundation.documents.office import qn

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_DEEPEST = 8
_LARGEST_IN_LETTERS = 3999


def value_at(elements: Sequence[Any], *path: str) -> str:
    """From the first of the elements that has it."""
    found = (element.find("/".join(map(qn, path))) for element in elements)
    return next((each.get(qn("w:val"), "") for each in found if each is not None), "")


class Lists:
    def __init__(self, numberings: Sequence[Any]) -> None:
        self._lists = _by(numberings, "w:num", "w:numId")
        self._designs = _by(numberings, "w:abstractNum", "w:abstractNumId")
        # Lists of one design count on from each other, unless one says where it starts.
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str, int]] = set()

    def marker(self, settings: Sequence[Any]) -> str:
        """What stands before the next paragraph, which has these settings. Empty outside a list."""
        list_id = value_at(settings, "w:pPr", "w:numPr", "w:numId")
        if list_id not in self._lists:
            return ""
        depth = min(int(value_at(settings, "w:pPr", "w:numPr", "w:ilvl") or 0), _DEEPEST)
        level = self._level(list_id, depth)
        counts = self._count(list_id, depth)
        if value_at(level, "w:numFmt") in ("bullet", ""):
            return "  " * depth + "- "

        def number(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            return written(counts.get(at, 1), value_at(self._level(list_id, at), "w:numFmt"))

        return "  " * depth + re.sub(r"%([1-9])", number, value_at(level, "w:lvlText")) + " "

    def _count(self, list_id: str, depth: int) -> dict[int, int]:
        counts = self._counts[value_at([self._lists[list_id]], "w:abstractNumId")]
        restart = value_at(self._overrides(list_id, depth), "w:startOverride")
        if depth not in counts or (restart and (list_id, depth) not in self._begun):
            counts[depth] = int(restart or value_at(self._level(list_id, depth), "w:start") or 1)
        else:
            counts[depth] += 1
        self._begun.add((list_id, depth))
        for deeper in range(depth + 1, _DEEPEST + 1):
            counts.pop(deeper, None)
        return counts

    def _overrides(self, list_id: str, depth: int) -> list[Any]:
        return _at_depth([self._lists[list_id]], "w:lvlOverride", depth)

    def _level(self, list_id: str, depth: int) -> list[Any]:
        design = self._designs.get(value_at([self._lists[list_id]], "w:abstractNumId"))
        return _at_depth(
            [*self._overrides(list_id, depth), *([] if design is None else [design])], "w:lvl", depth
        )


def _by(parents: Sequence[Any], tag: str, key: str) -> dict[str, Any]:
    return {each.get(qn(key)): each for parent in parents for each in parent.findall(qn(tag))}


def _at_depth(parents: Sequence[Any], tag: str, depth: int) -> list[Any]:
    children = (each for parent in parents for each in parent.findall(qn(tag)))
    return [each for each in children if each.get(qn("w:ilvl")) == str(depth)]


def written(number: int, style: str) -> str:
    if not (style.endswith(("Letter", "Roman")) and 0 < number <= _LARGEST_IN_LETTERS):
        return str(number)
    if style.endswith("Letter"):
        letters = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    else:
        letters = ""
        for sign, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            letters += sign * times
    return letters.upper() if style.startswith("upper") else letters
