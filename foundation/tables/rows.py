"""What every format is read into, and how bad rows are reported."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from foundation.errors import Refused
from foundation.tables import limits
from foundation.text import tidy

BAD_ROWS_SHOWN = 10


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
    """In place of a row's values."""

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
            _refuse_past(characters, limits.CHARACTERS, "characters")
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
