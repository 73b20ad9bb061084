"""Finds a table's header, by its names or by the shape of the rows, and reads the wanted columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, takewhile

from foundation.errors import Refused
from foundation.files import limits
from foundation.text import one_line, storable, tidy

BAD_ROWS_SHOWN = 10
_NAMES_SHOWN = 8
_LONGEST_NAME = 200
# So many rows of one width are a table, not its titles.
_TABLE_ROWS = 4
_BETWEEN_WORDS = re.compile(r"[\s_\-\ufeff\u200b]+")


Top = Sequence[tuple[int, Sequence[str]]]
# An empty cell is None or blank.
Cells = Sequence[object]

_NUMBER = re.compile(r"[-+(]?[$€£¥₹]? ?[-+]?[\d.,]*\d[\d.,]* ?[$€£¥₹%]?\)?")
# "# Exported on …" and "Period:", but not a column called "#" or "# of orders".
_REMARK = re.compile(r"#+ ?(?!of )\w+ .*|//.*|.*:")
_LONGEST_LABEL = 3


@dataclass(frozen=True, slots=True)
class Row:
    # Where it starts, as an editor or a spreadsheet counts.
    line: int
    # Every wanted column, with "" for one that is empty or missing.
    values: dict[str, str]


@dataclass
class Table:
    rows: list[Row] = field(default_factory=list)
    # What its lines are called where it was written.
    unit: str = "Line"
    # What was assumed or left out, for the person to check.
    notes: list[str] = field(default_factory=list)
    # Every name in its header, wanted or not.
    columns: list[str] = field(default_factory=list)
    # Its first rows by their lines, among which a person can choose another header.
    top: dict[int, list[str]] = field(default_factory=dict)
    header_line: int = 0


@dataclass
class Grid:
    """A workbook's sheet, as the texts of its cells."""

    name: str
    # Those that are not empty, each with its number.
    rows: list[tuple[int, list[str]]]
    # A row's number, a column's index, and why that cell cannot be used.
    faults: list[tuple[int, int, str]]
    notes: list[str]

    @property
    def top(self) -> Top:
        rows = dict(self.rows[: limits.ROWS_ABOVE_HEADER])
        return [(line, rows.get(line, [])) for line in range(1, limits.ROWS_ABOVE_HEADER + 1)]


class BadRows:
    """Gathers faults, so that one attempt shows several. The refusal has one a line."""

    def __init__(self, table: Table) -> None:
        self._unit = table.unit
        self._faults: list[str] = []

    def add(self, line: int, fault: str) -> None:
        if len(self._faults) == BAD_ROWS_SHOWN:
            raise Refused("\n".join([*self._faults, f"There are more, from {self._unit.lower()} {line} on."]))
        self._faults.append(f"{self._unit} {line}: {fault}")

    def refuse_if_any(self) -> None:
        if self._faults:
            raise Refused("\n".join(self._faults))


@dataclass(frozen=True)
class Fault:
    """What is wrong with a row, in place of its values."""

    message: str


# A line's number, and its wanted values or None if it holds nothing.
Record = tuple[int, dict[str, str] | Fault | None]


def fill(table: Table, records: Iterable[Record], required: Iterable[str]) -> Table:
    bad, characters = BadRows(table), 0
    for count, (line, values) in enumerate(records):
        _refuse_past(count, limits.ROWS_WITH_EMPTY, "rows, counting empty ones")
        if isinstance(values, Fault):
            bad.add(line, values.message)
        elif values is not None:
            characters += sum(map(len, values.values()))
            _refuse_past(characters, limits.TABLE_CHARACTERS, "characters")
            row = Row(line, {name: tidy(value) for name, value in values.items()})
            if empty := [name for name in required if not row.values[name]]:
                bad.add(line, f"It has no “{empty[0]}”.")
            table.rows.append(row)
            _refuse_past(len(table.rows), limits.ROWS, "rows")
    bad.refuse_if_any()
    if not table.rows:
        raise Refused("The file has no rows below its header.")
    return table


