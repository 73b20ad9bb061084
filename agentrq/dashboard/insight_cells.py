"""A figure as a page shows it: in words, with links to what is behind it."""

from dataclasses import dataclass

from foundation.pages.filters import dollars, duration
from foundation.statistics import Rate
from supervision.insights.comparison import Compared
from supervision.insights.measures import Cost, Mean, Measure, Tally, size_of


@dataclass(frozen=True)
class Cell:
    compared: Compared
    # To the rows that it counts. `&sample=1` gives those that a rate is out of, `&before=1` the earlier ones.
    link: str
    remark: str = ""

    @property
    def text(self) -> str:
        return _text(self.compared.now)

    @property
    def text_before(self) -> str:
        return _text(self.compared.before)

    @property
    def size_before(self) -> int:
        return size_of(self.compared.before)

    @property
    def interval(self) -> str:
        if (bounds := self.compared.interval) is None or isinstance(self.compared.now, Tally):
            return ""
        if isinstance(self.compared.now, Rate):
            return f"{100 * bounds[0]:.0f}\N{EN DASH}{100 * bounds[1]:.0f}%"
        (low, low_unit), (high, unit) = (duration(bound).split() for bound in bounds)
        start = low if low_unit == unit else f"{low} {low_unit}"
        return f"{start}\N{EN DASH}{high} {unit}"


def why_incomplete(cost: Cost) -> str:
    reasons = [
        f"{cost.unpriced_calls:,} unpriced call{'s' * (cost.unpriced_calls != 1)}"
        if cost.unpriced_calls
        else "",
        "outside agent's costs unknown" if cost.outside_tasks else "",
    ]
    return ", ".join(filter(None, reasons)) if cost.count else ""


def _text(measure: Measure) -> str:
    """Empty where there is nothing to count it from."""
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
    """Only none is 0%, and only all is 100%."""
    if 0 < rate.count < rate.out_of and rate.percent in (0, 100):
        return ">99%" if rate.percent else "<1%"
    return f"{rate.percent}%"
