"""A workspace's learning curve: its reviewed tasks in the order in which they were done, in equal groups."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import isqrt
from typing import Literal

from django.db.models import Avg, Case, Count, Max, Min, OuterRef, Q, QuerySet, Subquery, Sum, Value, When

from foundation.statistics import Rate
from reviews.models import Verdict, VerdictQuerySet
from reviews.sampling.models import SetupChange
from workspaces.memory.models import MemoryChange, MemoryItem
from workspaces.models import Mission

Kind = Verdict.Kind
Trend = Literal["too_early", "improved", "worsened", "unclear"]
MOST_TASKS = 5_000
MOST_POINTS = 16
SMALLEST_GROUP = 5
FEWEST_FOR_A_TREND = 20
# How finely a moment is placed within a group.
MILESTONES_A_POINT = 16
Action = MemoryChange.Action
MOST_MARKS = 20
# The others leave what the worker is told as it was.
_VERBS: dict[str, str] = {
    Action.ADD: "added",
    Action.ACCEPT: "added",
    Action.REWORD: "reworded",
    Action.RETIRE: "retired",
    Action.RESTORE: "restored",
    Action.RETURN: "restored",
    Action.REPLACED: "replaced",
    Action.JOIN: "merged",
}


@dataclass(frozen=True)
class Point:
    # Tasks are numbered from 1.
    first_task: int
    start: datetime
    end: datetime
    approval: Rate
    revisions: int
    edits: int
    # The mean share of words changed; None without edits.
    edit_size: float | None

    @property
    def tasks(self) -> int:
        return self.approval.out_of

    @property
    def last_task(self) -> int:
        return self.first_task + self.tasks - 1

    @property
    def revisions_per_task(self) -> float:
        return self.revisions / self.tasks


@dataclass(frozen=True)
class Curve:
    points: Sequence[Point] = ()
    # When some evenly spread tasks began, with how many came before each.
    milestones: Sequence[tuple[datetime, int]] = ()
    # There are earlier tasks than the `MOST_TASKS` that it covers.
    is_partial: bool = False

    @property
    def tasks(self) -> int:
        return sum(point.tasks for point in self.points)

    def tasks_before(self, moment: datetime) -> int:
        """Count the tasks begun before a moment: exactly up to a few hundred, then finer than a chart."""
        index = bisect_left(self.milestones, (moment, 0))
        return self.milestones[index][1] if index < len(self.milestones) else self.tasks

    @property
    def trend(self) -> Trend:
        if self.tasks < FEWEST_FOR_A_TREND or len(self.points) < 2:
            return "too_early"
        early, late = self._ends
        if late.is_clearly_above(early):
            return "improved"
        return "worsened" if early.is_clearly_above(late) else "unclear"

    @property
    def summary(self) -> str:
        if self.trend == "too_early":
            tasks = "1 reviewed task" if self.tasks == 1 else f"{self.tasks} reviewed tasks"
            return f"With {tasks}, it is too early to say whether this worker is improving."
        early, late = self._ends
        opening = {
            "improved": "This worker has improved",
            "worsened": "This worker has got worse",
            "unclear": "There is no clear change",
        }[self.trend]
        if self.is_partial:
            opening += f" over its last {self.tasks:,} reviewed tasks"
        first = "the first" if self.is_partial else "its first"
        return (
            f"{opening}: first-pass approval was {early.percent}% in {first} {early.out_of:,} reviewed "
            f"tasks and {late.percent}% in the latest {late.out_of:,}{self._late_fall}."
        )

    @property
    def _ends(self) -> tuple[Rate, Rate]:
        """The approval of the first and last thirds, or halves if short. Fixed, so no luck is picked out."""
        count = len(self.points) // (3 if len(self.points) >= 6 else 2)
        return _approval(self.points[:count]), _approval(self.points[-count:])

    @property
    def _late_fall(self) -> str:
        last, before = self.points[-1].approval, _approval(self.points[-4:-1])
        has_fallen = self.trend != "worsened" and before.is_clearly_above(last)
        return f", but it fell to {last.percent}% in the last {last.out_of:,}" if has_fallen else ""


def curve_of(workspace_id: str) -> Curve:
    verdicts = Verdict.objects.first_pass().filter(workspace=workspace_id).order_by()
    latest = verdicts.order_by("-worked_at").values_list("worked_at", flat=True)
    found = list(latest[: MOST_TASKS + 1])
    if not (times := found[:MOST_TASKS][::-1]):
        return Curve()
    groups = max(1, min(MOST_POINTS, isqrt(len(times)), len(times) // SMALLEST_GROUP))
    steps = groups * MILESTONES_A_POINT
    places = [len(times) * step // steps for step in range(steps)]
    starts = [times[place] for place in places[::MILESTONES_A_POINT]]
    milestones = [(times[place], place) for place in dict.fromkeys(places)]
    return Curve(_points(verdicts, starts), milestones, is_partial=len(found) > MOST_TASKS)


def _group_by_time(field: str, starts: Sequence[datetime]) -> Case:
    """Give each row the index of the last of `starts` that its time has reached."""
    earlier = [When(**{f"{field}__lt": start}, then=Value(index)) for index, start in enumerate(starts[1:])]
    return Case(*earlier, default=Value(len(starts) - 1))


def _points(verdicts: VerdictQuerySet, starts: Sequence[datetime]) -> list[Point]:
    """Sum up each group of tasks. Later revisions and edits count where their task began."""
    of_task = Verdict.objects.on_the_worker().filter(task=OuterRef("task")).order_by()
    revisions = of_task.filter(kind=Kind.REVISE).values("task").annotate(count=Count("*")).values("count")
    later_edit = of_task.filter(kind=Kind.EDIT).values("edit_size")[:1]
    size = Case(When(kind=Kind.REVISE, then=Subquery(later_edit)), default="edit_size")
    groups = verdicts.filter(worked_at__gte=starts[0]).values(group=_group_by_time("worked_at", starts))
    rows = groups.annotate(
        start=Min("worked_at"),
        end=Max("worked_at"),
        tasks=Count("*"),
        approved=Count("kind", filter=Q(kind=Kind.APPROVE)),
        revisions=Sum(Case(When(kind=Kind.REVISE, then=Subquery(revisions))), default=0),
        edits=Count(size),
        size=Avg(size),
    )
    points: list[Point] = []
    for row in rows.order_by("group"):
        first = points[-1].last_task + 1 if points else 1
        approval = Rate(row["approved"], row["tasks"])
        points.append(
            Point(first, row["start"], row["end"], approval, row["revisions"], row["edits"], row["size"])
        )
    return points


def _approval(points: Sequence[Point]) -> Rate:
    return sum((point.approval for point in points), Rate(0, 0))


@dataclass(frozen=True)
class SetupMark:
    # "mission", or a kind of `SetupChange`.
    kind: str
    text: str
    at: datetime
    tasks_before: int


@dataclass(frozen=True)
class MemoryMark:
    """All changes from the start of one point to the start of the next, or until now."""

    point: Point
    until: datetime | None
    # By the kind of item, and what was done to it.
    counts: Counter[tuple[str, str]]

    @property
    def text(self) -> str:
        return _in_words(self.counts)


def _in_words(counts: Counter[tuple[str, str]]) -> str:
    ordered = sorted(counts.items(), key=lambda each: (each[0][0] != MemoryItem.Kind.LESSON, each[0]))
    return ", ".join(f"{count:,} {kind}{'s' * (count != 1)} {verb}" for (kind, verb), count in ordered)


def summaries_of(changes: QuerySet[MemoryChange]) -> dict[str, str]:
    """Sum up changes to memory, as in "2 lessons added", by workspace. Those with the most come first."""
    counts: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    rows = changes.order_by().values_list("item__workspace", "item__kind", "action")
    for workspace_id, kind, action, count in rows.annotate(count=Count("*")):
        counts[workspace_id][kind, _VERBS[action]] += count
    return {
        key: _in_words(counts[key]) for key in sorted(counts, key=lambda key: (-counts[key].total(), key))
    }


def marks_on(curve: Curve, workspace_id: str) -> list[SetupMark]:
    """List the latest changes of mission and setup, oldest first."""
    if not curve.points:
        return []
    during = Q(workspace=workspace_id, created_at__gt=curve.points[0].start)
    missions = Mission.objects.filter(during, version__gt=1).values_list("created_at", "version", "reason")
    setups = SetupChange.objects.filter(during).order_by("-id").values_list("created_at", "kind", "text")
    changes = [
        *(
            (at, "mission", f"Mission, version {version}: {why}")
            for at, version, why in missions[:MOST_MARKS]
        ),
        *setups[:MOST_MARKS],
    ]
    return [
        SetupMark(kind, text, at, curve.tasks_before(at)) for at, kind, text in sorted(changes)[-MOST_MARKS:]
    ]


def memory_marks_on(curve: Curve, workspace_id: str) -> list[MemoryMark]:
    if not curve.points:
        return []
    starts = [point.start for point in curve.points]
    changes = memory_changes([workspace_id], starts[0], None).order_by()
    rows = changes.annotate(group=_group_by_time("created_at", starts)).values_list(
        "group", "item__kind", "action"
    )
    counts: defaultdict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
    for group, kind, action, count in rows.annotate(count=Count("*")):
        counts[group][kind, _VERBS[action]] += count
    ends = [*starts[1:], None]
    return [MemoryMark(curve.points[group], ends[group], counts[group]) for group in sorted(counts)]


def memory_changes(
    workspace_ids: Collection[str], since: datetime | None, until: datetime | None
) -> QuerySet[MemoryChange]:
    """Find the changes to memory, but for the examples that approvals leave, which would mark every task."""
    items = MemoryItem.objects.filter(workspace__in=workspace_ids).exclude(
        kind=MemoryItem.Kind.EXAMPLE, source=MemoryItem.Source.VERDICT
    )
    changes = MemoryChange.objects.filter(item__in=items, action__in=_VERBS, undone_at=None)
    if since:
        changes = changes.filter(created_at__gte=since)
    return changes.filter(created_at__lt=until) if until else changes
