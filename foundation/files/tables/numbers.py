"""Reads a column's texts as numbers where there is only one way to, and finds the rows of totals."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from foundation.files.tables.columns import filled

Cell = str | int | float | bool | None
Row = Sequence[Cell]
Rows = list[list[Cell]]

_SPACES = " '\u2019"
_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "-"}
_UNIT = re.compile(r" ?([$€£¥₹%]) ?")
_LOSS = re.compile(r"\((.+)\)|(.+)-")
_LONGEST = 60
# Longer ones are card numbers and ids, as is whatever starts with 0. A plus starts a phone number.
_MOST_DIGITS = 15

_WORDS = (
    r"(?:grand |sub[ -]?|sous-)?tota(?:ls?|le|ux|al|les)|sum|soma|suma|somme|(?:zwischen|gesamt)?summ[ae]|"
    r"(?:ins)?gesamt\w*|^all$|overall|razem|celkem|toplam|összesen|yhteensä|итого|всего|[合小总總]\s?[计計]|[합소총]계"
)
_ONLY_A_TOTAL = re.compile(rf"\W*(?:{_WORDS})\W*", re.IGNORECASE)
_NAMES_A_TOTAL = re.compile(rf"\b(?:{_WORDS})\b", re.IGNORECASE)
_STATISTIC = re.compile(r"(average|avg|mean|median|min(imum)?|max(imum)?|count)\W*", re.IGNORECASE)
_LONGEST_LABEL = 60
_REMARKS_BELOW = 4


def _pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"0|[1-9]\d{{0,{_MOST_DIGITS - 1}}}|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}}){{1,4}}"
    fraction = rf"[{point}]\d+"
    number = rf"(?:(?:{whole})(?:{fraction})?|{fraction})(?:[eE][-+]\d\d?)?"
    return re.compile(rf"(?:-|\+(?!\d{{8}}))?{number}", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = {
    point: str.maketrans({point: ".", group: None} | dict.fromkeys(_SPACES)) for point, group in (".,", ",.")
}


@dataclass(frozen=True)
class _Column:
    # Each of its different texts, without a unit and with any minus in front.
    bare: dict[str, str]
    missing: list[str]
    units: set[str]
    # The decimal marks with which all of it is numbers.
    points: list[str]
    # A workbook's column can have numbers beside its texts.
    has_numbers: bool


def read_numbers(names: list[str], rows: Rows, separator: str) -> tuple[Rows, list[str]]:
    """Return a copy of the rows with their numbers read, and notes.

    Without a separator the cells have types, but an export or a paste can leave numbers as text.
    """
    rows, notes = [list(row) for row in rows], []
    columns = [_column(rows, at) for at in range(len(names))]
    proven = {column.points[0] for column in columns if len(column.points) == 1}
    for at, (name, column) in enumerate(zip(names, columns, strict=True)):
        if not column.points:
            notes += _mixture(name, column)
            continue
        point = column.points[0]
        unclear = next((text for text, bare in column.bare.items() if "," in bare or "." in bare), "")
        if unclear and len(column.points) > 1:
            # The other columns may settle it. Where commas part the cells, a point is a decimal point.
            if len(proven) == 1:
                [point] = proven
            elif not (separator == "," and "." in unclear):
                notes.append(f"“{name}” is left as text: {unclear} may have decimals or thousands.")
                continue
        _convert(rows, at, {text: bare.translate(_PLAIN[point]) for text, bare in column.bare.items()})
        notes += [f"In “{name}”, “{text}” is read as empty." for text in column.missing[:1]]
        notes += [f"“{name}” is in {unit}." for unit in column.units]
        if column.bare and not separator:
            notes.append(f"“{name}” has numbers stored as text, which are read as numbers.")
    return rows, notes


def _column(rows: Rows, at: int) -> _Column:
    cells = [row[at] for row in rows]
    texts = dict.fromkeys(cell for cell in cells if isinstance(cell, str))
    has_numbers = any(type(cell) in (int, float) for cell in cells)
    missing = [text for text in texts if text.lower() in _MISSING]
    bare = {text: _bare(text) for text in texts if text not in missing}
    points = [point for point, each in _PATTERNS.items() if all(map(each.fullmatch, bare.values()))]
    points = points if bare or has_numbers else []
    units = {unit for text in bare for unit in _UNIT.findall(text)} if points else set()
    # A workbook stores 25% as 0.25, so beside it the text "25%" must not become 25.
    units |= {"plain numbers"} if has_numbers and "%" in units else set()
    return _Column(bare, missing, units, points if len(units) < 2 else [], has_numbers)


def _bare(text: str) -> str:
    if len(text) > _LONGEST:
        return ""
    text = _UNIT.sub("", unicodedata.normalize("NFKC", text), count=1).replace("\u2212", "-")
    return f"-{loss[1] or loss[2]}" if (loss := _LOSS.fullmatch(text)) else text


def _convert(rows: Rows, at: int, plain: dict[str, str]) -> None:
    kind = int if all(text.lstrip("-+").isdigit() for text in plain.values()) else float
    numbers = {text: kind(each) for text, each in plain.items()}
    for row in rows:
        if isinstance(cell := row[at], str):
            row[at] = numbers.get(cell)


def _mixture(name: str, column: _Column) -> list[str]:
    if len(column.units) > 1:
        return [f"“{name}” is left as text, since it mixes {' and '.join(sorted(column.units))}."]
    odd = [
        text for text, bare in column.bare.items() if not any(p.fullmatch(bare) for p in _PATTERNS.values())
    ]
    if odd and column.has_numbers:
        return [f"“{name}” has text among its numbers, such as “{odd[0][:40]}”."]
    is_mostly_numbers = odd and 2 * len(odd) < len(column.bare)
    return [f"“{name}” is left as text, since it holds “{odd[0][:40]}”."] if is_mostly_numbers else []


class _Sums:
    """The sum of each column of numbers, over a stretch of rows."""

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
        """Count how many of a row's numbers are these sums. Each term may have been rounded to cents."""
        return sum(
            abs(self._by_column.get(at, 0) - times * number) <= min(0.005 * self.count, abs(number) / 1000)
            for at, number in numbers.items()
            if number
        )


