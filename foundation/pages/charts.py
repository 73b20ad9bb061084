"""Lays out a line chart for `parts/chart.html`.

Places are percentages, so a chart fills any width while its text and lines keep their size.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

# Flags closer than this share of the width would overlap on a phone.
_FLAG_ROOM = 0.13


@dataclass(frozen=True)
class Value:
    """A point to plot. `x` goes from 0 at the left edge to 1 at the right, here and in `Label`."""

    x: float
    y: float
    title: str
    interval: tuple[float, float] | None = None


@dataclass(frozen=True)
class Label:
    x: float
    text: str
    detail: str = ""
    url: str = ""

    @property
    def left(self) -> str:
        return _percent(self.x)

    @property
    def anchor(self) -> str:
        return "start" if self.x < 0.02 else "end" if self.x > 0.98 else "middle"


@dataclass(frozen=True)
class Dot:
    x: str
    y: str
    title: str
    interval: tuple[str, str] | None


@dataclass(frozen=True)
class Chart:
    title: str
    # For those who cannot see it.
    description: str
    values: Sequence[Value]
    # The y axis goes from 0 to this.
    top: float = 1
    format: Callable[[float], str] = "{:.0%}".format
    # Along the x axis, in two lines.
    ticks: Sequence[Label] = ()
    # Vertical lines. Those with a text get it as a flag: one or two characters.
    rules: Sequence[Label] = ()
    # Diamonds under the plot, each with its detail on hover.
    notes: Sequence[Label] = ()
    is_small: bool = False

    @property
    def dots(self) -> list[Dot]:
        return [
            Dot(
                _percent(value.x),
                self._height(value.y),
                value.title,
                value.interval and (self._height(value.interval[0]), self._height(value.interval[1])),
            )
            for value in self.values
        ]

    @property
    def segments(self) -> list[tuple[Dot, Dot]]:
        return list(pairwise(self.dots))

    @property
    def grid(self) -> list[tuple[str, str]]:
        steps = 2 if self.is_small else 4
        levels = [self.top * step / steps for step in range(steps + 1)]
        return [(self._height(level), self.format(level)) for level in levels]

    @property
    def flags(self) -> list[Label]:
        """The texts above the rules. Crowded ones are joined, as "2-4"."""
        crowds: list[list[Label]] = []
        for rule in sorted((rule for rule in self.rules if rule.text), key=lambda rule: rule.x):
            if crowds and rule.x - crowds[-1][0].x < _FLAG_ROOM:
                crowds[-1].append(rule)
            else:
                crowds.append([rule])
        return [_joined(crowd) for crowd in crowds]

    def _height(self, y: float) -> str:
        return _percent(1 - y / self.top)


def round_top(highest: float) -> float:
    """Choose the top of a y axis: the lowest of 0.1, 0.2, 0.4, 1, 2 and so on, whose halves are round."""
    scale = 10.0 ** math.floor(math.log10(max(highest, 0.1)))
    return next(step * scale for step in (1, 2, 4, 10) if step * scale >= highest)


def _joined(crowd: Sequence[Label]) -> Label:
    first, last = crowd[0], crowd[-1]
    text = first.text if first is last else f"{first.text}\N{EN DASH}{last.text}"
    return Label(first.x, text, "\n".join(rule.detail for rule in crowd))


def _percent(share: float) -> str:
    return f"{100 * share:.2f}%"
