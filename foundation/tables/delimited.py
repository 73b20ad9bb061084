"""CSV, with whichever separator its header uses."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from foundation.tables import limits
from foundation.tables.columns import Columns, Header
from foundation.tables.rows import Fault, Record, Table, fill

SEPARATORS = {",": "comma", ";": "semicolon", "\t": "tab", "|": "vertical bar"}
# In a file of one column, commas are part of the text. Decoding has taken this character out.
_NO_SEPARATOR = "\0"
_HEAD_CHARACTERS = 1_000_000
BAD_QUOTE = (
    "A cell opens with a quotation mark that is not closed at the cell's end. "
    'Put the whole cell in quotes, and write each " inside it as "".'
)

# The module has this one setting for the process, and its default is shorter than a brief.
csv.field_size_limit(limits.FILE_BYTES)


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
    records = _records(text, separator if len(header.cells) > 1 else _NO_SEPARATOR, header, columns)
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


def _records(text: str, separator: str, header: Header, columns: Columns) -> Iterator[Record]:
    lines = islice(io.StringIO(text), header.line - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = header.line
    try:
        for cells in reader:
            yield line, _values(cells, separator, header, columns)
            line = header.line + reader.line_num
    except csv.Error:
        # Where the next row starts can no longer be told.
        yield line, Fault(BAD_QUOTE)


def _values(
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
