"""Reads tables in CSV and JSON Lines, and tells them apart by content, since a file's name is often wrong.

An import names the columns that it wants, and gets a `Table` of texts. A worker's code names none, and gets a
`Sheet` of values.
"""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from foundation.errors import Refused
from foundation.files import limits
from foundation.files.tables.columns import Columns, Fault, Header, Table, fill, filled, listed
from foundation.files.tables.numbers import Cell, read_numbers
from foundation.files.tables.sheets import Sheet, SizeLimit, sheet_of
from foundation.llm.json_text import parse_json
from foundation.text import storable

T = TypeVar("T")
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
_JSON = re.compile(r"""(?:\s*+(?:#|//).*+)*+\s*+(?:\[\s*+)?\{\s*+["'}]""")
_ONE_DOCUMENT = re.compile(r"\s*+(?:\[|\{[ \t]*+\n)")
# The module has this one setting for the process, and its default is shorter than a brief.
csv.field_size_limit(limits.FILE_BYTES)


def table_in(text: str, columns: Columns) -> Table:
    if not (text := _checked(text)).strip():
        raise Refused("The file is empty.")
    return _json_table(text, columns) if _JSON.match(text) else _csv_table(text, columns)


def sheet_in(text: str) -> Sheet | None:
    if not _JSON.match(text := _checked(text)):
        separator = likely_separator(text)
        return sheet_of("", _without_faults(_csv_rows(text, separator), "Line"), SizeLimit(), separator)
    if not text.lstrip().startswith("["):
        return _json_sheet(_without_faults(_json_rows(text), "Line"))
    if isinstance(items := _parsed(text), Fault):
        raise Refused(items.message)
    return _json_sheet(_without_faults(enumerate(map(_object, items), 1), "Item"))


def likely_separator(text: str) -> str:
    """Find the separator that cuts most rows into the same number of cells, if that is most of them."""

    def merit(separator: str) -> tuple[float, int]:
        rows = (cells for _, cells in _lenient_rows(text, separator) if any(cells))
        widths = [len(cells) for cells in islice(rows, 2 * limits.ROWS_ABOVE_HEADER)]
        cut = Counter(width for width in widths if width > 1)
        if not cut or (widths[0] == 1 and 3 * cut.total() < len(widths)):
            return 0, 0
        return max((count / len(widths), width) for width, count in cut.items())

    merits = {separator: merit(separator) for separator in SEPARATORS}
    # Commas are also found in numbers and in text, so on a tie the others win.
    best = max(merits, key=lambda each: (merits[each][0], each != ",", merits[each][1]))
    return best if merits[best][0] else _NO_SEPARATOR


def _checked(text: str) -> str:
    """Take off a chat's code fence. Refuse a page exported as a spreadsheet, and a line too long to parse."""
    if fence := _FENCE.match(text):
        # The first line stays, empty, so that the others keep their numbers.
        text = "\n" * fence[0].count("\n") + text[fence.end() :].rstrip().removesuffix("```")
    if _MARKUP.match(text):
        raise Refused(
            "It is a web page or XML, whatever its name. Open it in a spreadsheet, and save it as XLSX."
        )
    if long := re.search(f"(?m)^.{{{limits.LINE_CHARACTERS + 1}}}", text):
        line = text.count("\n", 0, long.start()) + 1
        raise Refused(f"Line {line}: It has more than {limits.LINE_CHARACTERS:,} characters.")
    return text


def _without_faults(rows: Iterable[tuple[int, T | Fault]], unit: str) -> Iterator[T]:
    for number, row in rows:
        if isinstance(row, Fault):
            raise Refused(f"{unit} {number}: {row.message}")
        yield row


def _csv_rows(
    text: str, separator: str, first: int = 1, *, strict: bool = True
) -> Iterator[tuple[int, list[str] | Fault]]:
    """Give each row with the line on which it starts. After a bad quote, that can no longer be told."""
    lines, line = islice(io.StringIO(text), first - 1, None), first
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error:
        yield line, Fault(BAD_QUOTE)


def _lenient_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Give the first rows whatever their quotes, since a title follows no rules."""
    rows = _csv_rows(text[:_HEAD_CHARACTERS], separator, strict=False)
    return ((line, cells) for line, cells in rows if isinstance(cells, list))


def _csv_table(text: str, columns: Columns) -> Table:
    """Read it with whichever separator its header uses."""
    likely = likely_separator(text)
    tops = {
        each: list(islice(_lenient_rows(text, each), limits.ROWS_ABOVE_HEADER))
        for each in {*SEPARATORS, likely}
    }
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
    rows = _csv_rows(text, separator if len(header.cells) > 1 else _NO_SEPARATOR, header.line)
    records = ((line, _csv_values(cells, separator, header, columns)) for line, cells in rows)
    return fill(columns.table_below(header, tops[separator], "Line"), records, columns.required)


def _csv_values(
    cells: list[str] | Fault, separator: str, header: Header, columns: Columns
) -> dict[str, str] | Fault | None:
    if isinstance(cells, Fault):
        return cells
    if len(cells) > len(header.cells) and filled(cells[header.width :]):
        return Fault(
            f"It has {len(cells):,} cells, and the header has {len(header.cells)}. "
            f"Put quotes around a cell that holds a {SEPARATORS[separator]}."
        )
    return columns.values_in(cells, header)


def _json_rows(text: str) -> Iterator[tuple[int, dict[str, Any] | Fault]]:
    """Give each line's object, which is empty for a blank line or a comment."""
    # Not splitlines(), which also cuts at separators that a JSON string may hold.
    for number, line in enumerate(io.StringIO(text), 1):
        content = line.lstrip("\ufeff").strip()
        yield number, _object(_parsed(content)) if content and not content.startswith(("#", "//")) else {}


def _parsed(text: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        return Fault(f"It is not valid JSON: {str(error).replace(' at line 1, ', ' at ')}.")


def _object(value: object) -> dict[str, Any] | Fault:
    return value if isinstance(value, dict | Fault) else Fault("It is not a JSON object.")


def _json_table(text: str, columns: Columns) -> Table:
    if _ONE_DOCUMENT.match(text):
        raise Refused(
            "This is a JSON list or indented JSON, not JSON Lines. Put each object on a line of its own, "
            "with no brackets or commas between them."
        )
    keys: dict[str, None] = {}
    records = ((line, _json_values(row, columns, keys)) for line, row in _json_rows(text))
    table = fill(Table(), records, columns.required)
    table.columns = list(keys)
    table.notes += columns.notes_on(table.columns)
    return table


def _json_values(
    row: dict[str, Any] | Fault, columns: Columns, keys: dict[str, None]
) -> dict[str, str] | Fault | None:
    if isinstance(row, Fault):
        return row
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


def _json_sheet(objects: Iterable[dict[str, Any]]) -> Sheet | None:
    columns: dict[str, None] = {}
    rows: list[list[Cell]] = []
    limit = SizeLimit()
    for each in filter(None, objects):
        columns |= dict.fromkeys(each)
        if len(columns) > limits.COLUMNS:
            raise Refused(f"It has more than {limits.COLUMNS:,} keys.")
        limit.spend(len(columns))
        rows.append([_cell(each.get(name)) for name in columns])
    for row in rows:
        limit.spend(len(columns) - len(row))
        row += [None] * (len(columns) - len(row))
    names = list(map(storable, columns))
    return Sheet("", names, *read_numbers(names, rows, "")) if rows else None


def _text(value: Any) -> str:
    if value is None:
        return ""
    return value.replace("\0", "") if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _cell(value: Any) -> Cell:
    return storable(_text(value)) if isinstance(value, str | list | dict) else value
