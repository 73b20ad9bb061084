"""How often people had to repeat a correction, how much text they changed, and what checks spared them.

Each figure reads a fixed number of a workspace's latest rows, so a long history costs no more.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

from django.core.cache import cache
from django.db.models import Case, Count, Exists, OuterRef, Q, QuerySet, Subquery, Sum, Value, When

from foundation.accounts.actors import SUPERVISOR
from reviews.models import Verdict
from tasks.checks.models import CheckResult
from tasks.models import Output, Run
from workspaces.memory.models import MemoryChange
from workspaces.models import Workspace

Kind, Action = Verdict.Kind, MemoryChange.Action
WINDOW = 50
FEWEST_TASKS = 10
# Two windows, and room for tasks that are still being revised.
TASKS_A_CARD = 120
TASKS_A_CHART = 2000
MOST_GROUPS = 10
RUNS_READ = 200
KEPT_SECONDS = 24 * 3600

# When a task was first reviewed, and its value from 0 to 1.
Reading = tuple[datetime, float]


@dataclass(frozen=True)
class Mean:
    share: float
    tasks: int
    start: datetime
    end: datetime

    @classmethod
    def of(cls, readings: Sequence[Reading]) -> "Mean":
        share = sum(value for _, value in readings) / len(readings)
        return cls(share, len(readings), readings[0][0], readings[-1][0])

    @property
    def count(self) -> int:
        return round(self.share * self.tasks)

    @property
    def percent(self) -> int:
        return round(100 * self.share)


@dataclass(frozen=True)
class Series:
    """A value for each task, oldest first. It gives no mean of fewer than `FEWEST_TASKS`."""

    readings: list[Reading] = field(default_factory=list)

    @property
    def latest(self) -> Mean | None:
        return self._mean(self.readings[-self._window :])

    @property
    def before(self) -> Mean | None:
        return self._mean(self.readings[-2 * self._window : -self._window])

    @property
    def groups(self) -> list[Mean]:
        """Part the tasks into equal groups, if there are enough for two."""
        total = len(self.readings)
        if (count := min(MOST_GROUPS, total // FEWEST_TASKS)) < 2:
            return []
        edges = [total * step // count for step in range(count + 1)]
        return [Mean.of(self.readings[start:end]) for start, end in pairwise(edges)]

    @property
    def _window(self) -> int:
        """A short history is halved, so that its trend shows early."""
        half = len(self.readings) // 2
        return min(half, WINDOW) if half >= FEWEST_TASKS else WINDOW

    def _mean(self, readings: Sequence[Reading]) -> Mean | None:
        return Mean.of(readings) if len(readings) >= FEWEST_TASKS else None


@dataclass(frozen=True)
class Corrections:
    # 1 for a task on which any verdict repeated a correction.
    repeated: Series = field(default_factory=Series)
    # By a task's last verdict: 0 if approved, the edit's size, or 1 if rejected. A revision is the worker's
    # own change, so a task that was sent back counts once it has ended.
    changed: Series = field(default_factory=Series)


@dataclass(frozen=True)
class Catches:
    """What checks did to the outputs of the latest runs, before review."""

    outputs: int = 0
    # Sent back or mended.
    caught: int = 0
    extra_tries: int = 0
    extra_tokens: int = 0
    # None if any price is unknown, as an outside agent's is.
    extra_cost: Decimal | None = None


class Figure(NamedTuple):
    latest: Mean | None
    before: Mean | None


class Headline(NamedTuple):
    """What leads a scorecard, as of a pulse of its workspace."""

    pulse: int
    repeated: Figure
    changed: Figure
    catches: Catches


def headlines_of(workspaces: Sequence[Workspace]) -> dict[str, Headline]:
    """Count anew only for the workspaces in which something has changed since the last time."""
    keys = {each.id: f"headline:{each.id}" for each in workspaces}
    kept: dict[str, Headline] = cache.get_many(keys.values())
    stale = {
        each.id: each.pulse
        for each in workspaces
        if not (old := kept.get(keys[each.id])) or old.pulse != each.pulse
    }
    if stale:
        corrections, catches = corrections_of(list(stale)), catches_of(list(stale))
        for pk, pulse in stale.items():
            repeated, changed = corrections[pk].repeated, corrections[pk].changed
            figures = Figure(repeated.latest, repeated.before), Figure(changed.latest, changed.before)
            kept[keys[pk]] = Headline(pulse, *figures, catches[pk])
            cache.set(keys[pk], kept[keys[pk]], KEPT_SECONDS)
    return {pk: kept[key] for pk, key in keys.items()}


def corrections_of(workspace_ids: Sequence[str], tasks: int = TASKS_A_CARD) -> defaultdict[str, Corrections]:
    counted = Verdict.objects.on_the_worker().order_by()
    of_task = counted.filter(task=OuterRef("task"))
    # Where the built-in judge was first, a person's first verdict is not the task's.
    firsts = counted.filter(Q(is_first=True) | ~Exists(of_task.filter(seq__lt=OuterRef("seq"))))
    repeats = of_task.filter(
        changes__action__in=(Action.REINFORCE, Action.ECHO),
        changes__was_recalled__isnull=False,
        changes__undone_at=None,
    )
    size = Case(
        When(kind=Kind.APPROVE, then=Value(0.0)), When(kind=Kind.REJECT, then=Value(1.0)), default="edit_size"
    )
    last = of_task.order_by("-seq").values_list(size)[:1]
    # Said in each alternative, or SQLite would walk all the judge's verdicts.
    latest = [each & ~Q(by_id=SUPERVISOR.id) for each in _latest(firsts, "created_at", workspace_ids, tasks)]
    rows = firsts.filter(Q(*latest, _connector=Q.OR)).values_list(
        "created_at",
        "workspace",
        Case(When(kind=Kind.APPROVE, then=False), default=Exists(repeats)),
        Case(When(kind=Kind.REVISE, then=Subquery(last)), default=size),
    )
    found: defaultdict[str, Corrections] = defaultdict(Corrections)
    for reviewed_at, workspace_id, is_repeat, changed in sorted(rows, key=lambda row: row[0]):
        found[workspace_id].repeated.readings.append((reviewed_at, float(is_repeat)))
        if changed is not None:
            found[workspace_id].changed.readings.append((reviewed_at, changed))
    return found


def catches_of(workspace_ids: Sequence[str]) -> defaultdict[str, Catches]:
    latest = _latest(Run.objects.all(), "started_at", workspace_ids, RUNS_READ)
    runs = Run.objects.filter(Q(*latest, _connector=Q.OR))
    caught = CheckResult.objects.filter(Q(was_caught=True) | Q(was_mended=True), output=OuterRef("pk"))
    rows = (
        Output.objects.filter(run__in=runs)
        .values_list("run__workspace")
        .annotate(
            outputs=Count("*"),
            caught=Count("pk", filter=Exists(caught)),
            tries=Sum("extra_tries"),
            tokens=Sum("extra_tokens"),
            cost=Sum("extra_cost"),
            unpriced=Count("pk", filter=Q(extra_tries__gt=0, extra_cost=None)),
        )
    )
    found: defaultdict[str, Catches] = defaultdict(Catches)
    for workspace_id, outputs, count, tries, tokens, cost, unpriced in rows:
        found[workspace_id] = Catches(outputs, count, tries, tokens, None if unpriced else cost or Decimal(0))
    return found


def _latest(rows: QuerySet[Any], time: str, workspace_ids: Sequence[str], count: int) -> list[Q]:
    """List conditions that together match each workspace's latest rows, each by one step into an index."""
    oldest = rows.filter(workspace=OuterRef("pk")).order_by(f"-{time}").values(time)[count - 1 : count]
    starts = dict(Workspace.objects.filter(pk__in=workspace_ids).values_list("pk", Subquery(oldest)))
    short = Q(workspace__in=[pk for pk, start in starts.items() if not start])
    long = (Q(workspace=pk, **{f"{time}__gte": start}) for pk, start in starts.items() if start)
    return [short, *long]
