"""CSV, with whichever separator its header uses."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from foundation.tables import limits
from foundation.tables.columns import Columns, Header, likely_header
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
    tops = {separator: _top_rows(head, separator) for separator in SEPARATORS}
    headers = {each: header for each, rows in tops.items() if (header := columns.header_among(rows))}
    if not headers:
        firsts = [next((cells for _, cells in rows if any(cells)), []) for rows in tops.values()]
        raise columns.no_header(max(firsts, key=len), _likely_header(tops.values()))
    separator = max(headers, key=lambda each: headers[each].rank)
    header = headers[separator]
    table = Table(notes=columns.notes_on(header.cells), columns=list(header.cells))
    columns.check(header, table.unit)
    records = _records(text, separator if len(header.cells) > 1 else _NO_SEPARATOR, header, columns)
    return fill(table, records, columns.required)


def _likely_header(tops: Iterable[list[tuple[int, list[str]]]]) -> Sequence[str]:
    """By the separator that gives most rows as many cells as the header. A file of one column has none."""
    candidates = []
    for top in tops:
        rows = [cells for _, cells in top if any(cells)]
        header = likely_header(rows)
        fitting = sum(len(row) == len(header) for row in rows)
        candidates.append(((len(header) > 1 and 2 * fitting > len(rows), fitting, len(header)), header))
    return max(candidates, key=lambda candidate: candidate[0])[1]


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
