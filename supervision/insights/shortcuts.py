"""What the Insights pages share: their period and reviewers, and how a figure is shown."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import cached_property, wraps
from html import escape
from typing import Any
from urllib.parse import urlencode
from zoneinfo import ZoneInfo

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import render
from django.template.defaultfilters import pluralize
from django.urls import reverse
from django.utils import timezone
from django.utils.safestring import SafeString, mark_safe

from foundation.errors import Refused
from foundation.pages.filters import dollars, duration
from foundation.pages.http import Request, parameter
from foundation.statistics import Rate
from foundation.text import one_line
from supervision.insights.figures import Compared, Cost, Mean, Measure, Tally, interval_of, size_of
from supervision.insights.queries import DEFAULT_PRESET, EARLIEST, PRESETS, Period, Reviewers, period_of

_CHOICES = ("period", "from", "to", "local", "by")
_NOTHING = '<span class="muted" title="Nothing to count">\N{EN DASH}</span>'


@dataclass(frozen=True)
class Scope:
    """The period and the reviewers of a page, read from its address and kept in its links."""

    period: Period
    who: Reviewers
    # Empty for the user's own days.
    preset: str
    now: datetime
    # The parameters that chose it.
    chosen: dict[str, str]
    # Whose days it has.
    zone: tzinfo

    @property
    def query(self) -> str:
        return urlencode(self.chosen)

    @property
    def first_day(self) -> date:
        return self.period.start.astimezone(self.zone).date()

    @property
    def last_day(self) -> date:
        return (self.period.end - timedelta(microseconds=1)).astimezone(self.zone).date()

    @property
    def leaves_out_today(self) -> bool:
        return bool(self.preset) and self.period.end < self.now

    def link(self, route: str, *arguments: str, **parameters: str | int) -> str:
        """Link to a list. The link names this moment, so that it always lists the same period."""
        given = {name: value for name, value in parameters.items() if value != ""}
        return f"{reverse(route, args=arguments)}?{self._pinned_query}{'&' * bool(given)}{urlencode(given)}"

    @cached_property
    def _pinned_query(self) -> str:
        return urlencode(self.chosen | {"at": self.now.isoformat()})


def scoped(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """Pass the view its `Scope`, or explain what is wrong with the address."""

    @wraps(view)
    def wrapper(request: Request, **arguments: str) -> HttpResponse:
        try:
            scope = _scope_of(request)
        except Refused as refusal:
            context = {"refusal": str(refusal), "presets": PRESETS}
            return render(request, "supervision/insights/refused.html", context, status=400)
        return view(request, scope, **arguments)

    return wrapper


def show_scoped(request: Request, template: str, scope: Scope, **context: Any) -> HttpResponse:
    shared = {"scope": scope, "presets": PRESETS, "reviewers": Reviewers}
    return render(request, f"supervision/insights/{template}.html", shared | context)


def _scope_of(request: Request) -> Scope:
    chosen = {name: value for name in _CHOICES if (value := parameter(request, name))}
    scope = scope_for(chosen, _moment(parameter(request, "at")))
    return replace(scope, period=scope.period.before) if parameter(request, "before") else scope


def scope_for(chosen: dict[str, str], now: datetime) -> Scope:
    """Read an address's parameters. With `local`, its days are those of the installation's time zone."""
    first, last = _day(chosen.get("from")), _day(chosen.get("to"))
    preset = "" if first or last else chosen.get("period", DEFAULT_PRESET)
    if (who := chosen.get("by", Reviewers.OVERALL)) not in Reviewers.values:
        raise Refused(f"The reviewers must be one of {', '.join(Reviewers.values)}.")
    zone = ZoneInfo(settings.LOCAL_TIME_ZONE) if "local" in chosen and not preset else UTC
    return Scope(
        period_of(preset, first, last, now=now, zone=zone), Reviewers(who), preset, now, chosen, zone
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


@dataclass(frozen=True)
class Cell:
    """A figure as a page shows it: in words, with links to what is behind it."""

    compared: Compared
    # To the rows that it counts. `&sample=1` gives those that a rate is out of, `&before=1` the earlier ones.
    link: str
    remark: str = ""

    @property
    def html(self) -> SafeString:
        """Render it. A template would take ten times as long, for each of a table's hundreds."""
        now, text = self.compared.now, figure_text(self.compared.now)
        value = self._anchor(text, now.count, style="value") if text else _NOTHING
        lines = [
            f"<div>{value}{self._arrow}</div>",
            _hint(self._sample if text else ""),
            _hint(self._interval),
            _hint(escape(self.remark), wraps=True),
            _hint(self._before, wraps=isinstance(now, Cost)),
        ]
        return mark_safe('<div class="figure">{}</div>'.format("\n".join(filter(None, lines))))

    def _anchor(self, text: str, count: int, flag: str = "", *, style: str = "", title: str = "") -> str:
        address = escape(f"{self.link}&{flag}=1" if flag else self.link)
        opening = f'<a class="{style}"' if style else "<a"
        titled = f' title="{title}"' if title else ""
        return f'{opening} href="{address}" data-count="{count}"{titled}>{escape(text)}</a>'

    @property
    def _arrow(self) -> str:
        if not (change := self.compared.change):
            return ""
        judgement = self.compared.judgement
        words = f"Really {change}, which is {judgement}" if judgement else f"Really {change}"
        arrow = "▲" if change == "up" else "▼"
        described = f'role="img" aria-label="{words}" title="{words}"'
        return f' <span class="change {judgement}" {described}>{arrow}</span>'

    @property
    def _sample(self) -> str:
        now = self.compared.now
        if isinstance(now, Rate):
            return f"{now.count:,} of {self._anchor(f'{now.out_of:,}', now.out_of, 'sample')}"
        return "" if isinstance(now, Tally) else f"{now.count:,} task{pluralize(now.count)}"

    @property
    def _before(self) -> str:
        if not size_of(before := self.compared.before):
            return ""
        title = f"{before.count:,} of {before.out_of:,}" if isinstance(before, Rate) else ""
        return f"was {self._anchor(figure_text(before), before.count, 'before', title=title)}"

    @property
    def _interval(self) -> str:
        if isinstance(self.compared.now, Tally) or (bounds := interval_of(self.compared.now)) is None:
            return ""
        if isinstance(self.compared.now, Rate):
            return f"{100 * bounds[0]:.0f}\N{EN DASH}{100 * bounds[1]:.0f}%"
        (low, low_unit), (high, unit) = (duration(bound).split() for bound in bounds)
        start = low if low_unit == unit else f"{low} {low_unit}"
        return f"{start}\N{EN DASH}{high} {unit}"


def why_incomplete(cost: Cost) -> str:
    calls = cost.unpriced_calls
    reasons = [f"{calls:,} unpriced call{pluralize(calls)}"] if calls else []
    reasons += ["outside agent's costs unknown"] if cost.outside_tasks else []
    return ", ".join(reasons) if cost.count else ""


def _hint(html: str, *, wraps: bool = False) -> str:
    return f'<div class="hint{" wraps" * wraps}">{html}</div>' if html else ""


def figure_text(measure: Measure) -> str:
    """Word a figure, or return "" if there is nothing to count it from."""
    match measure:
        case Tally():
            return f"{measure.count:,}"
        case _ if not size_of(measure):
            return ""
        case Rate():
            return _percent(measure)
        case Mean():
            return duration(measure.seconds)
        case Cost():
            if measure.each is None:
                return "unknown"
            return dollars(measure.each) if measure.is_complete else f"at least {dollars(measure.each)}"


def _percent(rate: Rate) -> str:
    """Word a rate, so that only none is 0% and only all is 100%."""
    if 0 < rate.count < rate.out_of and rate.percent in (0, 100):
        return ">99%" if rate.percent else "<1%"
    return f"{rate.percent}%"
