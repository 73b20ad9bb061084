"""Tells a file's format by its content, since its name is often wrong."""

import re
from collections.abc import Sequence

from foundation.errors import Refused
from foundation.tables import limits
from foundation.tables.columns import Columns
from foundation.tables.decoding import decode
from foundation.tables.delimited import read_delimited
from foundation.tables.json_lines import is_json, read_json_lines
from foundation.tables.rows import Table

_ZIP = b"PK\x03\x04"
_FENCE = re.compile(r"\s*+```\w*+(?=\n)")
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "This is an old XLS file, or has a password. Save it as XLSX or CSV, without one.",
    b"\x1f\x8b": "This file is compressed. Unpack it first.",
    b"%PDF-": "This is a PDF, not a CSV, XLSX or JSON Lines file.",
}


def read_table(
    data: bytes,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    one_of: Sequence[str] = (),
    encoding: str = "",
) -> Table:
    """Every row has a value in each required column. Refuses the whole file if any row is bad.
    A header must name at least one of `one_of`, which are among the optional columns."""
    if len(data) > limits.FILE_BYTES:
        raise Refused(f"The file is larger than {limits.FILE_BYTES // 10**6} MB. Split it.")
    columns = Columns(required, optional, one_of)
    if data.startswith(_ZIP):
        # Imported late, or every process would pay for openpyxl when it starts.
        from foundation.tables.workbook import read_workbook

        return read_workbook(data, columns)
    for start, refusal in _OTHER_FORMATS.items():
        if data.startswith(start):
            raise Refused(refusal)
    text, notes = decode(data, encoding.strip())
    text = without_fence(text)
    if not text.strip():
        raise Refused("The file is empty.")
    check_lines(text)
    table = read_json_lines(text, columns) if is_json(text) else read_delimited(text, columns)
    table.notes += notes
    return table


def without_fence(text: str) -> str:
    """For text copied from a chat. The first line stays, empty, so that the others keep their numbers."""
    if fence := _FENCE.match(text):
        return "\n" * fence[0].count("\n") + text[fence.end() :].rstrip().removesuffix("```")
    return text


def check_lines(text: str) -> None:
    """A line is parsed whole, which can take many times its size in memory."""
    if long := re.search(f"(?m)^.{{{limits.LINE_CHARACTERS + 1}}}", text):
        line = text.count("\n", 0, long.start()) + 1
        raise Refused(f"Line {line}: It has more than {limits.LINE_CHARACTERS:,} characters.")
