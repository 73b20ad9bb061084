"""Finds the table among rows of cells, without being told its columns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby, pairwise, zip_longest

from foundation.errors import Refused
from foundation.files import limits
from foundation.files.limits import COLUMNS, ROWS_ABOVE_HEADER
from foundation.files.tables.columns import filled, header_position, is_number, is_year
from foundation.files.tables.numbers import Cell, find_totals, read_numbers
from foundation.text import one_line, storable

HIDDEN = "The sheet is hidden."
_COVER_ROWS = 10
_UNIT = re.compile(r"[(\[][^()\[\]\d]{1,12}[)\]]|[-$€£¥₹%]|(?!NA$)[A-Z]{3}|[kcm]?[gml][²³]?|pcs|h|min|°[CF]")
_DATE_NAME = re.compile(r"\b(date|day|datum|fecha)\b", re.IGNORECASE)
# The years 1982 to 2064, as a spreadsheet counts days.
_SERIAL_DAYS = range(30_000, 60_000)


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

    @property
    def is_table(self) -> bool:
        """False for a sheet that is hidden, and for one of a few lines of text, as a cover is."""
        has_figures = any(is_number(cell) for row in self.rows[:_COVER_ROWS] for cell in row)
        is_more = len(self.columns) > 1 or len(self.rows) > _COVER_ROWS or has_figures
        return bool(self.rows) and is_more and HIDDEN not in self.notes


class SizeLimit:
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


def sheet_of(
    name: str,
    cells: Iterable[Sequence[Cell]],
    size_limit: SizeLimit,
    separator: str = "",
    *,
    has_merges: bool = False,
) -> Sheet | None:
    """Find the table among rows. None if every cell is empty. A workbook's sheet has no separator."""
    blocks = [
        list(block)
        for is_filled, block in groupby((_tidied(row, size_limit) for row in cells), bool)
        if is_filled
    ]
    if not (rows := list(chain.from_iterable(blocks))):
        return None
    start = len(blocks[0]) if blocks[1:] and _is_preamble(*blocks[:2]) else 0
    start = end = start + header_position(rows[start:ROWS_ABOVE_HEADER])
    if start and _is_above_names(rows[start - 1], rows[start]):
        start -= 1
    elif rows[end + 2 :] and _is_above_names(rows[end], rows[end + 1], rows[end + 2] if has_merges else ()):
        end += 1
    notes = [f"Left out above the header: {_quoted(rows[:start])}"] if start else []
    heads, rows = rows[start : end + 1], rows[end + 1 :]
    header = heads[0] if start == end else _joined(*heads)
    if rows[1:] and _is_units(rows[0], rows[1]):
        units = (
            (name, unit) for name, unit in zip(header, rows.pop(0), strict=False) if unit not in (None, "-")
        )
        notes += [f"“{name}” is in {str(unit).strip('()[]')}." for name, unit in units]
    if all(is_number(cell) for cell in header if cell is not None):
        header, heads, rows = [], [], [header, *rows]
        notes.append("It has no header, so its columns are numbered.")
    rows = [row for row in rows if row not in heads]
    width = max(map(len, [header, *rows]))
    size_limit.spend(sum(width - len(row) for row in rows))
    header, *rows = (row + [None] * (width - len(row)) for row in [header, *rows])
    used = [at for at in range(width) if header[at] is not None or any(row[at] is not None for row in rows)]
    if len(used) < width:
        rows = [[row[at] for at in used] for row in rows]
    if unnamed := [at + 1 for at in used if header[at] is None and any(header)]:
        notes.append(f"Column {unnamed[0]} has values but no name. Some rows may be out of line.")
    return _without_totals(Sheet(name, _names({at: header[at] for at in used}), rows, notes), separator)


