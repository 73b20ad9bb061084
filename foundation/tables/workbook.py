"""A workbook: the one visible sheet that has the header."""

from collections.abc import Iterator

from foundation.errors import Refused
from foundation.tables import limits
from foundation.tables.columns import Columns, Header, Top, listed
from foundation.tables.headers import filled
from foundation.tables.rows import Fault, Grid, Record, Table, fill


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
    return fill(table, _records(grid, header, columns), columns.required)


def _top(grid: Grid) -> Top:
    rows = dict(grid.rows[: limits.ROWS_ABOVE_HEADER])
    return [(line, rows.get(line, [])) for line in range(1, limits.ROWS_ABOVE_HEADER + 1)]


def _records(grid: Grid, header: Header, columns: Columns) -> Iterator[Record]:
    names = {index: name for name, index in header.positions.items()}
    faults = {line: Fault(f"Its “{names[at]}” {fault}") for line, at, fault in grid.faults if at in names}
    for line, cells in grid.rows:
        if line <= header.line or not filled(cells[: header.width]):
            continue
        values = dict.fromkeys(columns.names, "") | {
            name: cells[at] for at, name in names.items() if at < len(cells)
        }
        yield line, faults.get(line) or (None if header.is_repeated_by(values) else values)