def find_totals(rows: Sequence[Row]) -> tuple[list[int], list[int]]:
    """Find the totals, which a sum would count twice: rows that add up others, and say so or lack a label.

    Returns the indexes of those, and of the doubtful ones, for which only a label or the figures speak.
    """
    certain: list[int] = []
    doubtful: list[int] = []
    last = max((at for at, row in enumerate(rows) if filled(row) > 1 or _amounts(row)), default=len(rows) - 1)
    everything, section, group = _Sums(), _Sums(), _Sums()
    for at, row in enumerate(rows):
        own = _amounts(row)
        label = next(filter(_NAMES_A_TOTAL.search, _labels(row)), "")
        spans = [sums for sums in (group, section, everything) if sums.matches(own)]
        if _is_total(row, label, own, spans, is_last=at == last and at > 0):
            certain.append(at)
            # A total of subtotals ends their section too.
            group, section = _Sums(), section if spans and spans[0] is group else _Sums()
        elif certain[-1:] == [at - 1] and any(map(_STATISTIC.fullmatch, _labels(row)[:1])):
            certain.append(at)
        else:
            is_like_one = at == last and any(
                2 * sums.matches(own) > len(own) for sums in spans if sums.count > 2
            )
            is_statistic = at >= last - _REMARKS_BELOW and any(map(_STATISTIC.fullmatch, _labels(row)[:1]))
            doubtful += [at] * bool(own and (label or is_like_one or is_statistic))
            labelled = {at for at, cell in enumerate(row) if isinstance(cell, str) or (at == 0 and at in own)}
            for sums in (group, section, everything) if own else ():
                sums.add(own, labelled)
    # A total above its rows is half of everything.
    if doubtful[:1] == [0] and everything.count > 2 and everything.matches(_amounts(rows[0]), times=2):
        certain.insert(0, doubtful.pop(0))
    if last in certain and len(rows) - last <= _REMARKS_BELOW + 1:
        certain += [at for at in range(last + 1, len(rows)) if at not in certain]
    return certain, doubtful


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
