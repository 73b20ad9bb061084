"""The shape and the start of a file, for a model that has to decide what is done with it."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath

from foundation.database.leases import release_connection
from foundation.errors import Refused
from foundation.files.kinds import UNREADABLE, WORKBOOKS, Kind
from foundation.files.reader import read_sheets
from foundation.files.tables.numbers import Cell
from foundation.files.tables.sheets import HIDDEN, Sheet
from foundation.text import counted, one_line
from tasks.files.models import StoredFile
from tasks.files.text import text_of

FIRST_ROWS = 3
START_CHARACTERS = 1_200
CELL_CHARACTERS = 40
_TABLE_ENDINGS = (".csv", ".tsv", ".jsonl", ".ndjson")
# As the readers of PDF and PPTX mark them.
_PAGES = re.compile(r"\[(Page|Slide) \d+ of (\d+)\]")


@dataclass(frozen=True)
class Outline:
    filename: str
    # Such as "PDF, 12 pages".
    shape: str
    # Lines from the file itself, of which the first say most.
    lines: Sequence[str] = ()
    is_table: bool = False


def outline_of(file: StoredFile) -> Outline:
    """Outline a file. It can take a minute: hold no transaction."""
    text = text_of(file, 0, START_CHARACTERS)
    if text.kind == Kind.IMAGE:
        return Outline(file.filename, "an image")
    if not text.is_readable:
        return Outline(file.filename, f"cannot be read by anybody. {text.note or UNREADABLE}")
    if text.kind in WORKBOOKS or PurePosixPath(file.filename).suffix.lower() in _TABLE_ENDINGS:
        # What is no sound table is shown as the text that a worker would get.
        with suppress(Refused):
            return _of_table(file)
    pages = _PAGES.search(text.part) if text.kind in (Kind.PDF, Kind.PPTX) else None
    size = counted(int(pages[2]), pages[1].lower()) if pages else counted(text.characters, "character")
    lines = [line for line in text.part.splitlines() if line.strip()]
    shape = f"{text.kind.upper()}, {size}. {text.note}".strip()
    return Outline(file.filename, shape, lines, is_table=text.kind in WORKBOOKS)


def _of_table(file: StoredFile) -> Outline:
    content = file.content
    release_connection()
    sheets = read_sheets(file.filename, content)
    rows = counted(sum(len(sheet.rows) for sheet in sheets), "row")
    shape = f"a table of {rows}{f' in {len(sheets)} sheets' if sheets[1:] else ''}"
    # Every sheet's columns come before any rows, since the end may be cut off.
    lines = [f"{_name(sheet)}{_size(sheet)}: {_cells(sheet.columns)}" for sheet in sheets]
    for sheet in sheets:
        lines += [f"{_name(sheet)}row {n}: {_cells(row)}" for n, row in enumerate(sheet.rows[:FIRST_ROWS], 1)]
    return Outline(file.filename, shape, lines, is_table=any(sheet.is_table for sheet in sheets))


def _name(sheet: Sheet) -> str:
    return f"Sheet “{sheet.name}”{' (hidden)' * (HIDDEN in sheet.notes)}, " if sheet.name else ""


def _size(sheet: Sheet) -> str:
    return f"{counted(len(sheet.rows), 'row')}, {counted(len(sheet.columns), 'column')}"


def _cells(cells: Sequence[Cell]) -> str:
    short = [one_line(cell, CELL_CHARACTERS) if isinstance(cell, str) else cell for cell in cells]
    return json.dumps(short, ensure_ascii=False, default=str)
