"""The kinds of figure, when one has really changed, and each worker's figures for a period."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from math import sqrt

from foundation.statistics import Rate, Z
from supervision.insights.queries import WORK, Period, without_repeats
from workspaces.rollups.queries import spend_of

# Times are skewed, so with fewer an interval around their mean would promise too much.
SMALLEST_MEAN = 10
SMALLEST_TREND = 5


@dataclass(frozen=True)
class Tally:
    """A number of tasks. Its interval is that of a Poisson count, by the score method."""

    count: int

    @property
    def low(self) -> float:
        return self.count + Z * Z / 2 - Z * sqrt(self.count + Z * Z / 4)

    @property
    def high(self) -> float:
        return self.count + Z * Z / 2 + Z * sqrt(self.count + Z * Z / 4)


@dataclass(frozen=True)
class Mean:
    """Seconds for each of `count` tasks."""

    count: int = 0
    total: float = 0
    squares: float = 0

    @property
    def seconds(self) -> float:
        return self.total / self.count if self.count else 0.0

    @property
    def low(self) -> float:
        return max(self.seconds - self._margin, 0)

    @property
    def high(self) -> float:
        return self.seconds + self._margin

    @property
    def _margin(self) -> float:
        freedom = max(self.count - 1, 1)
        variance = max(self.squares - self.total * self.seconds, 0) / freedom
        # Student's t, by the first term of its expansion around the normal.
        return (Z + (Z**3 + Z) / (4 * freedom)) * sqrt(variance / max(self.count, 1))


@dataclass(frozen=True)
class Cost:
    """Dollars spent for `count` approved tasks."""

    count: int
    dollars: Decimal
    unpriced_calls: int
    # Those whose outside agent did not report what it spent on its own model.
    outside_tasks: int

    @property
    def is_complete(self) -> bool:
        return not (self.unpriced_calls or self.outside_tasks)

    @property
    def each(self) -> Decimal | None:
        """The cost of one task, or a lower bound unless `is_complete`. None if that is unknown."""
        return self.dollars / self.count if self.count and (self.dollars or self.is_complete) else None


Measure = Rate | Tally | Mean | Cost


def value_of(measure: Measure) -> float | None:
    match measure:
        case Rate():
            return measure.share if measure.out_of else None
        case Tally():
            return measure.count
        case Mean():
            return measure.seconds if measure.count else None
        case Cost():
            return None if measure.each is None else float(measure.each)


def size_of(measure: Measure) -> int:
    return measure.out_of if isinstance(measure, Rate) else measure.count


def interval_of(measure: Measure) -> tuple[float, float] | None:
    """Return the 95% interval, if the figure has one."""
    if isinstance(measure, Cost) or value_of(measure) is None:
        return None
    if isinstance(measure, Mean) and measure.count < SMALLEST_MEAN:
        return None
    return max(measure.low, 0), measure.high


def real_change(now: Measure, before: Measure) -> int:
    """Return 1 for a rise and -1 for a fall, if the two intervals do not overlap. Otherwise 0."""
    ours, theirs = interval_of(now), interval_of(before)
    # With nothing before, a new worker would be really up in everything.
    if ours is None or theirs is None or not size_of(before):
        return 0
    if isinstance(now, Rate) and min(size_of(now), size_of(before)) < SMALLEST_TREND:
        return 0
    return (ours[0] > theirs[1]) - (ours[1] < theirs[0])


@dataclass(frozen=True)
class Compared:
    now: Measure
    before: Measure
    better: int = 0

    @cached_property
    def change(self) -> str:
        """Say "up" or "down" if the change is real."""
        return {1: "up", -1: "down", 0: ""}[real_change(self.now, self.before)]

    @property
    def judgement(self) -> str:
        return {1: "better", -1: "worse", 0: ""}[real_change(self.now, self.before) * self.better]


@dataclass(frozen=True)
class Figures:
    """A worker's totals for a period. `sums` has the size of each set in `queries`, and its other totals."""

    sums: Counter[str] = field(default_factory=Counter)
    dollars: Decimal = Decimal(0)

    @property
    def is_empty(self) -> bool:
        return not any(self.sums.values())

    @property
    def cost(self) -> Cost:
        sums = self.sums
        return Cost(sums["approved"], self.dollars, sums["unpriced_calls"], sums["approved_outside"])

    def rate(self, name: str, out_of: str) -> Rate:
        # Work goes on between the queries that count the two.
        return Rate(self.sums[name], max(self.sums[name], self.sums[out_of]))

    def mean(self, part: str) -> Mean:
        return Mean(self.sums["finished"], self.sums[part], self.sums[f"{part}_squares"])


def pooled(figures: Collection[Figures]) -> Figures:
    sums: Counter[str] = Counter()
    for each in figures:
        sums.update(each.sums)
    return Figures(sums, sum((each.dollars for each in figures), Decimal(0)))


def figures_by_workspace(workspace_ids: Collection[str], period: Period) -> dict[str, Figures]:
    """Add up each workspace's figures, in the same number of queries for any number of them."""
    totals = WORK.total(period.start, period.end, workspace_ids)
    sums = {each: without_repeats(totals[each], period) for each in workspace_ids}
    spends = spend_of(workspace_ids, period.start, period.end)
    for workspace_id, spend in spends.items():
        sums[workspace_id].update(calls=spend.calls, unpriced_calls=spend.unpriced_calls)
    return {
        each: Figures(sums[each], spends[each].cost if each in spends else Decimal(0))
        for each in workspace_ids
    }
