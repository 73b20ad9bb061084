"""The stretch of time that figures are counted over."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from django.db.models import Q

from foundation.errors import Refused
from workspaces.ledgers import has_subtotals

PRESETS = {"1d": "24 hours", "7d": "7 days", "30d": "30 days", "90d": "90 days", "365d": "A year"}
DEFAULT_PRESET = "30d"
MOST_DAYS = 366
EARLIEST = date(2000, 1, 1)


@dataclass(frozen=True)
class Period:
    """From `start`, up to but not including `end`."""

    start: datetime
    end: datetime

    @property
    def before(self) -> "Period":
        """Just as long, and ending where this one starts."""
        return Period(self.start - (self.end - self.start), self.start)

    def holds(self, field: str = "created_at") -> Q:
        return Q(**{f"{field}__gte": self.start, f"{field}__lt": self.end})


def period_of(preset: str, first: date | None, last: date | None, *, now: datetime) -> Period:
    """Days, which are UTC's and include both ends, override the preset. No period reaches into the
    future, or it would look quieter than the one before. In a large installation a preset of several days
    ends at the last midnight, since a part of a day has to be counted row by row."""
    if first is None and last is None:
        if preset not in PRESETS:
            raise Refused(f"The period must be one of {', '.join(PRESETS)}.")
        days = int(preset.removesuffix("d"))
        end = _midnight(now.date()) if days > 1 and has_subtotals() else now
        return Period(end - timedelta(days=days), end)
    if first is None:
        raise Refused("Give the first day as well.")
    if not EARLIEST <= first <= now.date():
        raise Refused(f"The first day must be between {EARLIEST} and today.")
    last = min(last or date.max, now.date())
    if last < first:
        raise Refused("The last day cannot be before the first.")
    if (last - first).days >= MOST_DAYS:
        raise Refused(f"A period can have {MOST_DAYS} days at most.")
    return Period(_midnight(first), min(_midnight(last + timedelta(days=1)), now))


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)
