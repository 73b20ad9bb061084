"""Reads named columns from a workbook, a CSV or a JSON Lines file."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from foundation.errors import Refused
from foundation.files import limits
from foundation.files.tables.columns import (
    Columns,
    Fault,
    Grid,
    Header,
    Record,
    Table,
    Top,
    fill,
    filled,
    listed,
)
from foundation.llm.json_text import parse_json

_FENCE = re.compile(r"\s*+```\w*+(?=\n)")
_MARKUP = re.compile(r"\s*+<(?:\?xml|!doctype|html|table|meta|head|body|style)\b", re.IGNORECASE)
SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "vertical bar"}
# In a file of one column, commas are part of the text. Decoding has taken this character out.
_NO_SEPARATOR = "\0"
_HEAD_CHARACTERS = 1_000_000
BAD_QUOTE = (
    "A cell opens with a quotation mark that is not closed at the cell's end. "
    'Put the whole cell in quotes, and write each " inside it as "".'
)
# Not a bracket alone: a CSV file's title may be “[Draft]”.
_START = re.compile(r"""(?:\s*+(?:#|//).*+)*+\s*+(?:\[\s*+)?\{\s*+["'}]""")
_ONE_DOCUMENT = re.compile(r"\s*+(?:\[|\{[ \t]*+\n)")


# Tells a file's format by its content, since its name is often wrong.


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
    from foundation.files.kinds import WORKBOOKS, kind_of
    from foundation.files.reader import read_grids, table_text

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


# The module has this one setting for the process, and its default is shorter than a brief.
csv.field_size_limit(limits.FILE_BYTES)


# CSV, with whichever separator its header uses.


def read_delimited(text: str, columns: Columns) -> Table:
    head = text[:_HEAD_CHARACTERS]
    likely = likely_separator(head)
    tops = {separator: _top_rows(head, separator) for separator in {*SEPARATORS, likely}}
    # Cut at a wrong separator, a line within a quoted cell could pass for a header.
    starts = {line for line, _ in tops[likely]}
    headers = {
        each: header
        for each in SEPARATORS
        if (header := columns.header_among(tops[each])) and (header.line in starts or header.width > 1)
    }
    if not headers:
        raise columns.no_header(tops[likely], "Line")
    separator = max(headers, key=lambda each: headers[each].rank)
    header = headers[separator]
    table = columns.table_below(header, tops[separator], "Line")
    records = _csv_records(text, separator if len(header.cells) > 1 else _NO_SEPARATOR, header, columns)
    return fill(table, records, columns.required)


def likely_separator(text: str) -> str:
    """The one that cuts most rows into the same number of cells, if that is most of them."""

    def merit(separator: str) -> tuple[float, int]:
        reader = csv.reader(io.StringIO(text[:_HEAD_CHARACTERS]), delimiter=separator, skipinitialspace=True)
        widths = [len(row) for row in islice(filter(any, reader), 2 * limits.ROWS_ABOVE_HEADER)]
        cut = Counter(width for width in widths if width > 1)
        if not cut or (widths[0] == 1 and 3 * cut.total() < len(widths)):
            return 0, 0
        return max((count / len(widths), width) for width, count in cut.items())

    merits = {separator: merit(separator) for separator in SEPARATORS}
    # Commas are also found in numbers and in text, so on a tie the others win.
    best = max(merits, key=lambda each: (merits[each][0], each != ",", merits[each][1]))
    return best if merits[best][0] else _NO_SEPARATOR


def _top_rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    """Lenient about quotes, since a title follows no rules."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
    for cells in islice(reader, limits.ROWS_ABOVE_HEADER):
        rows.append((line, cells))
        line = reader.line_num + 1
    return rows


def _csv_records(text: str, separator: str, header: Header, columns: Columns) -> Iterator[Record]:
    lines = islice(io.StringIO(text), header.line - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = header.line
    try:
        for cells in reader:
            yield line, _csv_values(cells, separator, header, columns)
            line = header.line + reader.line_num
    except csv.Error:
        # Where the next row starts can no longer be told.
        yield line, Fault(BAD_QUOTE)


def _csv_values(
    cells: list[str], separator: str, header: Header, columns: Columns
) -> dict[str, str] | Fault | None:
    if not any(map(str.strip, cells)):
        return None
    if len(cells) > len(header.cells) and any(map(str.strip, cells[header.width :])):
        return Fault(
            f"It has {len(cells):,} cells, and the header has {len(header.cells)}. "
            f"Put quotes around a cell that holds a {SEPARATORS[separator]}."
        )
    values = dict.fromkeys(columns.names, "")
    values |= {name: cells[index] for name, index in header.positions.items() if index < len(cells)}
    return None if header.is_repeated_by(values) else values


# JSON Lines: one object a line, whose keys are the columns.


def is_json(text: str) -> bool:
    return bool(_START.match(text))


def read_json_lines(text: str, columns: Columns) -> Table:
    if _ONE_DOCUMENT.match(text):
        raise Refused(
            "This is a JSON list or indented JSON, not JSON Lines. Put each object on a line of its own, "
            "with no brackets or commas between them."
        )
    keys: dict[str, None] = {}
    table = fill(Table(), _json_records(text, columns, keys), columns.required)
    table.columns = list(keys)
    table.notes += columns.notes_on(table.columns)
    return table


def _json_records(text: str, columns: Columns, keys: dict[str, None]) -> Iterator[Record]:
    # Not splitlines(), which also cuts at separators that a JSON string may hold.
    for number, line in enumerate(io.StringIO(text), 1):
        content = line.lstrip("\ufeff").strip()
        yield (
            number,
            _json_values(content, columns, keys) if content and not content.startswith(("#", "//")) else None,
        )


def _json_values(line: str, columns: Columns, keys: dict[str, None]) -> dict[str, str] | Fault | None:
    try:
        row = parse_json(line)
    except ValueError as error:
        return Fault(f"It is not valid JSON: {str(error).replace(' at line 1, ', ' at ')}.")
    if not isinstance(row, dict):
        return Fault("It is not a JSON object.")
    if len(row) > limits.COLUMNS:
        return Fault(f"It has more than {limits.COLUMNS:,} keys.")
    if twice := columns.named_twice(row):
        return Fault(f"Two keys are called “{twice}”.")
    if all(value in (None, "") for value in row.values()):
        return None
    keys |= dict.fromkeys(row)
    values = {name: _text(value) for key, value in row.items() if (name := columns.named(key))}
    if missing := [name for name in columns.required if name not in values]:
        return Fault(f"It has no “{missing[0]}”, only {listed(row)}.")
    return dict.fromkeys(columns.names, "") | values


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value.replace("\0", "") if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


# A workbook: the one visible sheet that has the header.


def read_workbook(grids: list[Grid], columns: Columns) -> Table:
    found = [(grid, header) for grid in grids if (header := columns.header_among(_top(grid)))]
    if not found:
        fullest = max(map(_top, grids), key=lambda top: sum(filled(cells) for _, cells in top), default=[])
        raise columns.no_header(fullest, "Row")
    if len(found) > 1:
        raise Refused(
            f"Several sheets have the columns: {listed(grid.name for grid, _ in found)}. "
            "Hide or remove all but one."
        )
    [(grid, header)] = found
    table = columns.table_below(header, _top(grid), "Row")
    table.notes += grid.notes
    return fill(table, _sheet_records(grid, header, columns), columns.required)


def _top(grid: Grid) -> Top:
    rows = dict(grid.rows[: limits.ROWS_ABOVE_HEADER])
    return [(line, rows.get(line, [])) for line in range(1, limits.ROWS_ABOVE_HEADER + 1)]


def _sheet_records(grid: Grid, header: Header, columns: Columns) -> Iterator[Record]:
    names = {index: name for name, index in header.positions.items()}
    faults = {line: Fault(f"Its “{names[at]}” {fault}") for line, at, fault in grid.faults if at in names}
    for line, cells in grid.rows:
        if line <= header.line or not filled(cells[: header.width]):
            continue
        values = dict.fromkeys(columns.names, "") | {
            name: cells[at] for at, name in names.items() if at < len(cells)
        }
        yield line, faults.get(line) or (None if header.is_repeated_by(values) else values)
