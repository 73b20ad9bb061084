"""What callers use. Each function is bounded in time and memory, and its refusal names the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from foundation.documents import limits
from foundation.documents.isolation import Job, in_own_process
from foundation.documents.kinds import PACKED, Kind, kind_of
from foundation.documents.recent import once
from foundation.documents.sheets import Sheet
from foundation.documents.text_tables import sheet_in
from foundation.errors import Refused
from foundation.tables.decoding import decode
from foundation.text import one_line, storable, with_plain_line_ends


@dataclass(frozen=True)
class Document:
    kind: Kind
    # Empty for an image, and for a kind that cannot be read.
    text: str = ""
    # What was assumed or left out, for whoever reads the text.
    note: str = ""


def check_document(name: str, data: bytes) -> None:
    """Refuses a PDF, DOCX or XLSX that is damaged, encrypted or a bomb. Quicker than reading it."""
    with _naming(name):
        if (kind := kind_of(name, data)) in PACKED:
            _opened("check", kind, data)


def read_document(name: str, data: bytes) -> Document:
    with _naming(name):
        kind = kind_of(name, data)
        if kind in PACKED:
            text, note = _opened("text", kind, data)
            return Document(kind, storable(text), note)
        return _plain(data) if kind == Kind.TEXT else Document(kind)


def read_sheets(name: str, data: bytes) -> list[Sheet]:
    """The table in a CSV or JSON Lines file, or in each sheet of a workbook, with the visible ones first."""
    with _naming(name):
        kind = kind_of(name, data)
        if kind == Kind.XLSX:
            sheets = [Sheet(**each) for each in _opened("sheets", kind, data)]
        elif kind == Kind.TEXT:
            text, notes = decode(data, "")
            sheets = [sheet] if (sheet := sheet_in(text, notes)) else []
        else:
            raise Refused("It is not a CSV, XLSX or JSON Lines file.")
        if not sheets:
            raise Refused("It is empty.")
        return sheets


def _opened(job: Job, kind: Kind, data: bytes) -> Any:
    seconds = limits.CHECKING_SECONDS if job == "check" else limits.READING_SECONDS
    return once(job, data, lambda: in_own_process(job, kind, data, seconds))


def _plain(data: bytes) -> Document:
    try:
        text, notes = decode(data, "")
    except Refused:
        if b"\0" in data:
            return Document(Kind.OTHER)
        # A diff or a log may mix encodings, and is still worth reading.
        text = with_plain_line_ends(data.decode("utf-8-sig", "replace"))
        notes = ["Bytes that are not UTF-8 are shown as \ufffd."]
    return Document(Kind.TEXT, storable(text), " ".join(notes))


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise Refused(
            f"“{storable(one_line(name, 80))}” cannot be read. {refusal}", field="attachments"
        ) from None