def _without_totals(sheet: Sheet, separator: str) -> Sheet:
    """Read the numbers and drop totals. Their labels may stand among numbers, so those are read again."""
    rows, notes = read_numbers(sheet.columns, sheet.rows, separator)
    certain, doubtful = find_totals(rows)
    if left_out := set(certain):
        sheet.notes.append(f"Left out as totals: {_quoted([sheet.rows[at] for at in certain])}")
        kept = [row for at, row in enumerate(sheet.rows) if at not in left_out]
        rows, notes = read_numbers(sheet.columns, kept, separator)
    if doubtful:
        named = _quoted([sheet.rows[at] for at in doubtful])
        notes.append(f"These rows are kept, but may be totals, which a sum must leave out: {named}")
    return Sheet(sheet.name, sheet.columns, rows, sheet.notes + notes + _serial_days(sheet.columns, rows))


def _tidied(cells: Sequence[Cell], size_limit: SizeLimit) -> list[Cell]:
    row = [(storable(cell.strip()) or None) if isinstance(cell, str) else cell for cell in cells]
    while row and row[-1] is None:
        row.pop()
    if len(row) > COLUMNS:
        raise Refused(f"It has more than {COLUMNS:,} columns. Remove some.")
    size_limit.spend(len(row), sum(len(cell) for cell in row if isinstance(cell, str)))
    return row


def _is_preamble(block: list[list[Cell]], below: list[list[Cell]]) -> bool:
    """Whether it is a few lines such as “Period, March”, apart from a header and its figures."""
    amounts = (cell for row in (*block, below[0]) for cell in row if is_number(cell) and not is_year(cell))
    is_short = len(block) <= _COVER_ROWS and max(map(len, block)) <= 2 <= filled(below[0])
    return (
        is_short
        and next(amounts, None) is None
        and any(is_number(cell) for row in below[1:2] for cell in row)
    )


def _is_above_names(upper: list[Cell], lower: list[Cell], below: Sequence[Cell] = ()) -> bool:
    """Whether a row's merged cells group the columns, such as “Q1” above “Units” and “Amount”."""
    pairs = list(zip_longest(upper, lower))
    groups = [(one, other) for one, other in pairwise(pairs) if one[0] == other[0] is not None]
    has_names = not any(is_number(cell) and not is_year(cell) for cell in lower)
    grouped = {group for (group, _), _ in groups}
    # Any other column has its one name in either row or merged over both, or numbers in the row `below`.
    has_names &= all(
        group in (*grouped, None, name) or name is None or is_number(value)
        for group, name, value in zip_longest(upper, lower, below)
    )
    return bool(groups) and has_names and filled(lower) >= filled(upper) and all(a != b for a, b in groups)


def _joined(upper: list[Cell], lower: list[Cell]) -> list[Cell]:
    """Join two header rows. A group's name joins those below it only if they would not be told apart."""
    pairs = list(zip_longest(upper, lower))
    names = [name for name in lower if name is not None]
    if len(set(names)) == len(names) and not any(map(is_year, names)):
        return [group if name is None else name for group, name in pairs]
    return [" ".join(dict.fromkeys(str(cell) for cell in pair if cell is not None)) or None for pair in pairs]


def _is_units(row: list[Cell], below: list[Cell]) -> bool:
    """Whether it has only units, such as “kg”, each above a number."""
    return all(
        _UNIT.fullmatch(str(cell)) and is_number(under)
        for cell, under in zip_longest(row, below)
        if cell is not None
    )


def _serial_days(names: list[str], rows: list[list[Cell]]) -> list[str]:
    return [
        f"“{name}” seems to hold dates as a spreadsheet counts them, in days since 1899-12-30."
        for at, name in enumerate(names)
        if rows
        and _DATE_NAME.search(name.replace("_", " "))
        and all(type(cell := row[at]) is int and cell in _SERIAL_DAYS for row in rows)
    ]


def _names(header: dict[int, Cell]) -> list[str]:
    names: dict[str, None] = {}
    for at, cell in header.items():
        name = " ".join(str("" if cell is None else cell).split()) or f"column_{at + 1}"
        while name in names:
            name = f"{name}_{at + 1}"
        names[name] = None
    return list(names)


def _quoted(rows: list[list[Cell]]) -> str:
    text = " / ".join(", ".join(str(cell) for cell in row if cell is not None) for row in rows)
    return f"“{one_line(text, 400)}”{f' ({len(rows):,} rows)' * (len(text) > 400)}."
