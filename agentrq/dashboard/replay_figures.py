"""A replay's figures as its page writes them."""

from dataclasses import dataclass
from decimal import Decimal
from math import isclose

from foundation.pages.filters import dollars
from reviews.replay.intervals import Interval
from reviews.replay.reports import Cell, Measure, Report


@dataclass(frozen=True)
class Written:
    cell: Cell
    value: str = ""
    interval: str = ""
    change: str = ""
    change_interval: str = ""


def table_of(report: Report) -> list[tuple[Measure, list[Written]]]:
    return [(measure, [_written(cell) for cell in cells]) for measure, cells in report.rows]


def _written(cell: Cell) -> Written:
    value = _figures(cell.measure, cell.value, is_change=False) if cell.value else ("", "")
    change = _figures(cell.measure, cell.difference.interval, is_change=True) if cell.difference else ("", "")
    return Written(cell, *value, *change)


def _figures(measure: Measure, interval: Interval, *, is_change: bool) -> tuple[str, str]:
    def write(number: float) -> str:
        size = _size(measure, abs(number), is_change)
        has_sign = is_change and size != _size(measure, 0, is_change)
        return ("+" if number > 0 else "\N{MINUS SIGN}") * has_sign + size

    unit = " points" if is_change and measure.is_share else ""
    if not interval.is_bounded:
        bounds = "too few for an interval"
    elif isclose(interval.low, interval.high):
        bounds = "no spread"
    else:
        bounds = f"{write(interval.low)} to {write(interval.high)}"
    return write(interval.mean) + unit, bounds


def _size(measure: Measure, number: float, is_change: bool) -> str:
    if measure.is_share:
        return f"{100 * number:.1f}" if is_change else f"{number:.0%}"
    if measure.name == "cost":
        return f"${number:.6f}" if 0 < number < 0.001 else dollars(Decimal(number))
    return f"{number:,.2f} s" if measure.name == "seconds" else f"{number:,.0f}"