def _refuse_past(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise Refused(f"The file has more than {limit:,} {what}. Split it.")


def plain_name(name: str) -> str:
    """Normalise a column's name, so that “Due date” is due_date, and “Text:” or “Text*” is text."""
    folded = unicodedata.normalize("NFKC", name[:_LONGEST_NAME]).casefold()
    return _BETWEEN_WORDS.sub(" ", folded).strip(" :*#")


def listed(names: Iterable[str]) -> str:
    shown = [f"“{storable(one_line(name, 40))}”" for name in islice(names, _NAMES_SHOWN + 1)]
    return ", ".join(shown[:_NAMES_SHOWN]) + (" and more" if len(shown) > _NAMES_SHOWN else "")


@dataclass(frozen=True)
class Header:
    line: int
    cells: Sequence[str]
    # Where each wanted column that it has is.
    positions: dict[str, int]

    @property
    def rank(self) -> tuple[int, int]:
        """Rank a row as the header: by how many columns it names, then by place. Any cell can say “Text”."""
        return len(self.positions), -self.line

    @cached_property
    def width(self) -> int:
        """The number of cells up to its last name."""
        return max(index for index, cell in enumerate(self.cells, 1) if cell.strip())


class NoHeader(Refused):
    def __init__(self, message: str, top: Top, line: int) -> None:
        super().__init__(message)
        # For a person to choose among: the first rows by their lines, and the likeliest header.
        self.top, self.line = choices_in(top), line


def choices_in(top: Top) -> dict[int, list[str]]:
    return {line: list(cells[: limits.COLUMNS]) for line, cells in top if filled(cells)}


def likely_line(top: Top) -> int:
    """Guess the header's line where no name is known. 0 if every row is empty."""
    rows = choices_in(top)
    return list(rows)[header_position(list(rows.values()))] if rows else 0


def _is_within_a_table(top: Top, at: int, names: int) -> bool:
    """Whether rows like it begin above it. Then it is data that happens to hold a name, such as “Brief”."""
    width = filled(top[at][1])
    if names > 1 and 2 * names >= width:
        return False
    alike = [2 * filled(cells) > width and not is_remark(cells) for _, cells in top[:at]]
    directly_above = len(list(takewhile(bool, reversed(alike))))
    if width == 1 or names > 1:
        return directly_above >= _TABLE_ROWS
    widths = [filled(cells) for (_, cells), is_alike in zip(top, alike, strict=False) if is_alike]
    return sum(size > 1 for size in widths) >= _TABLE_ROWS or (directly_above > 0 and widths[-1] >= width)


class Columns:
    def __init__(
        self,
        required: Sequence[str],
        optional: Sequence[str],
        one_of: Sequence[str] = (),
        header_line: int = 0,
    ) -> None:
        self.required, self.names, self._one_of = required, [*required, *optional], one_of
        self._by_plain_name = {plain_name(name): name for name in self.names}
        self._header_line = header_line

    def named(self, cell: str) -> str | None:
        return self._by_plain_name.get(plain_name(cell))

    def header_among(self, top: Top) -> Header | None:
        headers = []
        for at, (line, cells) in enumerate(top):
            names = map(self.named, cells[: limits.COLUMNS])
            positions = {name: index for index, name in enumerate(names) if name}
            has_one = not self._one_of or any(name in positions for name in self._one_of)
            if not (has_one and all(name in positions for name in self.required)):
                continue
            if line == self._header_line or not (
                self._header_line or _is_within_a_table(top, at, len(positions))
            ):
                headers.append(Header(line, cells, positions))
        return max(headers, key=lambda header: header.rank, default=None)

    def values_in(self, cells: Sequence[str], header: Header) -> dict[str, str] | None:
        """Pick a row's wanted cells. None if it is empty, or repeats the header as joined files do."""
        values = dict.fromkeys(self.names, "")
        values |= {name: cells[at] for name, at in header.positions.items() if at < len(cells)}
        is_header = all(plain_name(values[name]) == plain_name(name) for name in header.positions)
        return values if any(map(str.strip, cells)) and not is_header else None

    def named_twice(self, cells: Iterable[str]) -> str | None:
        names = list(filter(None, map(self.named, cells)))
        return next((name for name in self.names if names.count(name) > 1), None)

    def table_below(self, header: Header, top: Top, unit: str) -> Table:
        """Start a table, which has no rows yet."""
        if len(header.cells) > limits.COLUMNS:
            raise Refused(f"The file has more than {limits.COLUMNS:,} columns. Remove some.")
        if twice := self.named_twice(header.cells):
            raise Refused(f"{unit} {header.line}: Two columns are called “{twice}”. Rename or remove one.")
        return Table([], unit, self.notes_on(header.cells), list(header.cells), choices_in(top), header.line)

    def no_header(self, top: Top, unit: str) -> NoHeader:
        line = self._header_line or likely_line(top)
        names = listed(filter(str.strip, choices_in(top).get(line, [])))
        seen = f" {unit} {line} is taken for its header, and has {names or 'nothing'}." * bool(line)
        needed = listed(self.required) or " or ".join(listed([name]) for name in self._one_of)
        return NoHeader(
            f"The file needs a header row that names {needed}, "
            f"within its first {limits.ROWS_ABOVE_HEADER} rows.{seen}",
            top,
            line,
        )

    def notes_on(self, cells: Sequence[str]) -> list[str]:
        """Name missing and unread columns, so that a misspelt optional one does not go unnoticed."""
        present = set(map(self.named, cells))
        # Of many alternatives, most are always missing.
        expected = [] if self._one_of else self.names
        notes = [f"The file has no “{name}” column." for name in expected if name not in present]
        if others := [cell for cell in cells if cell.strip() and not self.named(cell)]:
            notes.append(f"Columns that were not read: {listed(others)}.")
        return notes


def table_among(grids: list[Grid], columns: Columns) -> Table:
    """Read the one sheet of a workbook that has the header."""
    found = [(grid, header) for grid in grids if (header := columns.header_among(grid.top))]
    if not found:
        tops = (grid.top for grid in grids)
        fullest = max(tops, key=lambda top: sum(filled(cells) for _, cells in top), default=[])
        raise columns.no_header(fullest, "Row")
    if len(found) > 1:
        raise Refused(
            f"Several sheets have the columns: {listed(grid.name for grid, _ in found)}. "
            "Hide or remove all but one."
        )
    [(grid, header)] = found
    table = columns.table_below(header, grid.top, "Row")
    table.notes += grid.notes
    names = {at: name for name, at in header.positions.items()}
    faults = {line: Fault(f"Its “{names[at]}” {fault}") for line, at, fault in grid.faults if at in names}
    records = (
        (line, faults.get(line) or columns.values_in(cells, header))
        for line, cells in grid.rows
        if line > header.line and filled(cells[: header.width])
    )
    return fill(table, records, columns.required)


def header_position(top: Sequence[Cells]) -> int:
    """Find the first row that is about as full as the table's, and is no remark. No row may be empty."""
    sizes = Counter(size for size in map(filled, top) if size > 1)
    if not sizes:
        return 0
    usual = max(sizes, key=lambda size: (sizes[size], size))
    # One name may be missing, as above the row numbers that pandas writes.
    wide = [at for at, row in enumerate(top) if filled(row) >= usual - (is_empty(row[0]) and usual > 2)]
    wide = [at for at in wide if filled(top[at]) > 1]
    first = next((at for at in wide if not is_remark(top[at])), wide[0])
    if not first or _has_digits(above := top[first - 1]):
        return first
    if is_remark(above):
        # "# Units sold" starts like a remark. It is a name if its row is the only one that can be the header.
        is_data = _has_digits(top[first]) or (_is_labels(above) and not str(above[0]).endswith(":"))
        return first - (filled(above) >= usual and is_data and not _is_years(top[first]))
    # A header that names fewer columns than the rows fill is still a row of words above one with numbers.
    return first - (
        2 * filled(above) > usual and any(map(is_number, top[first])) and not _is_years(top[first])
    )


def filled(row: Cells) -> int:
    return sum(not is_empty(cell) for cell in row)


def is_empty(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_number(cell: object) -> bool:
    return len(text := str(cell).strip()) < 40 and bool(_NUMBER.fullmatch(text))


def is_year(cell: object) -> bool:
    return bool(re.fullmatch(r"(19|20)\d\d", str(cell)))


def is_remark(row: Cells) -> bool:
    return bool(_REMARK.fullmatch(str(row[0])[:200])) and not str(row[-1]).endswith(":")


def _has_digits(row: Cells) -> bool:
    """Whether a row has a number, a date or an id. A name such as “Q1” or “Sales 2024” is none."""
    return any(is_number(cell) or re.match(r"\s*(\d|[A-Z]+-\d)", str(cell)[:40]) for cell in row)


def _is_labels(row: Cells) -> bool:
    names = [str(cell).lstrip("#/ ") for cell in row if not is_empty(cell)]
    return all(name[:1].isupper() and len(name.split()) <= _LONGEST_LABEL for name in names)


def _is_years(row: Cells) -> bool:
    numbers = [str(cell).strip() for cell in row if is_number(cell)]
    return len(set(numbers)) > 1 and all(map(is_year, numbers))
