"""Whether the supervisor's confidence matched what came of its guesses, on the requests of a period."""

from django.db.models import QuerySet

from supervision.insights.measures import SMALLEST_TREND
from supervision.insights.periods import Period
from supervision.models import Guess
from supervision.routing.records import BANDS, Checked, checked_by_model


class Band(Checked):
    @property
    def finding(self) -> str:
        if self.right.out_of < SMALLEST_TREND:
            return "too few to tell"
        if self.stated > self.right.high:
            return "too sure"
        return "too modest" if self.stated < self.right.low else "consistent"


def bands_by_model(period: Period) -> dict[str, list[Band]]:
    checked = checked_by_model(period.start, period.end)
    return {name: [Band(**vars(each)) for each in bands] for name, bands in checked.items()}


def guesses_in(period: Period, lowest: int) -> QuerySet[Guess]:
    """Those in one band whose outcome is known."""
    return Guess.objects.filter(
        period.holds("decision__request__created_at"),
        # True of them all, and spares reading the older decisions.
        decision__created_at__gte=period.start,
        was_right__isnull=False,
        confidence__gte=lowest / 100,
        confidence__lt=BANDS[lowest] / 100,
    )
