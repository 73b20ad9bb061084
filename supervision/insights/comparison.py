"""Workers side by side, each beside its own period before."""

from dataclasses import dataclass

from foundation.statistics import Rate
from supervision.insights.columns import Column
from supervision.insights.figures import Figures, figures_by_workspace, pooled
from supervision.insights.measures import Measure, interval_of, real_change, size_of, value_of
from supervision.insights.periods import Period
from workspaces.models import Workspace, Workspaces


@dataclass(frozen=True)
class Compared:
    now: Measure
    before: Measure
    better: int = 0

    @property
    def interval(self) -> tuple[float, float] | None:
        return interval_of(self.now)

    @property
    def change(self) -> str:
        """Empty unless it is real."""
        return {1: "up", -1: "down", 0: ""}[real_change(self.now, self.before)]

    @property
    def judgement(self) -> str:
        return {1: "better", -1: "worse", 0: ""}[real_change(self.now, self.before) * self.better]


@dataclass(frozen=True)
class Row:
    # None for all workers together.
    workspace: Workspace | None
    now: Figures
    before: Figures

    def compared(self, column: Column) -> Compared:
        return Compared(column.measure(self.now), column.measure(self.before), column.better)


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]
    total: Row


def compare_workers(workspaces: Workspaces, period: Period) -> Comparison:
    """By name. An archived worker or a temporary specialist has a row only if it had work in the period."""
    found = list(workspaces.only("name", "archived_at", "is_temporary"))
    ids = [workspace.id for workspace in found]
    now, before = figures_by_workspace(ids, period), figures_by_workspace(ids, period.before)
    rows = [
        Row(each, now[each.id], before[each.id])
        for each in found
        if not ((each.archived_at or each.is_temporary) and now[each.id].is_empty)
    ]
    return Comparison(rows, Row(None, pooled(now.values()), pooled(before.values())))


def sorted_by(rows: list[Row], column: Column, *, is_descending: bool) -> list[Row]:
    """Those without the figure come last either way, and of equal rates the better founded comes first."""

    def place(row: Row) -> tuple[bool, float, int]:
        measure = column.measure(row.now)
        value = value_of(measure)
        size = size_of(measure) if isinstance(measure, Rate) else 0
        return value is None, (value or 0) * (-1 if is_descending else 1), -size

    return sorted(rows, key=place)
