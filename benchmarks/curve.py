"""Draws curves as SVG, in colours that can be read on a light page and on a dark one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

# The height is that of one plot.
WIDTH, HEIGHT = 640, 300
LEFT, RIGHT, TOP, BOTTOM = 56, 620, 52, 256
INK = "#7b828c"
# A colour and a dash pattern, so that neither has to tell the lines apart alone.
STROKES = (("#2f81f7", "none"), (INK, "2 4"), ("#d1600f", "8 4"), ("#2da44e", "8 4 2 4"))
_KEY, _LETTER, _GAP = 36, 7, 24


@dataclass(frozen=True)
class Line:
    label: str
    points: Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Axis:
    """From zero."""

    most: float
    steps: int = 4
    style: str = "g"

    def ticks(self) -> Iterator[tuple[float, str]]:
        for step in range(self.steps + 1):
            yield step / self.steps, format(self.most * step / self.steps, self.style)


SHARES = Axis(1, style=".0%")


@dataclass(frozen=True)
class Plot:
    caption: str
    across: Axis
    up: Axis
    lines: Sequence[Line]


def block_means(values: NDArray[np.float64], size: int) -> list[tuple[float, float]]:
    """A point at the middle of each block."""
    blocks = {start: values[start : start + size] for start in range(0, len(values), size)}
    return [(start + len(block) / 2, float(block.mean())) for start, block in blocks.items()]


def chart(title: str, *plots: Plot) -> str:
    """One below the other."""
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT * len(plots)}" '
        f'width="{WIDTH}" role="img" font-family="system-ui, sans-serif" font-size="14" fill="{INK}">',
        f"<title>{escape(title)}</title>",
    ]
    for place, plot in enumerate(plots):
        parts += [f'<g transform="translate(0 {place * HEIGHT})">', *_axes(plot), *_lines(plot), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def _axes(plot: Plot) -> Iterator[str]:
    for share, label in plot.up.ticks():
        yield f'<path d="M{LEFT} {_y(share)}H{RIGHT}" stroke="{INK}" stroke-opacity="0.3"/>'
        yield _text(LEFT - 8, _y(share) + 5, label, "end")
    for share, label in plot.across.ticks():
        yield _text(_x(share), BOTTOM + 18, label, "middle")
    yield _text(_x(0.5), HEIGHT - 6, plot.caption, "middle")


def _lines(plot: Plot) -> Iterator[str]:
    key = LEFT
    for line, (colour, dashes) in zip(plot.lines, cycle(STROKES)):
        points = " ".join(f"{_x(x / plot.across.most)},{_y(y / plot.up.most)}" for x, y in line.points)
        stroke = f'fill="none" stroke="{colour}" stroke-width="2.5" stroke-dasharray="{dashes}"'
        yield f'<polyline points="{points}" {stroke}/>'
        yield f'<path d="M{key} 20h28" {stroke}/>'
        yield _text(key + _KEY, 25, line.label, "start")
        key += _KEY + _LETTER * len(line.label) + _GAP


def _text(x: int, y: int, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'


def _x(share: float) -> int:
    return round(LEFT + share * (RIGHT - LEFT))


def _y(share: float) -> int:
    return round(BOTTOM - share * (BOTTOM - TOP))
