"""XLSX: every sheet, as CSV that reads as the sheet looks, or as a table of values."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from typing import Any

from openpyxl import load_workbook

from foundation.documents.cells import shown, value_of
from foundation.documents.numbers import read_numbers
from foundation.documents.sheets import Allowance, Cell, Sheet, sheet_of
from foundation.errors import Refused
from foundation.tables.archive import check_archive
from foundation.tables.limits import ROWS_WITH_EMPTY

_UNCOMPUTED = "Some formulas have no saved result, and {}. Saving the file from a spreadsheet computes them."


def check(data: bytes) -> None:
    check_archive(data)
    for sheet in _worksheets(data):
        list(islice(sheet.iter_rows(), 1))


def lines(data: bytes, notes: list[str]) -> Iterator[str]:
    check_archive(data)
    for sheet in _worksheets(data):
        yield f"\n[Sheet: {sheet.title}{'' if sheet.sheet_state == 'visible' else ' (hidden)'}]"
        formulas = _Formulas(data, sheet)
        for number, row in _rows(sheet):
            cells = [formulas.instead_of(cell, number) or shown(cell.value, _format(cell)) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                line = io.StringIO()
                csv.writer(line).writerow(cells)
                yield line.getvalue().removesuffix("\r\n")
        if formulas.were_needed and not notes:
            notes.append(_UNCOMPUTED.format("are shown as written"))


def sheets(data: bytes) -> list[Sheet]:
    check_archive(data)
    found, allowance = [], Allowance()
    for sheet in sorted(_worksheets(data), key=lambda sheet: sheet.sheet_state != "visible"):
        formulas = _Formulas(data, sheet)
        rows: Iterator[list[Cell]] = (
            [None if formulas.instead_of(cell, number) else value_of(cell.value) for cell in row]
            for number, row in _rows(sheet)
        )
        if table := sheet_of(sheet.title, rows, allowance):
            read_numbers(table)
            table.notes += [] if sheet.sheet_state == "visible" else ["The sheet is hidden."]
            table.notes += [_UNCOMPUTED.format("are empty")] if formulas.were_needed else []
            found.append(table)
    return found


def _worksheets(data: bytes, *, with_results: bool = True) -> list[Any]:
    book = load_workbook(io.BytesIO(data), read_only=True, data_only=with_results, keep_links=False)
    worksheets: list[Any] = book.worksheets
    if len(book.sheetnames) == 0:
        raise Refused("It is damaged: it has no sheets. Save or export it again.")
    for sheet in worksheets:
        # Some programs state a wrong size, and the rows beyond it would be dropped.
        sheet.reset_dimensions()
    return worksheets


def _rows(sheet: Any) -> Iterator[tuple[int, Any]]:
    for number, row in enumerate(sheet.iter_rows(), 1):
        if number > ROWS_WITH_EMPTY:
            raise Refused(f"It has more than {ROWS_WITH_EMPTY:,} rows, counting empty ones. Split it.")
        yield number, row


def _format(cell: Any) -> str:
    return cell.number_format or "" if isinstance(cell.value, int | float) else ""


class _Formulas:
    """A script that writes a workbook computes nothing. Finding its formulas takes a second reading."""

    def __init__(self, data: bytes, sheet: Any) -> None:
        self._data, self._title = data, sheet.title
        xml = sheet._get_source().read()
        self._may_lack_results = any(
            end in xml for end in (b"</f><v/>", b"</f><v />", b"</f><v></v>", b"</f></c>")
        )
        self._rows: Iterator[tuple[int, Any]] | None = None
        self._row: tuple[int, Any] = (0, ())
        self.were_needed = False

    def instead_of(self, cell: Any, number: int) -> str:
        """The cell's formula, if that has no result."""
        if not (
            self._may_lack_results
            and cell.value is None
            and cell.data_type == "n"
            and hasattr(cell, "column")
        ):
            return ""
        if self._rows is None:
            written = _worksheets(self._data, with_results=False)
            self._rows = _rows(next(sheet for sheet in written if sheet.title == self._title))
        while self._row[0] < number:
            self._row = next(self._rows)
        formula = self._row[1][cell.column - 1].value
        self.were_needed |= formula is not None
        return str(getattr(formula, "text", formula) or "")
