"""Lays a plan out from left to right, each step after those that it waits for."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from supervision.plans.progress import Plan, Stage, StepProgress

WIDTH, HEIGHT = 200, 66
ACROSS, DOWN, MARGIN = 40, 18, 4


@dataclass(frozen=True)
class Node:
    progress: StepProgress
    stage: Stage
    x: int
    y: int


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    paths: list[str]
    node_width: int = WIDTH
    node_height: int = HEIGHT

    @property
    def width(self) -> int:
        return max(node.x for node in self.nodes) + WIDTH + MARGIN

    @property
    def height(self) -> int:
        return max(node.y for node in self.nodes) + HEIGHT + DOWN


def graph_of(plan: Plan, stages: Mapping[str, Stage] | None = None) -> Graph | None:
    """With `stages`, as it stood at an earlier time."""
    if not plan or plan.is_narrow:
        return None
    depths: dict[StepProgress, int] = {}
    columns = defaultdict(list)
    for each in plan.in_working_order():
        depths[each] = max((depths[earlier] + 1 for earlier in plan.before(each.step)), default=0)
        columns[depths[each]].append(each)
    nodes: dict[StepProgress, Node] = {}

    def pull(each: StepProgress) -> tuple[float, int]:
        heights = [nodes[earlier].y for earlier in plan.before(each.step)]
        return sum(heights) / max(len(heights), 1), each.number

    for depth in sorted(columns):
        for row, each in enumerate(sorted(columns[depth], key=pull)):
            stage = each.stage if stages is None else stages.get(each.step.id, Stage.PENDING)
            nodes[each] = Node(each, stage, MARGIN + depth * (WIDTH + ACROSS), MARGIN + row * (HEIGHT + DOWN))
    paths = [_path(nodes[earlier], nodes[each]) for each in plan for earlier in plan.before(each.step)]
    return Graph([nodes[each] for each in plan], paths)


def _path(start: Node, end: Node) -> str:
    x, y = start.x + WIDTH, start.y + HEIGHT // 2
    if end.x - x == ACROSS:
        return f"M{x} {y} {_curve(x, y, end.y + HEIGHT // 2)}"
    # Past other columns it runs between two rows, so that it crosses no step.
    lane, turn = start.y + HEIGHT + DOWN // 2, end.x - ACROSS
    return f"M{x} {y} {_curve(x, y, lane)} H{turn} {_curve(turn, lane, end.y + HEIGHT // 2)}"


def _curve(x: int, from_y: int, to_y: int) -> str:
    middle = x + ACROSS // 2 - 4
    return f"C{middle} {from_y} {middle} {to_y} {x + ACROSS - 8} {to_y} h8"
