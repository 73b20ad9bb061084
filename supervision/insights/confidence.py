"""Whether the supervisor's confidence matched what came of its guesses, on the requests of a period."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

from django.db.models import Avg, Count, Q, QuerySet

from foundation.statistics import Rate
from supervision.insights.measures import SMALLEST_TREND
from supervision.insights.periods import Period
from supervision.models import Guess

# In percent, by their lower ends.
BANDS = dict(pairwise((0, 50, 70, 85, 95, 100)))


@dataclass(frozen=True)
class Band:
    lowest: int
    highest: int
    stated: float
    right: Rate

    @property
    def finding(self) -> str:
        if self.right.out_of < SMALLEST_TREND:
            return "too few to tell"
        if self.stated > self.right.high:
            return "too sure"
        return "too modest" if self.stated < self.right.low else "consistent"


def bands_by_model(period: Period) -> dict[str, list[Band]]:
    bands = defaultdict(list)
    for lowest, highest in BANDS.items():
        totals = (
            guesses_in(period, lowest)
            .values_list("made_with")
            .annotate(
                count=Count("id"), right=Count("id", filter=Q(was_right=True)), stated=Avg("confidence")
            )
        )
        for name, count, right, stated in totals:
            bands[name].append(Band(lowest, highest, stated, Rate(right, count)))
    return dict(sorted(bands.items()))


def guesses_in(period: Period, lowest: int) -> QuerySet[Guess]:
    """Those in one band whose outcome is known."""
    return Guess.objects.filter(
        period.holds("decision__request__created_at"),
        was_right__isnull=False,
        confidence__gte=lowest / 100,
        confidence__lt=BANDS[lowest] / 100,
    )
