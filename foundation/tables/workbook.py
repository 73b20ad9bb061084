"""XLSX: the one visible sheet that has the header."""

import io
import warnings
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from functools import cached_property
from itertools import islice
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from foundation.errors import Refused
from foundation.tables import limits
from foundation.tables.archive import check_archive
from foundation.tables.columns import Columns, Header, likely_header, listed
from foundation.tables.rows import Fault, Record, Table, fill

# It warns of styles and extensions that it would lose on saving, and we never save.
warnings.filterwarnings("ignore", module="openpyxl")


def read_workbook(data: bytes, columns: Columns) -> Table:
    try:
        check_archive(data)
        sheet, header = _sheet_with_header(data, columns)
        table = Table(unit="Row", notes=columns.notes_on(header.cells), columns=list(header.cells))
        columns.check(header, table.unit)
        return fill(table, _records(sheet, _Results(data, sheet.title), header, columns), columns.required)
    except Refused:
        raise
    except Exception as error:  # A damaged file fails anywhere in zipfile, the XML parser or openpyxl.
        raise Refused("This XLSX file is damaged. Open it in a spreadsheet, and save it again.") from error


def _sheets(data: bytes, *, with_results: bool) -> list[Any]:
    book = load_workbook(io.BytesIO(data), read_only=True, data_only=with_results, keep_links=False)
    sheets: list[Any] = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for sheet in sheets:
        # Some programs state a wrong size, and the rows beyond it would be dropped.
        sheet.reset_dimensions()
    return sheets


def _sheet_with_header(data: bytes, columns: Columns) -> tuple[Any, Header]:
    found = []
    first_row: list[str] = []
    likely: Sequence[str] = []
    for sheet in _sheets(data, with_results=False):
        top = islice(sheet.iter_rows(values_only=True), limits.ROWS_ABOVE_HEADER)
        rows = [[_text(value) for value in row[: limits.COLUMNS + 1]] for row in top]
        first_row = first_row or next(filter(any, rows), [])
        likely = max(likely, likely_header(rows), key=lambda cells: sum(map(bool, cells)))
        if header := columns.header_among(enumerate(rows, 1)):
            found.append((sheet, header))
    if not found:
        raise columns.no_header(first_row, likely)
    if len(found) > 1:
        raise Refused(
            f"Several sheets have the columns: {listed(sheet.title for sheet, _ in found)}. "
            "Hide or remove all but one."
        )
    return found[0]


class _Results:
    """What formulas gave when they were saved. It takes a second reading, so only a formula starts it."""

    def __init__(self, data: bytes, title: str) -> None:
        self._data, self._title = data, title

    @cached_property
    def _rows(self) -> Iterator[tuple[int, Sequence[Any]]]:
        sheet = next(each for each in _sheets(self._data, with_results=True) if each.title == self._title)
        return enumerate(sheet.iter_rows(), 1)

    def row(self, line: int) -> Sequence[Any]:
        return next(cells for number, cells in self._rows if number == line)


def _records(sheet: Any, results: _Results, header: Header, columns: Columns) -> Iterator[Record]:
    rows = sheet.iter_rows(min_row=header.line + 1, max_col=header.width)
    for line, cells in enumerate(rows, header.line + 1):
        formulas = {name for name, index in header.positions.items() if cells[index].data_type == "f"}
        if formulas:
            cells = results.row(line)
        yield line, _values(cells, formulas, header, columns)


def _values(
    cells: Sequence[Any], formulas: set[str], header: Header, columns: Columns
) -> dict[str, str] | Fault | None:
    values = dict.fromkeys(columns.names, "")
    for name, index in header.positions.items():
        if index >= len(cells):
            continue
        cell = cells[index]
        if cell.data_type == "e":
            return Fault(f"Its “{name}” shows the error {listed([str(cell.value)])}.")
        if name in formulas and cell.value is None and cell.data_type == "n":
            return Fault(f"Its “{name}” is a formula with no saved result. Save the file from a spreadsheet.")
        values[name] = _text(cell.value)
    is_empty = not any(_text(cell.value).strip() for cell in cells if cell.value is not None)
    return None if is_empty or header.is_repeated_by(values) else values


def _text(value: object) -> str:
    match value:
        case None:
            return ""
        case str():
            return str(unescape(value))
        case bool():
            return str(value).lower()
        case float():
            # The digits that a spreadsheet keeps.
            return f"{value:.15g}"
        case datetime() if value.time() == time.min:
            return value.date().isoformat()
        case _:
            return str(value)
