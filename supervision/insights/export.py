"""The comparison as a CSV file that is safe to open in a spreadsheet."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator

from foundation.statistics import Rate
from supervision.insights.columns import COLUMNS
from supervision.insights.comparison import Row
from supervision.insights.figures import Figures
from supervision.insights.measures import Cost, Mean, Measure, interval_of, value_of
from supervision.insights.periods import Period

Cell = str | float | None
_UNITS: dict[type, str] = {Rate: "_rate", Mean: "_seconds", Cost: "_usd"}
# A spreadsheet that splits at semicolons or tabs would start a cell there, whatever the quotes.
_AFTER_SEPARATOR = re.compile(r"([;\t\r\n])(?=[\s\"]*[=+@-])")


def as_csv(rows: list[Row], period: Period) -> bytes:
    """With a byte order mark, without which Excel misreads UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(name for name, _ in _cells(Row(None, Figures(), Figures()), period))
    writer.writerows([_safe(value) for _, value in _cells(row, period)] for row in rows)
    return text.getvalue().encode("utf-8-sig")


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


def _safe(value: Cell) -> Cell:
    """An apostrophe keeps a text from being run as a formula."""
    if not isinstance(value, str):
        return None if value is None else round(value, 6)
    visible = "".join(letter for letter in unicodedata.normalize("NFKC", value) if letter.isprintable())
    is_risky = visible.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r", "\n"))
    text = f"'{value}" if is_risky else value
    return _AFTER_SEPARATOR.sub(r"\1'", text)
