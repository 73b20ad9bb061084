"""Finds the header, and the wanted columns in it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from foundation.errors import Refused
from foundation.tables import limits
from foundation.text import one_line, storable

_NAMES_SHOWN = 8
_LONGEST_NAME = 200
_BETWEEN_WORDS = re.compile(r"[\s_\-\ufeff\u200b]+")


def plain_name(name: str) -> str:
    """So that “Due date” is due_date, and “Text:” or “Text*” is text."""
    folded = unicodedata.normalize("NFKC", name[:_LONGEST_NAME]).casefold()
    return _BETWEEN_WORDS.sub(" ", folded).strip(" :*")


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
    def __init__(self, message: str, likely_columns: Sequence[str]) -> None:
        super().__init__(message)
        # For a person to choose among.
        self.likely_columns = likely_columns


def likely_header(rows: Sequence[Sequence[str]]) -> Sequence[str]:
    """Where no name is known: the first row that is more than half as full as the fullest."""
    counts = [sum(bool(cell.strip()) for cell in row) for row in rows]
    return next((row for row, count in zip(rows, counts, strict=True) if 2 * count > max(counts)), [])


class Columns:
    def __init__(self, required: Sequence[str], optional: Sequence[str], one_of: Sequence[str] = ()) -> None:
        self.required, self.names, self._one_of = required, [*required, *optional], one_of
        self._by_plain_name = {plain_name(name): name for name in self.names}

    def named(self, cell: str) -> str | None:
        return self._by_plain_name.get(plain_name(cell))

    def header_among(self, rows: Iterable[tuple[int, Sequence[str]]]) -> Header | None:
        headers = []
        for line, cells in rows:
            names = map(self.named, cells[: limits.COLUMNS])
            positions = {name: index for index, name in enumerate(names) if name}
            has_one = not self._one_of or any(name in positions for name in self._one_of)
            if has_one and all(name in positions for name in self.required):
                headers.append(Header(line, cells, positions))
        return max(headers, key=lambda header: header.rank, default=None)

    def check(self, header: Header, unit: str) -> None:
        if len(header.cells) > limits.COLUMNS:
            raise Refused(f"The file has more than {limits.COLUMNS:,} columns. Remove some.")
        if twice := self.named_twice(header.cells):
            raise Refused(f"{unit} {header.line}: Two columns are called “{twice}”. Rename or remove one.")

    def named_twice(self, cells: Iterable[str]) -> str | None:
        names = list(filter(None, map(self.named, cells)))
        return next((name for name in self.names if names.count(name) > 1), None)

    def no_header(self, first_row: Sequence[str], likely: Sequence[str]) -> NoHeader:
        seen = f" It starts with {listed(filter(None, first_row))}." if any(first_row) else ""
        needed = listed(self.required) or " or ".join(listed([name]) for name in self._one_of)
        return NoHeader(
            f"The file needs a header row that names {needed}, "
            f"within its first {limits.ROWS_ABOVE_HEADER} rows.{seen}",
            likely[: limits.COLUMNS],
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
