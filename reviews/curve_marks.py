"""What changed along a learning curve."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Q, QuerySet

from reviews.curves import Curve, Point, group_by_time
from reviews.models.autonomy import SetupChange
from workspaces.models import MemoryChange, MemoryItem, Mission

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
class Mark:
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
        counts = sorted(self.counts.items(), key=lambda each: (each[0][0] != MemoryItem.Kind.LESSON, each[0]))
        return ", ".join(f"{count:,} {kind}{'s' * (count != 1)} {verb}" for (kind, verb), count in counts)


def marks_on(curve: Curve, workspace_id: str) -> list[Mark]:
    """The latest changes of mission and setup, oldest first."""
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
    return [Mark(kind, text, at, curve.tasks_before(at)) for at, kind, text in sorted(changes)[-MOST_MARKS:]]


def memory_marks_on(curve: Curve, workspace_id: str) -> list[MemoryMark]:
    if not curve.points:
        return []
    starts = [point.start for point in curve.points]
    changes = memory_changes(workspace_id, starts[0], None).order_by()
    rows = changes.annotate(group=group_by_time("created_at", starts)).values_list(
        "group", "item__kind", "action"
    )
    counts: defaultdict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
    for group, kind, action, count in rows.annotate(count=Count("*")):
        counts[group][kind, _VERBS[action]] += count
    ends = [*starts[1:], None]
    return [MemoryMark(curve.points[group], ends[group], counts[group]) for group in sorted(counts)]


def memory_changes(
    workspace_id: str, since: datetime | None, until: datetime | None
) -> QuerySet[MemoryChange]:
    """Without the examples that approvals leave, which would mark every task."""
    items = MemoryItem.objects.filter(workspace=workspace_id).exclude(
        kind=MemoryItem.Kind.EXAMPLE, source=MemoryItem.Source.VERDICT
    )
    changes = MemoryChange.objects.filter(item__in=items, action__in=_VERBS, undone_at=None)
    if since:
        changes = changes.filter(created_at__gte=since)
    return changes.filter(created_at__lt=until) if until else changes
