"""Where a lesson was used, and how those tasks fared beside the tasks that did not have it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from foundation.statistics import Rate, chance_of_more
from reviews.models import Verdict
from tasks.models import Run, Task
from workspaces.models import MemoryChange, MemoryItem, MemoryVersion, Workspace

WINDOW = 500
Recalled = Run.recalled.through


@dataclass(frozen=True)
class Use:
    run: Run
    verdict: Verdict | None
    is_earlier_wording: bool


@dataclass(frozen=True)
class Comparison:
    """The share of tasks that needed correcting."""

    with_it: Rate
    without_it: Rate

    @property
    def chance(self) -> float:
        """Of so many corrections with the lesson if it made no difference: Fisher's exact test."""
        return chance_of_more(self.with_it, self.without_it)


@dataclass
class Evidence:
    """A workspace's latest reviewed tasks. A set of them is an integer with one bit for each."""

    reviewed: int = 0
    corrected: int = 0
    by_task: dict[str, int] = field(default_factory=dict)
    judged_at: dict[int, datetime] = field(default_factory=dict)
    # The tasks that were given each wording of a lesson, and any wording of it.
    by_version: defaultdict[int, int] = field(default_factory=lambda: defaultdict(int))
    by_item: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))
    # For each wording that they were given: its lesson, and the task that taught that.
    origins: dict[int, tuple[str, str]] = field(default_factory=dict)

    def sides(self, version_id: int) -> tuple[int, int]:
        """The tasks with this wording, and those without the lesson."""
        item_id, source_task_id = self.origins[version_id]
        # The task that taught it is there because it went badly, so it is no fair sample.
        fair = self.reviewed & ~self.by_task.get(source_task_id, 0)
        return fair & self.by_version[version_id], fair & ~self.by_item[item_id]

    def between(self, with_it: int, without_it: int) -> Comparison:
        return Comparison(self._rate(with_it), self._rate(without_it))

    def compare(self, item: MemoryItem) -> Comparison:
        self.origins.setdefault(item.current_id, (item.id, item.source_task_id))
        return self.between(*self.sides(item.current_id))

    def judged_after(self, time: datetime) -> int:
        return sum(task for task, judged_at in self.judged_at.items() if judged_at > time)

    def _rate(self, tasks: int) -> Rate:
        return Rate((tasks & self.corrected).bit_count(), tasks.bit_count())


def evidence_in(workspace: Workspace) -> Evidence:
    evidence, by_run = Evidence(), {}
    verdicts = _first_verdicts(workspace).values_list("task", "output__run", "kind", "created_at")
    for place, (task_id, run_id, kind, judged_at) in enumerate(verdicts[:WINDOW]):
        task = by_run[run_id] = evidence.by_task[task_id] = 1 << place
        evidence.judged_at[task] = judged_at
        evidence.reviewed |= task
        evidence.corrected |= 0 if kind == Verdict.Kind.APPROVE else task
    for run_id, version_id in Recalled.objects.filter(run__in=by_run).values_list("run", "memoryversion"):
        evidence.by_version[version_id] |= by_run[run_id]
    wordings = MemoryVersion.objects.filter(
        pk__in=list(evidence.by_version), item__kind=MemoryItem.Kind.LESSON
    )
    for version_id, item_id, source_task_id in wordings.order_by("id").values_list(
        "id", "item", "item__source_task_id"
    ):
        evidence.origins[version_id] = item_id, source_task_id
        evidence.by_item[item_id] |= evidence.by_version[version_id]
    return evidence


def runs_of(item: MemoryItem) -> QuerySet[Run]:
    """Newest first."""
    runs = Run.objects.filter(workspace=item.workspace_id, pk__in=_recalls_of(item).values("run"))
    return (
        runs.select_related("task")
        .defer("draft", "task__brief", "task__criteria")
        .order_by("-started_at", "id")
    )


def count_runs(item: MemoryItem) -> int:
    return _recalls_of(item).values("run").distinct().count()


def _recalls_of(item: MemoryItem) -> QuerySet[Any]:
    """Given the ids themselves, PostgreSQL can tell a lesson that every run had from one that few had."""
    return Recalled.objects.filter(memoryversion__in=list(item.versions.values_list("id", flat=True)))


def uses_in(runs: Sequence[Run], item: MemoryItem) -> list[Use]:
    """Each run with its last standing verdict."""
    standing = Verdict.objects.standing().filter(output__run__in=runs).order_by("seq")
    verdicts = {
        verdict.output.run_id: verdict for verdict in standing.select_related("output").defer("output__text")
    }
    current = set(
        Recalled.objects.filter(run__in=runs, memoryversion=item.current_id).values_list("run", flat=True)
    )
    return [Use(run, verdicts.get(run.id), run.id not in current) for run in runs]


def taught_in(task: Task) -> defaultdict[int, list[MemoryItem]]:
    """What each standing verdict made or strengthened, by its place in the transcript."""
    teaching = (MemoryChange.Action.ADD, MemoryChange.Action.SUGGEST, MemoryChange.Action.REINFORCE)
    links = Verdict.changes.through.objects.filter(
        verdict__task=task,
        verdict__undone_at=None,
        memorychange__action__in=teaching,
        memorychange__undone_at=None,
        memorychange__item__joined_to=None,
    )
    pairs = list(links.order_by("id").values_list("verdict__seq", "memorychange__item"))
    items = MemoryItem.objects.select_related("current").in_bulk([item_id for _, item_id in pairs])
    taught = defaultdict(list)
    for seq, item_id in pairs:
        taught[seq].append(items[item_id])
    return taught


def _first_verdicts(workspace: Workspace) -> QuerySet[Verdict]:
    """One for each task: five rounds on one hard task are not five pieces of evidence."""
    counted = Verdict.objects.on_the_worker().filter(output__run__isnull=False)
    earlier = counted.filter(task=OuterRef("task"), seq__lt=OuterRef("seq"))
    return counted.filter(~Exists(earlier), workspace=workspace)
