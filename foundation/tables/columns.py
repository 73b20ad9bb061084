"""Finds the header, and the wanted columns in it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, takewhile

from foundation.errors import Refused
from foundation.tables import limits
from foundation.tables.headers import filled, header_position, is_remark
from foundation.tables.rows import Table
from foundation.text import one_line, storable

_NAMES_SHOWN = 8
_LONGEST_NAME = 200
# So many rows of one width are a table, not its titles.
_TABLE_ROWS = 4
_BETWEEN_WORDS = re.compile(r"[\s_\-\ufeff\u200b]+")


Top = Sequence[tuple[int, Sequence[str]]]


def plain_name(name: str) -> str:
    """So that “Due date” is due_date, and “Text:” or “Text*” is text."""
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
        """A title or a cell can be the word “Text” too. The header names most, and then comes first."""
        return len(self.positions), -self.line

    @cached_property
    def width(self) -> int:
        """Up to its last name."""
        return max(index for index, cell in enumerate(self.cells, 1) if cell.strip())

    def is_repeated_by(self, values: dict[str, str]) -> bool:
        """As where two files were joined."""
        return all(plain_name(values[name]) == plain_name(name) for name in self.positions)


class NoHeader(Refused):
    def __init__(self, message: str, top: Top, line: int) -> None:
        super().__init__(message)
        # For a person to choose among: the first rows by their lines, and the likeliest header.
        self.top, self.line = choices_in(top), line


def choices_in(top: Top) -> dict[int, list[str]]:
    return {line: list(cells[: limits.COLUMNS]) for line, cells in top if filled(cells)}


def likely_line(top: Top) -> int:
    """Where no name is known. 0 if every row is empty."""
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
        """A misspelt optional column must not go unnoticed."""
        present = set(map(self.named, cells))
        # Of many alternatives, most are always missing.
        expected = [] if self._one_of else self.names
        notes = [f"The file has no “{name}” column." for name in expected if name not in present]
        if others := [cell for cell in cells if cell.strip() and not self.named(cell)]:
            notes.append(f"Columns that were not read: {listed(others)}.")
        return notes
