"""Turns the texts of a column into numbers, where all of it can be read in only one way."""

import re
import unicodedata
from dataclasses import dataclass

Rows = list[list[str | int | float | bool | None]]

_SPACES = " '\u2019"
_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "-"}
_UNIT = re.compile(r" ?([$€£¥₹%]) ?")
_LOSS = re.compile(r"\((.+)\)|(.+)-")
_LONGEST = 60
# Longer ones are card numbers and ids, as is whatever starts with 0. A plus starts a phone number.
_MOST_DIGITS = 15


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
