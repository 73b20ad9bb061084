"""Reads a period from words or dates, as days of the installation's time zone."""

import re
from calendar import day_abbr, day_name, month_abbr, month_name
from datetime import date, timedelta
from typing import Annotated
from zoneinfo import ZoneInfo

from django.conf import settings
from django.utils import timezone
from pydantic import Field

from foundation.errors import Refused
from foundation.text import one_line
from supervision.insights.queries import MOST_DAYS
from supervision.insights.shortcuts import Scope, scope_for

PeriodWords = Annotated[
    str, Field(description='Such as "today", "last week", "this month", "7 days", "March" or "DATE to DATE".')
]
# The first and the last.
Days = tuple[date, date]
_DAY = timedelta(days=1)
_MONTHS = {name.lower(): n for names in (month_name, month_abbr) for n, name in enumerate(names) if name}
_WEEKDAYS = {name.lower(): n for names in (day_name, day_abbr) for n, name in enumerate(names)}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_DAYS_IN = {"d": 1, "day": 1, "w": 7, "week": 7, "month": 30, "quarter": 90, "year": 365}
_FILLER = re.compile(r"\b(?:the|in|on|of|for|over|during|from|between|so far)\b|(?<=\d)(?:st|nd|rd|th)\b|,")
_RANGE = re.compile(r" (?:to|until|till|through|and|-) | ?(?:\.\.|\N{EN DASH}) ?")
_ALWAYS = ("all", "all time", "ever", "always", "total")


def period_named(words: str) -> Scope:
    """Make the scope of an Insights page, so that a fact and its link count the same time."""
    now = timezone.now()
    text = " ".join(_FILLER.sub(" ", words[:100].lower().replace("_", " ")).split())
    if re.fullmatch(r"(?:last |past )?(?:24 ?h|24 hours|1d)|past day", text):
        return scope_for({"period": "1d"}, now)
    try:
        first, last = _days(text, now.astimezone(ZoneInfo(settings.LOCAL_TIME_ZONE)).date())
    except (ValueError, OverflowError):
        raise Refused(
            f"“{one_line(words, 40)}” is not a period. Say “yesterday”, “this week”, “last month”, "
            "“14 days”, a month, or dates as in “2026-03-01 to 2026-03-15”."
        ) from None
    local = {} if settings.LOCAL_TIME_ZONE == "UTC" else {"local": "1"}
    return scope_for({"from": first.isoformat(), "to": last.isoformat()} | local, now)


def during(scope: Scope) -> str:
    """Name a period by its dates, so that a misreading shows."""
    if scope.preset:
        return "in the last 24 hours"
    first, last = (f"{day.day} {day:%b %Y}" for day in (scope.first_day, scope.last_day))
    return f"on {first}" if first == last else f"from {first} to {last}"


def _days(text: str, today: date) -> Days:
    if text in _ALWAYS:
        return today - (MOST_DAYS - 1) * _DAY, today
    if text.startswith("since "):
        return _span(text.removeprefix("since "), today)[0], today
    if len(ends := _RANGE.split(text)) == 2:
        last = _span(ends[1], today)[1]
        # In "March to May", March is the one before that May.
        is_named = ends[0] in _WEEKDAYS or not _MONTHS.keys().isdisjoint(ends[0].split())
        return _span(ends[0], min(last, today) if is_named else today)[0], last
    return _span(text, today)


def _span(text: str, today: date) -> Days:
    if text in ("today", "now", "yesterday") or text.removeprefix("last ") in _WEEKDAYS:
        day = _recent_day(text, today)
        return day, day
    if match := re.fullmatch(
        r"(this |current |last |previous )?(week|month|quarter|year)(?: to date)?", text
    ):
        first, last = _calendar(match[2], today)
        return _calendar(match[2], first - _DAY) if match[1] in ("last ", "previous ") else (first, last)
    if match := re.fullmatch(rf"(?:last |past )?(\d+|past) ?({'|'.join(_DAYS_IN)})s?", text):
        count = 1 if match[1] == "past" else int(match[1])
        return today - (count * _DAYS_IN[match[2]] - 1) * _DAY, today
    if match := re.fullmatch(r"(\d{4})(?:-(\d\d?))?", text):
        return _calendar("month" if match[2] else "year", date(int(match[1]), int(match[2] or 1), 1))
    if re.match(r"\d{4}-\d\d-\d\d", text):
        day = date.fromisoformat(text[:10])
        return day, day
    return _in_a_month(text, today)


def _recent_day(text: str, today: date) -> date:
    if (weekday := _WEEKDAYS.get(text.removeprefix("last "))) is None:
        return today - _DAY * (text == "yesterday")
    return today - _DAY * ((today.weekday() - weekday) % 7 or 7 * text.startswith("last "))


def _in_a_month(text: str, today: date) -> Days:
    """Read "March", "3 March" or "March 3 2026". Without a year, it is the latest that has begun."""
    match = re.fullmatch(r"(?:(\d\d?) )?([a-z]+)(?: (\d\d?))?(?: (\d{4}))?", text)
    if not match or match[2] not in _MONTHS:
        raise ValueError(text)
    month, day = _MONTHS[match[2]], match[1] or match[3]
    year = int(match[4] or today.year - ((month, int(day or 1)) > (today.month, today.day)))
    first = date(year, month, int(day or 1))
    return (first, first) if day else _calendar("month", first)


def _calendar(unit: str, day: date) -> Days:
    """Return the week, month, quarter or year that has this day. A week begins on Monday."""
    if unit == "week":
        monday = day - day.weekday() * _DAY
        return monday, monday + 6 * _DAY
    months = _MONTHS_IN[unit]
    first = date(day.year, day.month - (day.month - 1) % months, 1)
    return first, (first + 31 * months * _DAY).replace(day=1) - _DAY
