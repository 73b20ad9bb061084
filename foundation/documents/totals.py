"""Finds the rows of totals and subtotals in a table, which would count in every sum a second time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from foundation.tables.headers import filled

Row = Sequence[str | int | float | bool | None]

_WORDS = (
    r"(?:grand |sub[ -]?|sous-)?tota(?:ls?|le|ux|al|les)|sum|soma|suma|somme|(?:zwischen|gesamt)?summ[ae]|"
    r"(?:ins)?gesamt\w*|^all$|overall|razem|celkem|toplam|összesen|yhteensä|итого|всего|[合小总總]\s?[计計]|[합소총]계"
)
_ONLY_A_TOTAL = re.compile(rf"\W*(?:{_WORDS})\W*", re.IGNORECASE)
_NAMES_A_TOTAL = re.compile(rf"\b(?:{_WORDS})\b", re.IGNORECASE)
_STATISTIC = re.compile(r"(average|avg|mean|median|min(imum)?|max(imum)?|count)\W*", re.IGNORECASE)
_LONGEST_LABEL = 60
_REMARKS_BELOW = 4


@dataclass
class Totals:
    """By the index of the row."""

    certain: list[int] = field(default_factory=list)
    # Only their label, or only their figures, speak for it.
    doubtful: list[int] = field(default_factory=list)


class _Sums:
    """Of each column of numbers, over a stretch of rows."""

    def __init__(self) -> None:
        self.count = 0
        self._by_column: dict[int, float] = {}
        # The columns in which every row has a label.
        self.labelled: set[int] = set()

    def add(self, numbers: dict[int, float], labelled: set[int]) -> None:
        self.labelled = self.labelled & labelled if self.count else labelled
        self.count += 1
        for at, number in numbers.items():
            self._by_column[at] = self._by_column.get(at, 0) + number

    def matches(self, numbers: dict[int, float], *, times: int = 1) -> int:
        """How many of a row's numbers are these sums. Each term may have been rounded to cents."""
        return sum(
            abs(self._by_column.get(at, 0) - times * number) <= min(0.005 * self.count, abs(number) / 1000)
            for at, number in numbers.items()
            if number
        )


def find_totals(rows: Sequence[Row]) -> Totals:
    """A row is certainly a total if it adds up others, and its label says so or is missing."""
    last = max((at for at, row in enumerate(rows) if filled(row) > 1 or _amounts(row)), default=len(rows) - 1)
    totals, everything, section, group = Totals(), _Sums(), _Sums(), _Sums()
    for at, row in enumerate(rows):
        own = _amounts(row)
        label = next(filter(_NAMES_A_TOTAL.search, _labels(row)), "")
        spans = [sums for sums in (group, section, everything) if sums.matches(own)]
        if _is_total(row, label, own, spans, is_last=at == last and at > 0):
            totals.certain.append(at)
            # A total of subtotals ends their section too.
            group, section = _Sums(), section if spans and spans[0] is group else _Sums()
        elif totals.certain[-1:] == [at - 1] and any(map(_STATISTIC.fullmatch, _labels(row)[:1])):
            totals.certain.append(at)
        else:
            is_like_one = at == last and any(
                2 * sums.matches(own) > len(own) for sums in spans if sums.count > 2
            )
            is_statistic = at >= last - _REMARKS_BELOW and any(map(_STATISTIC.fullmatch, _labels(row)[:1]))
            totals.doubtful += [at] * bool(own and (label or is_like_one or is_statistic))
            labelled = {at for at, cell in enumerate(row) if isinstance(cell, str) or (at == 0 and at in own)}
            for sums in (group, section, everything) if own else ():
                sums.add(own, labelled)
    # A total above its rows is half of everything.
    if totals.doubtful[:1] == [0] and everything.count > 2 and everything.matches(_amounts(rows[0]), times=2):
        totals.certain.insert(0, totals.doubtful.pop(0))
    if last in totals.certain and len(rows) - last <= _REMARKS_BELOW + 1:
        totals.certain += [at for at in range(last + 1, len(rows)) if at not in totals.certain]
    return totals


def _is_total(row: Row, label: str, own: dict[int, float], spans: list[_Sums], *, is_last: bool) -> bool:
    is_bare = bool(_ONLY_A_TOTAL.fullmatch(label))
    # “Total visits” may equal the one row above it by chance.
    may_be_of_one = is_bare or not label.lower().startswith("total")
    if label and any(
        sums.count > 1 or (may_be_of_one and 2 * sums.matches(own) >= len(own)) for sums in spans
    ):
        return True
    if is_bare and is_last and not any(text[0].isalpha() for text in _labels(row) if text != label):
        return True
    return any(
        sums.count > 1 and any(row[at] is None for at in sums.labelled) and 2 * sums.matches(own) >= len(own)
        for sums in spans
    )


def _labels(row: Row) -> list[str]:
    return [cell for cell in row if isinstance(cell, str) and len(cell) <= _LONGEST_LABEL]


def _amounts(row: Row) -> dict[int, float]:
    return {
        at: cell for at, cell in enumerate(row) if isinstance(cell, int | float) and type(cell) is not bool
    }
