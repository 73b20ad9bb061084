"""The comparison as a CSV file that is safe to open in a spreadsheet."""

from collections.abc import Iterator

from foundation.spreadsheets import BYTE_ORDER_MARK, Cell, csv_lines
from foundation.statistics import Rate
from supervision.insights.columns import COLUMNS
from supervision.insights.comparison import Row
from supervision.insights.figures import Figures
from supervision.insights.measures import Cost, Mean, Measure, interval_of, value_of
from supervision.insights.periods import Period

_UNITS: dict[type, str] = {Rate: "_rate", Mean: "_seconds", Cost: "_usd"}


def as_csv(rows: list[Row], period: Period) -> bytes:
    names = [name for name, _ in _cells(Row(None, Figures(), Figures()), period)]
    return BYTE_ORDER_MARK + csv_lines(
        [names, *([value for _, value in _cells(row, period)] for row in rows)]
    )


def _cells(row: Row, period: Period) -> Iterator[tuple[str, Cell]]:
    workspace = row.workspace
    yield "worker", workspace.name if workspace else ""
    yield "workspace_id", workspace.id if workspace else ""
    yield "archived", "yes" if workspace and workspace.archived_at else "no"
    yield "from", period.start.isoformat(timespec="seconds")
    yield "until", period.end.isoformat(timespec="seconds")
    yield "questions", row.now.question_count
    yield "questions_before", row.before.question_count
    for key, column in COLUMNS.items():
        compared = row.compared(column)
        yield from _measure_cells(key, compared.now)
        yield from ((f"{name}_before", value) for name, value in _measure_cells(key, compared.before))
        if not isinstance(compared.now, Cost):
            yield f"{key}_change", compared.change


def _measure_cells(key: str, measure: Measure) -> Iterator[tuple[str, Cell]]:
    yield key + _UNITS.get(type(measure), ""), value_of(measure)
    if isinstance(measure, Rate | Mean | Cost):
        yield f"{key}_tasks", measure.count
    if isinstance(measure, Rate):
        yield f"{key}_out_of", measure.out_of
    if isinstance(measure, Rate | Mean):
        yield from zip((f"{key}_low", f"{key}_high"), interval_of(measure) or (None, None), strict=True)
    if isinstance(measure, Cost):
        yield f"{key}_is_complete", "yes" if measure.is_complete else "no"
