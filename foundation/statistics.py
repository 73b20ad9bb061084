"""Rates, with what their sample sizes allow one to say."""

from dataclasses import dataclass
from math import comb, hypot, sqrt

# Standard errors on each side of a 95% interval.
Z = 1.96


@dataclass(frozen=True)
class Rate:
    """A count out of a total. `low` and `high` are Wilson's 95% interval; out of nothing, 0 to 1."""

    count: int
    out_of: int

    def __add__(self, other: "Rate") -> "Rate":
        return Rate(self.count + other.count, self.out_of + other.out_of)

    @property
    def share(self) -> float:
        return self.count / self.out_of if self.out_of else 0.0

    @property
    def percent(self) -> int:
        return round(100 * self.count / self.out_of) if self.out_of else 0

    @property
    def low(self) -> float:
        return self._bound(-Z) if self.count else 0.0

    @property
    def high(self) -> float:
        return self._bound(Z) if self.count < self.out_of else 1.0

    def is_clearly_above(self, other: "Rate") -> bool:
        """Whether Newcombe's 95% interval for the difference is above 0."""
        return self.share - other.share > hypot(self.share - self.low, other.high - other.share)

    def _bound(self, z: float) -> float:
        spread = z * sqrt(self.count * (1 - self.share) + z * z / 4)
        return (self.count + z * z / 2 + spread) / (self.out_of + z * z)


def chance_of_more(ours: Rate, others: Rate) -> float:
    """Compute the chance of a count as high as ours at the same true rate: Fisher's one-sided exact test."""
    total = ours + others
    as_high = range(ours.count, min(ours.out_of, total.count) + 1)
    ways = sum(comb(ours.out_of, count) * comb(others.out_of, total.count - count) for count in as_high)
    return ways / comb(total.out_of, total.count)
