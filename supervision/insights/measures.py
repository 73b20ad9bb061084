"""The kinds of figure, and when one has really changed."""

from dataclasses import dataclass
from decimal import Decimal
from math import sqrt

from foundation.statistics import Rate, Z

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
        """A lower bound unless `is_complete`. None if nothing is approved, or nothing is known."""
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
    """At 95%."""
    if isinstance(measure, Cost) or value_of(measure) is None:
        return None
    if isinstance(measure, Mean) and measure.count < SMALLEST_MEAN:
        return None
    return max(measure.low, 0), measure.high


def real_change(now: Measure, before: Measure) -> int:
    """1 for a rise and -1 for a fall, if the two intervals do not overlap. Otherwise 0."""
    ours, theirs = interval_of(now), interval_of(before)
    # With nothing before, a new worker would be really up in everything.
    if ours is None or theirs is None or not size_of(before):
        return 0
    if isinstance(now, Rate) and min(size_of(now), size_of(before)) < SMALLEST_TREND:
        return 0
    return (ours[0] > theirs[1]) - (ours[1] < theirs[0])
