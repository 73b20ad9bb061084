"""Finds the table among rows of cells, without being told its columns."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from foundation.documents import limits
from foundation.errors import Refused
from foundation.tables.limits import COLUMNS, ROWS_ABOVE_HEADER
from foundation.text import one_line, storable

Cell = str | int | float | bool | None

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[\d.,]+")
# "# Exported on …" and "Period:", but not a column called "#" or "# of orders".
_REMARK = re.compile(r"#+ ?(?!of )\w+ .*|//.*|.*:")


@dataclass
class Sheet:
    # Empty unless it is a workbook's.
    name: str
    # Each has a name, and no two the same.
    columns: list[str]
    # Each as long as `columns`, with None for an empty cell.
    rows: list[list[Cell]]
    # What was assumed or left out.
    notes: list[str] = field(default_factory=list)


class Allowance:
    """What is left of the limits, for all the sheets of one file."""

    def __init__(self) -> None:
        self._cells = self._characters = 0

    def spend(self, cells: int, characters: int = 0) -> None:
        self._cells += cells
        self._characters += characters
        if self._cells > limits.CELLS:
            raise Refused(f"It has more than {limits.CELLS:,} cells. Split it.")
        if self._characters > 5 * limits.CHARACTERS:
            raise Refused(f"It has more than {5 * limits.CHARACTERS:,} characters. Split it.")


def sheet_of(name: str, cells: Iterable[Sequence[Cell]], allowance: Allowance) -> Sheet | None:
    """None if every cell is empty."""
    rows = [row for row in (_tidied(row, allowance) for row in cells) if row]
    if not rows:
        return None
    at = _header_position(rows[:ROWS_ABOVE_HEADER])
    notes = [f"Left out above the header: {_quoted(rows[:at])}"] if at else []
    header, rows = rows[at], rows[at + 1 :]
    if all(_is_number(cell) for cell in header if cell is not None):
        header, rows = [], [header, *rows]
        notes.append("It has no header, so its columns are numbered.")
    rows = [row for row in rows if row != header]
    if footer := _footer(header, rows):
        rows = rows[: -len(footer)]
        notes.append(f"Left out below the table: {_quoted(footer)}")
    width = max(map(len, [header, *rows]))
    allowance.spend(sum(width - len(row) for row in rows))
    header, *rows = (row + [None] * (width - len(row)) for row in [header, *rows])
    used = [at for at in range(width) if header[at] is not None or any(row[at] is not None for row in rows)]
    if len(used) < width:
        rows = [[row[at] for at in used] for row in rows]
    if unnamed := [at + 1 for at in used if header[at] is None and any(header)]:
        notes.append(f"Column {unnamed[0]} has values but no name. Some rows may be out of line.")
    return Sheet(name, _names({at: header[at] for at in used}), rows, notes)


def _tidied(cells: Sequence[Cell], allowance: Allowance) -> list[Cell]:
    row = [(storable(cell.strip()) or None) if isinstance(cell, str) else cell for cell in cells]
    while row and row[-1] is None:
        row.pop()
    if len(row) > COLUMNS:
        raise Refused(f"It has more than {COLUMNS:,} columns. Remove some.")
    allowance.spend(len(row), sum(len(cell) for cell in row if isinstance(cell, str)))
    return row


def _header_position(top: list[list[Cell]]) -> int:
    """The first row that is about as full as the table's, and is no remark."""
    sizes = Counter(size for size in map(_filled, top) if size > 1)
    if not sizes:
        return 0
    usual = max(sizes, key=lambda size: (sizes[size], size))
    # One name may be missing, as above the row numbers that pandas writes.
    wide = [at for at, row in enumerate(top) if _filled(row) >= usual - (row[0] is None and usual > 2)]
    wide = [at for at in wide if _filled(top[at]) > 1]
    first = next((at for at in wide if not _is_remark(top[at])), wide[0])
    # A header that names fewer columns than the rows fill is still a row of words above one with numbers.
    above = top[first - 1] if first else []
    if 2 * _filled(above) > usual and not any(map(_is_number, above)) and any(map(_is_number, top[first])):
        return first if _is_remark(above) else first - 1
    return first


def _footer(header: list[Cell], rows: list[list[Cell]]) -> list[list[Cell]]:
    """A row of totals, which would double every sum, with the remarks below it."""
    for count, row in enumerate(reversed(rows[1:][-5:]), 1):
        label, *others = (cell for cell in row if cell is not None)
        if _TOTAL.fullmatch(str(label)) and not any(str(cell)[0].isalpha() for cell in others):
            return rows[-count:]
        if others or _filled(header) < 2:
            break
    return []


def _names(header: dict[int, Cell]) -> list[str]:
    names: dict[str, None] = {}
    for at, cell in header.items():
        name = " ".join(str("" if cell is None else cell).split()) or f"column_{at + 1}"
        while name in names:
            name = f"{name}_{at + 1}"
        names[name] = None
    return list(names)


def _filled(row: Sequence[Cell]) -> int:
    return sum(cell is not None for cell in row)


def _is_number(cell: Cell) -> bool:
    return bool(_NUMBER.fullmatch(str(cell)))


def _is_remark(row: list[Cell]) -> bool:
    return bool(_REMARK.fullmatch(str(row[0])[:200])) and not str(row[-1]).endswith(":")


def _quoted(rows: list[list[Cell]]) -> str:
    text = " / ".join(", ".join(str(cell) for cell in row if cell is not None) for row in rows)
    return f"“{one_line(text, 200)}”."
