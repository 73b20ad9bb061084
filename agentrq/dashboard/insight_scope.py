"""The period and the reviewers of an Insights page, read from its address and kept in its links."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, wraps
from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone

from agentrq.dashboard.http import Request, parameter
from foundation.errors import Refused
from foundation.text import one_line
from supervision.insights.periods import DEFAULT_PRESET, EARLIEST, PRESETS, Period, period_of
from supervision.insights.selections import Reviewers

View = Callable[..., HttpResponse]


@dataclass(frozen=True)
class Scope:
    period: Period
    who: Reviewers
    # Empty for the user's own days.
    preset: str
    now: datetime
    # The parameters that chose it.
    chosen: dict[str, str]

    @property
    def query(self) -> str:
        return urlencode(self.chosen)

    @property
    def last_day(self) -> date:
        return (self.period.end - timedelta(microseconds=1)).date()

    @property
    def leaves_out_today(self) -> bool:
        return bool(self.preset) and self.period.end < self.now

    def link(self, route: str, *arguments: str, **parameters: str | int) -> str:
        """To a list. It names this moment, so that the list is of the same period whenever it is opened."""
        given = {name: value for name, value in parameters.items() if value != ""}
        return f"{reverse(route, args=arguments)}?{self._pinned_query}{'&' * bool(given)}{urlencode(given)}"

    @cached_property
    def _pinned_query(self) -> str:
        return urlencode(self.chosen | {"at": self.now.isoformat()})


def scoped(view: View) -> View:
    """Passes the view its `Scope`, or explains what is wrong with the address."""

    @wraps(view)
    def wrapper(request: Request, **arguments: str) -> HttpResponse:
        try:
            scope = _scope_of(request)
        except Refused as refusal:
            context = {"refusal": str(refusal), "presets": PRESETS}
            return render(request, "insights/refused.html", context, status=400)
        return view(request, scope, **arguments)

    return wrapper


def show_scoped(request: Request, template: str, scope: Scope, **context: Any) -> HttpResponse:
    shared = {"scope": scope, "presets": PRESETS, "reviewers": Reviewers}
    return render(request, f"insights/{template}.html", shared | context)


def _scope_of(request: Request) -> Scope:
    chosen = {name: value for name in ("period", "from", "to", "by") if (value := parameter(request, name))}
    first, last = _day(chosen.get("from")), _day(chosen.get("to"))
    preset = "" if first or last else chosen.get("period", DEFAULT_PRESET)
    if (who := chosen.get("by", Reviewers.OVERALL)) not in Reviewers.values:
        raise Refused(f"The reviewers must be one of {', '.join(Reviewers.values)}.")
    now = _moment(parameter(request, "at"))
    period = period_of(preset, first, last, now=now)
    return Scope(
        period.before if parameter(request, "before") else period, Reviewers(who), preset, now, chosen
    )


def _day(text: str | None) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise Refused(f"“{one_line(text or '', 40)}” is not a date. Write it as year-month-day.") from None


def _moment(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text).astimezone(UTC) if text else timezone.now()
    except (ValueError, OverflowError):
        moment = None
    if moment is None or moment.date() < EARLIEST:
        raise Refused("This link is damaged. Choose a period.")
    return min(moment, timezone.now())
