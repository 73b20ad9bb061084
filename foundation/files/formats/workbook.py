"""XLSX, XLS and ODS: every sheet, as CSV that reads as the sheet looks, or as a table of values."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from python_calamine import CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from foundation.errors import Refused
from foundation.files import limits
from foundation.files.formats.cell_styles import Place, SheetStyles, of_ods, of_xls, of_xlsx, shown, value_of
from foundation.files.formats.office import Run, check_archive, marked, with_address
from foundation.files.kinds import HAS_PASSWORD, Kind, kind_of
from foundation.files.tables.columns import Grid
from foundation.files.tables.numbers import Cell
from foundation.files.tables.sheets import HIDDEN, Sheet, SizeLimit, sheet_of

_UNCOMPUTED = "Some formulas have no saved result, and {}. Saving the file from a spreadsheet computes them."
_PADDED = re.compile(r"0\d[\d -]*")
_PLACES_NAMED = 10


@dataclass
class _Sheet:
    name: str
    is_hidden: bool
    styles: SheetStyles
    # By the row's index. Empty rows are left out, and so are the empty cells that end a row.
    rows: dict[int, list[Cell]] = field(default_factory=dict)
    errors: set[Place] = field(default_factory=set)
    # For each covered cell, the one whose value it shows.
    origins: dict[Place, Place] = field(default_factory=dict)

    def text(self, row: int, column: int) -> str:
        place = self.origins.get((row, column), (row, column))
        text = self._shown(place, self.rows[row][column])
        return marked([Run(text, is_struck=True)]) if place in self.styles.struck else text

    def value(self, row: int, column: int) -> Cell:
        value, place = self.rows[row][column], self.origins.get((row, column), (row, column))
        if place in self.styles.formulas:
            return None
        is_text = isinstance(value, str) or column in self.code_columns
        return self._shown(place, value) or None if is_text else value

    def values(self) -> Iterator[list[Cell]]:
        """Give the rows' values, with one empty row for each gap."""
        for row, cells in self.rows.items():
            if row - 1 not in self.rows:
                yield []
            yield [self.value(row, at) for at in range(len(cells))]

    def _shown(self, place: Place, value: Cell) -> str:
        return self.styles.texts.get(place) or shown(value, self.styles.formats.get(place, ""))

    @cached_property
    def code_columns(self) -> set[int]:
        """The columns with numbers that are shown with leading zeros, as postcodes and ids are."""
        padded = (place for place, pattern in self.styles.formats.items() if pattern.startswith("00"))
        cells = ((row, at) for row, at in (*padded, *self.styles.texts) if at < len(self.rows.get(row, ())))
        return {
            at
            for row, at in cells
            if type(value := self.rows[row][at]) is int and _PADDED.fullmatch(self._shown((row, at), value))
        }

    @property
    def hidden_notes(self) -> list[str]:
        rows = [str(row + 1) for row in sorted(self.styles.hidden_rows & self.rows.keys())]
        width = max(map(len, self.rows.values()), default=0)
        columns = [_letters(at) for at in sorted(self.styles.hidden_columns) if at < width]
        found = {"rows": rows, "columns": columns}
        return [f"Hidden {what} are read too: {_few(names)}." for what, names in found.items() if names]

    @property
    def struck_notes(self) -> list[str]:
        rows = sorted({row for row, column in self.styles.struck if column < len(self.rows.get(row, ()))})
        return [
            f"Rows with cells that are struck out are read too: {_few([str(n + 1) for n in rows])}."
        ] * bool(rows)


def check(data: bytes) -> None:
    _opened(data)


def lines(data: bytes, notes: list[str]) -> Iterator[str]:
    for sheet in _sheets(data):
        yield f"\n[Sheet: {sheet.name}{' (hidden)' * sheet.is_hidden}]"
        links = sheet.styles.links
        for row, cells in sheet.rows.items():
            line = io.StringIO()
            texts = (with_address(sheet.text(row, at), links.get((row, at), "")) for at in range(len(cells)))
            csv.writer(line).writerow(texts)
            yield line.getvalue().removesuffix("\r\n")
        for (row, column), comment in sheet.styles.comments.items():
            about = f" (“{sheet.text(row, column)[:40]}”)" if column < len(sheet.rows.get(row, ())) else ""
            yield f"[Comment on {_letters(column)}{row + 1}{about}: {' '.join(comment.split())}]"
        notes += [f"In “{sheet.name}”: {note}" for note in sheet.hidden_notes]
        if sheet.styles.formulas and (note := _UNCOMPUTED.format("are shown as written")) not in notes:
            notes.append(note)


def sheets(data: bytes) -> list[Sheet]:
    found, size_limit = [], SizeLimit()
    for sheet in sorted(_sheets(data), key=lambda sheet: sheet.is_hidden):
        if table := sheet_of(sheet.name, sheet.values(), size_limit, has_merges=bool(sheet.origins)):
            table.notes += [HIDDEN] * sheet.is_hidden + sheet.hidden_notes + sheet.struck_notes
            table.notes += [_UNCOMPUTED.format("are empty")] * bool(sheet.styles.formulas)
            table.notes += _repeated_numbers(sheet)
            found.append(table)
    return found


