"""When a schedule fires, and that in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from foundation import limits
from foundation.errors import Refused, checked_text
from foundation.text import one_line

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = "Write minute, hour, day of month, month and day of week, like 0 9 * * MON-FRI."
_YEARS = range(2000, 2200)


@dataclass(frozen=True)
class Timing:
    zone: str
    cron: str = ""
    once_at: datetime | None = None

    @property
    def words(self) -> str:
        if self.once_at:
            spelled = self.spelled(self.once_at)
            return f"Once, on {spelled}" + ("" if spelled.endswith(self.zone) else f" ({self.zone})")
        return f"{CronSim(self.cron, datetime.now(UTC)).explain()} ({self.zone})"

    def spelled(self, moment: datetime) -> str:
        local = moment.astimezone(ZoneInfo(self.zone))
        return f"{local:%a} {local.day} {local:%b %Y, %H:%M %Z}"

    def next_after(self, moment: datetime) -> datetime | None:
        return next(iter(self.upcoming(moment, 1)), None)

    def upcoming(self, moment: datetime, count: int) -> list[datetime]:
        return list(islice(self._after(moment), count))

    def _after(self, last: datetime) -> Iterator[datetime]:
        for slot in [self.once_at] if self.once_at else self._slots(last):
            if slot > last:
                yield (last := slot)

    def _slots(self, moment: datetime) -> Iterator[datetime]:
        """Yield the cron's times. An hourly one keeps its pace when clocks change; others go by the wall."""
        zone = ZoneInfo(self.zone)
        local = moment.astimezone(zone)
        if self.cron.split()[1] == "*":
            return (slot.astimezone(UTC) for slot in CronSim(self.cron, local))
        return (_moment_of(wall, zone) for wall in CronSim(self.cron, local.replace(tzinfo=None)))


def checked_timing(zone: str, cron: str = "", once_at: datetime | None = None) -> Timing:
    """Check a cron expression or one moment. A time without an offset is read in the zone."""
    zone = zone.strip() or "UTC"
    if zone.lower() not in _zones():
        raise Refused(
            f"“{one_line(zone, 60)}” is not a time zone. Write one like Europe/Berlin.", field="zone"
        )
    zone = _zones()[zone.lower()]
    if bool(cron.strip()) == bool(once_at):
        raise Refused("Give either a cron expression or one date and time.", field="cron")
    if once_at is None:
        return Timing(zone, _checked_cron(cron))
    if once_at.year not in _YEARS:
        raise Refused(f"The year must be from {_YEARS[0]} to {_YEARS[-1]}.", field="once_at")
    return Timing(
        zone, "", once_at.astimezone(UTC) if once_at.tzinfo else _moment_of(once_at, ZoneInfo(zone))
    )


def zone_names() -> list[str]:
    return sorted(_zones().values())


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime", "Factory"}}


def _checked_cron(cron: str) -> str:
    try:
        cron = " ".join(checked_text(cron, "cron expression", limits.CRON).split())
    except Refused as refusal:
        raise Refused(str(refusal), field="cron") from None
    cron = _SHORTHANDS.get(cron.lower(), cron)
    if (count := len(cron.split())) != 5:
        raise Refused(f"A cron expression has 5 fields, and this has {count}. {_FORM}", field="cron")
    try:
        slots = CronSim(cron, datetime.now(UTC))
        slots.explain()
        next(slots)
    except CronSimError as error:
        raise Refused(f"{error} in the cron expression. {_FORM}", field="cron") from None
    except StopIteration:
        raise Refused("No date ever fits this cron expression.", field="cron") from None
    # What the library raises for forms that it half accepts, such as a step over "the last Friday".
    except (AssertionError, LookupError, TypeError, ValueError):
        raise Refused(f"This cron expression cannot be read. {_FORM}", field="cron") from None
    return cron


def _moment_of(wall: datetime, zone: ZoneInfo) -> datetime:
    """Turn a wall time into UTC: the first of a time that comes twice, or the end of a skipped gap."""
    while True:
        moment = wall.replace(tzinfo=zone, fold=0).astimezone(UTC)
        if moment.astimezone(zone).replace(tzinfo=None) == wall:
            return moment
        wall += timedelta(minutes=1)
