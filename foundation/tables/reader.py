"""Tells a file's format by its content, since its name is often wrong."""

import re
from collections.abc import Sequence

from foundation.errors import Refused
from foundation.tables import limits
from foundation.tables.columns import Columns
from foundation.tables.delimited import read_delimited
from foundation.tables.json_lines import is_json, read_json_lines
from foundation.tables.rows import Table
from foundation.tables.workbook import read_workbook

_FENCE = re.compile(r"\s*+```\w*+(?=\n)")
_MARKUP = re.compile(r"\s*+<(?:\?xml|!doctype|html|table|meta|head|body|style)\b", re.IGNORECASE)


def read_table(
    data: bytes,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    one_of: Sequence[str] = (),
    encoding: str = "",
    header_line: int = 0,
) -> Table:
    """Every row has a value in each required column. Refuses the whole file if any row is bad.
    A header must name at least one of `one_of`, which are among the optional columns.
    It is found, unless `header_line` says where it is."""
    # The readers of documents import this package.
    from foundation.documents.kinds import WORKBOOKS, kind_of
    from foundation.documents.reading import read_grids, table_text

    if len(data) > limits.FILE_BYTES:
        raise Refused(f"The file is larger than {limits.FILE_BYTES // 10**6} MB. Split it.")
    columns = Columns(required, optional, one_of, header_line)
    if (kind := kind_of("", data)) in WORKBOOKS:
        return read_workbook(read_grids(kind, data), columns)
    text, notes = table_text("", data, encoding.strip())
    text = without_fence(text)
    if not text.strip():
        raise Refused("The file is empty.")
    check_text(text)
    table = read_json_lines(text, columns) if is_json(text) else read_delimited(text, columns)
    table.notes += notes
    return table


def without_fence(text: str) -> str:
    """For text copied from a chat. The first line stays, empty, so that the others keep their numbers."""
    if fence := _FENCE.match(text):
        return "\n" * fence[0].count("\n") + text[fence.end() :].rstrip().removesuffix("```")
    return text


def check_text(text: str) -> None:
    """Refuse a page that some programs export as a spreadsheet, and a line too long to parse."""
    if _MARKUP.match(text):
        raise Refused(
            "It is a web page or XML, whatever its name. Open it in a spreadsheet, and save it as XLSX."
        )
    if long := re.search(f"(?m)^.{{{limits.LINE_CHARACTERS + 1}}}", text):
        line = text.count("\n", 0, long.start()) + 1
        raise Refused(f"Line {line}: It has more than {limits.LINE_CHARACTERS:,} characters.")
