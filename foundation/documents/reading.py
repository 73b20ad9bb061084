"""What callers use. Each function is bounded in time and memory, and its refusal names the file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from foundation.documents import limits
from foundation.documents.isolation import Job, in_own_process
from foundation.documents.kinds import EMAILS, PACKED, TABLE_FORMATS, WORKBOOKS, Kind, kind_of, why_unread
from foundation.documents.recent import once
from foundation.documents.sheets import Sheet
from foundation.documents.text_tables import sheet_in
from foundation.errors import Refused
from foundation.tables.decoding import NotText, decode
from foundation.tables.rows import Grid
from foundation.text import one_line, storable

# A terminal shows these as colour, not as letters.
_COLOUR = re.compile(r"\x1b(?:\[[\d;:]*[mK]|\(B)")


@dataclass(frozen=True)
class Document:
    kind: Kind
    # Empty for an image, and for a kind that cannot be read.
    text: str = ""
    # What was assumed or left out, for whoever reads the text.
    note: str = ""


def check_document(name: str, data: bytes) -> None:
    """Refuses a document that is damaged, encrypted or a bomb. Quicker than reading it."""
    with _naming(name):
        if (kind := kind_of(name, data)) in PACKED:
            _opened("check", kind, data)


def read_document(name: str, data: bytes) -> Document:
    with _naming(name):
        kind = kind_of(name, data)
        if kind in PACKED:
            text, note = _opened("text", kind, data)
            return Document(kind, storable(text), storable(note))
        return read_plain(name, data, kind)


def read_sheets(name: str, data: bytes) -> list[Sheet]:
    """The tables of a text file, a workbook or an e-mail's attachments, with the visible ones first."""
    with _naming(name):
        if (kind := kind_of(name, data)) in (*WORKBOOKS, *EMAILS):
            sheets = [Sheet(**each) for each in _opened("sheets", kind, data)]
        else:
            sheets = read_plain_sheets(name, data)
        if not sheets:
            raise Refused("It is empty.")
        return sheets


def read_grids(kind: Kind, data: bytes) -> list[Grid]:
    """A workbook's visible sheets, as the texts of their cells."""
    return [Grid(**each) for each in _opened("grids", kind, data)]


def read_plain(name: str, data: bytes, kind: Kind) -> Document:
    """Read a file of a kind that needs no parser."""
    if kind == Kind.IMAGE:
        return Document(kind)
    if kind != Kind.TEXT:
        return Document(Kind.OTHER, note=why_unread(name, data))
    try:
        text, notes = decode(data)
    except NotText as cause:
        return Document(Kind.OTHER, note=why_unread(name, data) or str(cause))
    return Document(kind, storable(_COLOUR.sub("", text)), " ".join(notes))


def read_plain_sheets(name: str, data: bytes) -> list[Sheet]:
    sheet = sheet_in(*table_text(name, data))
    return [sheet] if sheet else []


def table_text(name: str, data: bytes, encoding: str = "") -> tuple[str, list[str]]:
    """Decode a file that should be a table and is no workbook, or say what it is instead."""
    kind = kind_of(name, data)
    what = f"Its format is {kind.upper()}." if kind in PACKED else why_unread(name, data)
    if kind == Kind.TEXT:
        try:
            return decode(data, encoding, strict=True)
        except NotText as cause:
            what = what or str(cause)
    raise Refused(f"It is not a {TABLE_FORMATS} file. {what}".strip())


def _opened(job: Job, kind: Kind, data: bytes) -> Any:
    seconds = limits.CHECKING_SECONDS if job == "check" else limits.READING_SECONDS
    return once(job, data, lambda: in_own_process(job, kind, data, seconds))


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise Refused(
            f"“{storable(one_line(name, 80))}” cannot be read. {refusal}", field="attachments"
        ) from None
