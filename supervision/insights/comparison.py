"""The table of workers: its columns, its rows beside the period before, and its CSV file."""

from collections.abc import Iterator
from dataclasses import dataclass

from foundation.files.export import BYTE_ORDER_MARK, Cell, csv_lines
from foundation.statistics import Rate
from supervision.insights.figures import (
    Compared,
    Cost,
    Figures,
    Mean,
    Measure,
    Tally,
    figures_by_workspace,
    interval_of,
    pooled,
    size_of,
    value_of,
)
from supervision.insights.queries import PARTS, SEPARATE_REVIEWERS, Period, Reviewers
from workspaces.models import Workspace, WorkspaceQuerySet

_UNITS: dict[type, str] = {Rate: "_rate", Mean: "_seconds", Cost: "_usd"}


@dataclass(frozen=True)
class Column:
    """A figure's name and definition, and the tasks behind it. Pages, the CSV file and MCP all read these."""

    key: str
    label: str
    definition: str
    # The names of sets in `queries`: what it counts and, for a rate, out of what.
    counted: str
    sample: str = ""
    # 1 if more is better, -1 if less is, and 0 if that depends.
    better: int = 0
    # Under a heading that says the rest.
    short_label: str = ""

    def measure(self, figures: Figures) -> Measure:
        if self.sample:
            return figures.rate(self.counted, self.sample)
        if self.key in PARTS:
            return figures.mean(self.key)
        return figures.cost if self is COST else Tally(figures.sums[self.counted])


@dataclass(frozen=True)
class Row:
    # None for all workers together.
    workspace: Workspace | None
    now: Figures
    before: Figures

    def compared(self, column: Column) -> Compared:
        return Compared(column.measure(self.now), column.measure(self.before), column.better)


def _time(key: str, label: str, what: str) -> Column:
    definition = f"The mean time {what}, of the tasks that were approved, rejected or passed in the period."
    return Column(key, label, definition, "finished", better=-1)


def _by_reviewers(who: Reviewers) -> list[Column]:
    first = f"Of the tasks whose first verdict {who.label.lower()} gave in the period, those"
    aside = "A verdict that blames the brief or the choice of worker is left out."
    definitions = [
        f"{first} approved unchanged. {aside}",
        f"{first} sent back or edited.",
        f"{first} rejected outright.",
        f"Of the tasks to which {who.label.lower()} gave any verdict in the period, those escalated.",
    ]
    labels = ["First-pass approval", "Revised", "Rejected", "Escalated"]
    if who == Reviewers.JUDGE:
        # Its findings are not verdicts, so they go by the names that its own page gives them.
        labels = ["Passed", "Found at fault", "Rejected", "Left undecided"]
        first = "Of the tasks that the built-in judge first checked in the period and was sure of, those"
        definitions = [
            f"{first} that met every check.",
            f"{first} that it found fault with.",
            "The built-in judge never rejects: it sends work back, or leaves it to a person.",
            "Of the tasks that the built-in judge looked at in the period, those that it left to a person "
            "because it was unsure or could not check them.",
        ]
    rates = [
        ("first_pass", "first_approved", "first", 1),
        ("revision", "first_revised", "first", -1),
        ("rejection", "first_rejected", "first", -1),
        ("escalation", "escalated", "reviewed", -1),
    ]
    return [
        Column(f"{who}_{key}", label, definition, f"{who}_{counted}", f"{who}_{sample}", better)
        for (key, counted, sample, better), label, definition in zip(rates, labels, definitions, strict=True)
    ]


def _outcome(who: Reviewers, outcome: str) -> Column:
    name, key = who.label.lower(), f"{who}_{outcome}"
    definition = f"Tasks that {name} {outcome} in the period, at any version."
    return Column(key, f"{outcome.title()} by {name}", definition, key, short_label=who.value.title())


VOLUME = Column(
    "received",
    "Tasks",
    "Tasks that the worker received in the period. One that a change to the team moved, such as a merge, "
    "counts only where it went.",
    "received",
)
RATES = {who: _by_reviewers(who) for who in Reviewers}
ASKED = Column(
    "asked",
    "Asked a question",
    "Of the tasks that the worker received in the period and has started, those with a question.",
    "asked",
    "started",
)
TIMES = [
    _time("waiting", "Waiting", "in the queue or waiting for an answer, a model or a budget"),
    _time("running", "Running", "that the worker spent, revisions included"),
    _time("in_review", "In review", "from handing in to the decision, added over all versions"),
]
COST = Column(
    "cost",
    "Cost per approved task",
    "All that the workspace spent on models in the period, without replays, divided by the tasks that were "
    "approved or passed in it. It has no interval, so no change is marked.",
    "approved",
    better=-1,
)
APPROVED = [
    *(_outcome(who, "approved") for who in SEPARATE_REVIEWERS),
    Column(
        "unreviewed",
        "Passed unreviewed",
        "Tasks that went on in the period without any verdict.",
        "unreviewed",
        short_label="Nobody",
    ),
]
REJECTED = [_outcome(who, "rejected") for who in (Reviewers.PEOPLE, Reviewers.AGENTS)]

COLUMNS = {
    column.key: column
    for group in ([VOLUME], *RATES.values(), [ASKED], TIMES, [COST], APPROVED, REJECTED)
    for column in group
}


def compare_workers(workspaces: WorkspaceQuerySet, period: Period) -> tuple[list[Row], Row]:
    """Return a row for each worker, by name, and their total. An archived worker or a temporary specialist
    has a row only if it had work in the period."""
    found = list(workspaces.only("name", "archived_at", "is_temporary"))
    ids = [workspace.id for workspace in found]
    now, before = figures_by_workspace(ids, period), figures_by_workspace(ids, period.before)
    rows = [
        Row(each, now[each.id], before[each.id])
        for each in found
        if not ((each.archived_at or each.is_temporary) and now[each.id].is_empty)
    ]
    return rows, Row(None, pooled(now.values()), pooled(before.values()))


def sorted_by(rows: list[Row], column: Column, *, is_descending: bool) -> list[Row]:
    """Sort rows by a column. Those without the figure come last either way, and of equal rates the better
    founded comes first."""

    def place(row: Row) -> tuple[bool, float, int]:
        measure = column.measure(row.now)
        value = value_of(measure)
        size = size_of(measure) if isinstance(measure, Rate) else 0
        return value is None, (value or 0) * (-1 if is_descending else 1), -size

    return sorted(rows, key=place)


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
    yield "questions", row.now.sums["questions"]
    yield "questions_before", row.before.sums["questions"]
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
