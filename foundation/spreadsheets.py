"""Writes CSV in which no text can run as a formula."""

import codecs
import csv
import io
import re
import unicodedata
from collections.abc import Iterable

Cell = str | float | None
# Without it, Excel misreads UTF-8.
BYTE_ORDER_MARK = codecs.BOM_UTF8
# A spreadsheet that splits at semicolons or tabs would start a cell there, whatever the quotes.
# A line of a Markdown list is left alone if it can call nothing.
_AFTER_SEPARATOR = re.compile(
    r"([;\t\r\n])(?=(?:[^\S\t\r\n]|\")*+(?:[=@]|[+-](?! [^(|!\n]{0,500}+(?:\n|$))))"
)


def csv_lines(rows: Iterable[Iterable[Cell]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_safe, row) for row in rows)
    return text.getvalue().encode()


def _safe(value: Cell) -> Cell:
    """An apostrophe keeps a text from being run as a formula."""
    if not isinstance(value, str):
        return None if value is None else round(value, 6)
    visible = (
        letter for letter in unicodedata.normalize("NFKC", value) if letter.isprintable() and letter != " "
    )
    is_risky = next(visible, "") in ("=", "+", "-", "@") or value.startswith(("\t", "\r", "\n"))
    return _AFTER_SEPARATOR.sub(r"\1'", f"'{value}" if is_risky else value)
