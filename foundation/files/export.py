"""Writes CSV and XLSX in which no text can run as a formula."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

Cell = str | float | None
# Without it, Excel misreads UTF-8.
BYTE_ORDER_MARK = codecs.BOM_UTF8
# A spreadsheet that splits at semicolons or tabs would start a cell there, whatever the quotes.
# A line of a Markdown list is left alone if it can call nothing.
_AFTER_SEPARATOR = re.compile(
    r"([;\t\r\n])(?=(?:[^\S\t\r\n]|\")*+(?:[=@]|[+-](?! [^(|!\n]{0,500}+(?:\n|$))))"
)
# Excel allows 32,767 units of UTF-16 in a cell.
_CELL_UNITS = 32_767
_ROWS_A_SHEET = 1_048_576


def csv_lines(rows: Iterable[Iterable[Cell]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_safe, row) for row in rows)
    return text.getvalue().encode()


def xlsx_chunks(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[bytes]:
    """Write every cell as text. What is too long for one goes on below it, beside the row's first cell."""
    from xlsxwriter import Workbook

    with TemporaryDirectory() as folder:
        path = Path(folder, "book.xlsx")
        with Workbook(path, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as book:
            sheet, line = _new_sheet(book, header), 0
            for row in chain.from_iterable(map(_within_cells, rows)):
                if (line := line + 1) == _ROWS_A_SHEET:
                    sheet, line = _new_sheet(book, header), 1
                for column, text in enumerate(row):
                    if text:
                        sheet.write_string(line, column, text)
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                yield chunk


def _new_sheet(book: Any, header: Sequence[str]) -> Any:
    sheet = book.add_worksheet()
    sheet.set_column(0, len(header) - 1, 24)
    sheet.write_row(0, 0, header, book.add_format({"bold": True}))
    sheet.freeze_panes(1, 0)
    return sheet


def _within_cells(row: Sequence[str]) -> Iterator[list[str]]:
    rest = list(row)
    while True:
        parts = [text.encode("utf-16-le")[: 2 * _CELL_UNITS].decode("utf-16-le", "ignore") for text in rest]
        yield [row[0], *parts[1:]]
        if not any(rest := [text[len(part) :] for text, part in zip(rest, parts, strict=True)]):
            return


def _safe(value: Cell) -> Cell:
    """Put an apostrophe wherever a text could be run as a formula."""
    if not isinstance(value, str):
        return None if value is None else round(value, 6)
    visible = (
        letter for letter in unicodedata.normalize("NFKC", value) if letter.isprintable() and letter != " "
    )
    is_risky = next(visible, "") in ("=", "+", "-", "@") or value.startswith(("\t", "\r", "\n"))
    return _AFTER_SEPARATOR.sub(r"\1'", f"'{value}" if is_risky else value)