def grids(data: bytes) -> list[Grid]:
    """Read the visible sheets as texts, for an import."""
    found, size_limit = [], SizeLimit()
    for sheet in (sheet for sheet in _sheets(data) if not sheet.is_hidden):
        rows = []
        for row, cells in sheet.rows.items():
            # An output of the shape JSON needs them in lower case.
            texts = [
                str(cell).lower() if type(cell) is bool else sheet.text(row, at)
                for at, cell in enumerate(cells)
            ]
            size_limit.spend(0, sum(map(len, texts)))
            rows.append((row + 1, texts))
        faults = [(row + 1, at, f"shows the error “{sheet.text(row, at)}”.") for row, at in sheet.errors]
        uncomputed = "is a formula with no saved result. Save the file from a spreadsheet."
        faults += [(row + 1, at, uncomputed) for row, at in sheet.styles.formulas]
        found.append(Grid(sheet.name, rows, faults, sheet.hidden_notes + sheet.struck_notes))
    return found


def _opened(data: bytes) -> tuple[Kind, CalamineWorkbook]:
    if (kind := kind_of("", data)) != Kind.XLS:
        check_archive(data, "workbook")
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except PasswordError:
        raise Refused(HAS_PASSWORD) from None
    if not book.sheet_names:
        raise Refused("It is damaged: it has no sheets. Save or export it again.")
    if len(book.sheet_names) > limits.SHEETS:
        raise Refused(f"It has more than {limits.SHEETS} sheets. Split it.")
    return kind, book


def _sheets(data: bytes) -> Iterator[_Sheet]:
    kind, book = _opened(data)
    read_styles = {Kind.XLSX: of_xlsx, Kind.XLS: of_xls, Kind.ODS: of_ods}[kind]
    for about, styles in zip(book.sheets_metadata, read_styles(data), strict=True):
        if about.typ != SheetTypeEnum.WorkSheet:
            continue
        source = book.get_sheet_by_name(
            about.name, load_merged_cells=kind != Kind.ODS, load_hyperlinks=kind == Kind.XLSX
        )
        sheet = _Sheet(about.name, about.visible != SheetVisibleEnum.Visible, styles)
        for row, cells in enumerate(source.to_python(False, preserve_errors=True, empty_as_none=True)):
            if row >= limits.ROWS_WITH_EMPTY:
                raise Refused(
                    f"It has more than {limits.ROWS_WITH_EMPTY:,} rows, counting empty ones. Split it."
                )
            if cells.count(None) == len(cells):
                continue
            sheet.errors |= {(row, at) for at, cell in enumerate(cells) if isinstance(cell, CellError)}
            values = [cell.value if isinstance(cell, CellError) else value_of(cell) for cell in cells]
            while values and values[-1] is None:
                values.pop()
            if values:
                sheet.rows[row] = values
        for place, text in (styles.formulas | styles.errors).items():
            _put(sheet, place, text)
        sheet.errors |= styles.errors.keys()
        if kind == Kind.XLSX:
            styles.links |= {link.range[0]: link.target for link in source.hyperlinks if link.target}
        _spread(sheet, styles.merges if kind == Kind.ODS else source.merged_cell_ranges)
        sheet.rows = dict(sorted(sheet.rows.items()))
        yield sheet


def _spread(sheet: _Sheet, merges: list[tuple[Place, Place]]) -> None:
    """Give a merged cell's value to the cells that it covers, but not to rows or columns that are empty."""
    if not merges:
        return
    filled = {row: sum(cell is not None for cell in cells) for row, cells in sheet.rows.items()}
    columns = {at for cells in sheet.rows.values() for at, cell in enumerate(cells) if cell is not None}
    size_limit, last_row = SizeLimit(), max(filled, default=0)
    for (top, left), (bottom, right) in merges:
        if left >= len(cells := sheet.rows.get(top, [])) or (value := cells[left]) is None:
            continue
        # Alone in its row, it is a title or a remark.
        covered = [at for at in range(left, right + 1) if at in columns] if filled[top] > 1 else [left]
        rows = [row for row in range(top, min(bottom, last_row) + 1) if row in filled]
        size_limit.spend(len(rows) * len(covered))
        for place in ((row, at) for row in rows for at in covered if (row, at) != (top, left)):
            _put(sheet, place, value)
            sheet.origins[place] = top, left


def _put(sheet: _Sheet, place: Place, value: Cell) -> None:
    cells = sheet.rows.setdefault(place[0], [])
    cells += [None] * (place[1] + 1 - len(cells))
    cells[place[1]] = value


def _repeated_numbers(sheet: _Sheet) -> list[str]:
    origins = sorted(
        place for place in set(sheet.origins.values()) if type(sheet.value(*place)) in (int, float)
    )
    names = _few([f"{_letters(column)}{row + 1}" for row, column in origins])
    return [f"A merged number is in each cell that it covers, so count it once: {names}."] * bool(origins)


def _letters(column: int) -> str:
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _few(names: list[str]) -> str:
    more = len(names) - _PLACES_NAMED
    return ", ".join(names[:_PLACES_NAMED]) + (f" and {more:,} more" if more > 0 else "")
