"""Reads a file as text or as tables, within bounds of time and memory. A refusal names the file."""

import hashlib
import json
import logging
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from foundation.errors import Refused
from foundation.files import limits
from foundation.files.decoding import NotText, decode
from foundation.files.kinds import EMAILS, PACKED, TABLE_FORMATS, WORKBOOKS, Kind, kind_of, why_unread
from foundation.files.tables.columns import Columns, Grid, Table, table_among
from foundation.files.tables.sheets import Sheet
from foundation.files.tables.text import sheet_in, table_in
from foundation.text import one_line, storable

# A terminal shows these as colour, not as letters.
_COLOUR = re.compile(r"\x1b(?:\[[\d;:]*[mK]|\(B)")
SECONDS = 300
MOST = 1_000
CHARACTERS = 50_000_000

# By job and file, oldest first: when it was opened, and the result and refusal. As JSON, these are small,
# and no caller can change them.
_outcomes: dict[tuple[str, bytes], tuple[float, str]] = {}
_lock = threading.Lock()
logger = logging.getLogger(__name__)

Job = Literal["check", "text", "sheets", "grids"]
TOO_HEAVY = "It takes too much time or memory to open. Split it, or save a simpler copy."
# The child limits its own processor time. The clock is for a system that cannot, and allows for a busy one.
_CLOCK_FACTOR = 6
_ROOT = Path(__file__).parents[2]
_places = threading.Semaphore(limits.PROCESSES)


@dataclass(frozen=True)
class Document:
    kind: Kind
    # Empty for an image, and for a kind that cannot be read.
    text: str = ""
    # What was assumed or left out, for whoever reads the text.
    note: str = ""


def check_document(name: str, data: bytes) -> None:
    """Refuse a document that is damaged, encrypted or a bomb. Quicker than reading it."""
    with _naming(name):
        if (kind := kind_of(name, data)) in PACKED:
            _opened("check", kind, data)


def read_document(name: str, data: bytes, *, exact: bool = False) -> Document:
    """Read a file as text. A terminal's colour codes are left out, unless it must be `exact`."""
    with _naming(name):
        kind = kind_of(name, data)
        if kind in PACKED:
            text, note = _opened("text", kind, data)
            return Document(kind, storable(text), storable(note))
        return read_plain(name, data, kind, exact=exact)


def read_sheets(name: str, data: bytes) -> list[Sheet]:
    """Read the tables of a text file, a workbook or an e-mail's attachments, the visible ones first."""
    with _naming(name):
        if (kind := kind_of(name, data)) in (*WORKBOOKS, *EMAILS):
            sheets = [Sheet(**each) for each in _opened("sheets", kind, data)]
        else:
            sheets = read_plain_sheets(name, data)
        if not sheets:
            raise Refused("It is empty.")
        return sheets


def read_table(
    data: bytes,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    one_of: Sequence[str] = (),
    encoding: str = "",
    header_line: int = 0,
) -> Table:
    """Read named columns, and refuse the whole file if a row is bad or lacks a required one.

    The header is found, unless `header_line` says where it is. It must name one of the optional `one_of`.
    """
    if len(data) > limits.FILE_BYTES:
        raise Refused(f"The file is larger than {limits.FILE_BYTES // 10**6} MB. Split it.")
    columns = Columns(required, optional, one_of, header_line)
    if (kind := kind_of("", data)) in WORKBOOKS:
        return table_among([Grid(**each) for each in _opened("grids", kind, data)], columns)
    text, notes = _table_text("", data, encoding.strip())
    table = table_in(text, columns)
    table.notes += notes
    return table


def read_plain(name: str, data: bytes, kind: Kind, *, exact: bool = False) -> Document:
    """Read a file of a kind that needs no parser."""
    if kind == Kind.IMAGE:
        return Document(kind)
    if kind != Kind.TEXT:
        return Document(Kind.OTHER, note=why_unread(name, data))
    try:
        text, notes = decode(data)
    except NotText as cause:
        return Document(Kind.OTHER, note=why_unread(name, data) or str(cause))
    return Document(kind, storable(text if exact else _COLOUR.sub("", text)), " ".join(notes))


def read_plain_sheets(name: str, data: bytes) -> list[Sheet]:
    text, notes = _table_text(name, data)
    return [replace(sheet, notes=sheet.notes + notes)] if (sheet := sheet_in(text)) else []


def _table_text(name: str, data: bytes, encoding: str = "") -> tuple[str, list[str]]:
    """Decode a file that should be a table and is no workbook, or say what it is instead."""
    kind = kind_of(name, data)
    what = f"Its format is {kind.upper()}." if kind in PACKED else why_unread(name, data)
    if kind == Kind.TEXT:
        try:
            return decode(data, encoding, strict=True)
        except NotText as cause:
            what = what or str(cause)
    raise Refused(f"It is not a {TABLE_FORMATS} file. {what}".strip())


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise Refused(
            f"“{storable(one_line(name, 80))}” cannot be read. {refusal}", field="attachments"
        ) from None


def _opened(job: Job, kind: Kind, data: bytes) -> Any:
    """Open a document, or repeat what came of that in the last few minutes.

    So a check made before a transaction is not made again inside it, and a worker waits for a workbook once.
    """
    key = job, hashlib.sha256(data).digest()
    with _lock:
        _make_room()
        kept = _outcomes.get(key)
    outcome = kept[1] if kept else in_own_process(job, kind, data)
    if not kept and len(outcome) <= CHARACTERS:
        with _lock:
            _outcomes.setdefault(key, (time.monotonic(), outcome))
            _make_room()
    result, refusal = json.loads(outcome)
    if refusal:
        raise Refused(refusal)
    return result


def _make_room() -> None:
    size = sum(len(outcome) for _, outcome in _outcomes.values())
    for key, (opened_at, outcome) in list(_outcomes.items()):
        if opened_at > time.monotonic() - SECONDS and len(_outcomes) <= MOST and size <= CHARACTERS:
            return
        del _outcomes[key]
        size -= len(outcome)


def in_own_process(job: Job, kind: Kind, data: bytes) -> str:
    """Run a parser in a process of its own, the only sure bound on it. Returns the child's answer."""
    seconds = limits.CHECKING_SECONDS if job == "check" else limits.READING_SECONDS
    command = [sys.executable, "-P", "-m", "foundation.files.child", job, kind, str(seconds)]
    path = os.pathsep.join(filter(None, [str(_ROOT), os.environ.get("PYTHONPATH")]))
    try:
        with _places:
            ended = subprocess.run(
                command,
                input=data,
                capture_output=True,
                timeout=seconds * _CLOCK_FACTOR,
                env=os.environ | {"PYTHONPATH": path},
                # Ctrl-C in the server's terminal must not make a sound file look unreadable.
                start_new_session=True,
            )
    except subprocess.TimeoutExpired:
        return json.dumps([None, TOO_HEAVY])
    if ended.returncode:
        logger.warning("The reader of a file ended with %s: %r", ended.returncode, ended.stderr[-500:])
        return json.dumps([None, TOO_HEAVY])
    return ended.stdout.decode()
