"""Draws learning curves as SVG, in colours that can be read on a light page and on a dark one."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
from numpy.typing import NDArray

WIDTH, HEIGHT = 640, 300
LEFT, RIGHT, TOP, BOTTOM = 56, 620, 52, 256
TASKS_A_POINT = 20
INK = "#7b828c"
# A colour and a dash pattern, so that neither has to tell the lines apart alone.
STROKES = (("#2f81f7", "none"), (INK, "2 4"), ("#d1600f", "8 4"))


@dataclass(frozen=True)
class Line:
    label: str
    # The share approved, task by task.
    shares: NDArray[np.float64]


def chart(lines: Sequence[Line]) -> str:
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" role="img" '
        f'font-family="system-ui, sans-serif" font-size="14" fill="{INK}">',
        "<title>First-pass approval by the number of tasks reviewed</title>",
        *_axes(len(lines[0].shares)),
        *(part for place, line in enumerate(lines) for part in _line(line, place)),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _axes(tasks: int) -> list[str]:
    parts = []
    for share in (0, 0.25, 0.5, 0.75, 1):
        parts.append(f'<path d="M{LEFT} {_y(share)}H{RIGHT}" stroke="{INK}" stroke-opacity="0.3"/>')
        parts.append(_text(LEFT - 8, _y(share) + 5, f"{share:.0%}", "end"))
    parts += [_text(_x(n / 4), BOTTOM + 18, f"{tasks * n / 4:g}", "middle") for n in range(5)]
    caption = f"Tasks. Each point is the first-pass approval of {TASKS_A_POINT}."
    return [*parts, _text(_x(0.5), HEIGHT - 6, caption, "middle")]


def _line(line: Line, place: int) -> list[str]:
    colour, dashes = STROKES[place]
    tasks, points = len(line.shares), []
    for start in range(0, tasks, TASKS_A_POINT):
        block = line.shares[start : start + TASKS_A_POINT]
        points.append(f"{_x((start + len(block) / 2) / tasks)},{_y(float(block.mean()))}")
    stroke = f'fill="none" stroke="{colour}" stroke-width="2.5" stroke-dasharray="{dashes}"'
    key = LEFT + (0, 160, 390)[place]
    return [
        f'<polyline points="{" ".join(points)}" {stroke}/>',
        f'<path d="M{key} 20h28" {stroke}/>',
        _text(key + 36, 25, line.label, "start"),
    ]


def _text(x: int, y: int, text: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'


def _x(share: float) -> int:
    return round(LEFT + share * (RIGHT - LEFT))


def _y(share: float) -> int:
    return round(BOTTOM - share * (BOTTOM - TOP))
