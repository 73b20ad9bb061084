"""Where a lesson was used, how those tasks fared beside the others, and offers to retire it.

An offer is worked out when asked for, and only somebody's answer acts on one.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from django.core.cache import cache
from django.db import transaction
from django.db.models import Exists, Max, OuterRef, QuerySet, Subquery
from django.utils import timezone

from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.errors import Refused
from foundation.statistics import Rate, chance_of_more
from reviews.learning.repeats import approved_under
from reviews.models import Verdict, load_comments
from tasks.agent.prompt import task_text
from tasks.checks.scope import Scopes
from tasks.checks.situations import Place
from tasks.models import Run, Task
from workspaces.memory.models import MemoryChange, MemoryItem, MemoryItemQuerySet, MemoryVersion
from workspaces.memory.services import mark_kept, set_active
from workspaces.models import Workspace, lock_workspace

Action = MemoryChange.Action
WINDOW = 500
Recalled = Run.recalled.through
LEAST_TASKS = 10
LEAST_POINTS = 15
# Shared among a workspace's lessons, and stricter than usual since the test is repeated after every verdict.
MOST_CHANCE = 0.01
LEAST_RUNS = 100
RUNS_READ = 2000
COUNT_SECONDS = 300
# Each says that somebody looked at the lesson and wants it.
_KEEPING = (Action.KEEP, Action.PIN, Action.RESTORE)
_TEACHING = (Action.ADD, Action.SUGGEST, Action.REINFORCE)

Reason = Literal["overruled", "bad_verdicts", "never_recalled"]


@dataclass(frozen=True)
class LessonUse:
    run: Run
    verdict: Verdict | None
    is_earlier_wording: bool


@dataclass(frozen=True)
class Comparison:
    """The share of tasks that needed correcting, with a lesson and without it."""

    with_it: Rate
    without_it: Rate

    @property
    def chance(self) -> float:
        """The chance of so many corrections with the lesson if it made no difference: Fisher's test."""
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
        """Return the tasks with this wording, and those without the lesson."""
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
    origins = wordings.order_by("id").values_list("id", "item", "item__source_task_id")
    for version_id, item_id, source_task_id in origins:
        evidence.origins[version_id] = item_id, source_task_id
        evidence.by_item[item_id] |= evidence.by_version[version_id]
    return evidence


def runs_of(item: MemoryItem) -> QuerySet[Run]:
    """Find the runs that were given the item, newest first."""
    runs = Run.objects.filter(workspace=item.workspace_id, pk__in=_recalls_of(item).values("run"))
    runs = runs.select_related("task").defer("draft", "task__brief", "task__criteria")
    return runs.order_by("-started_at", "id")


def count_runs(item: MemoryItem) -> int:
    """Count the runs that were given the item. Most had its current wording, which needs no DISTINCT."""
    current = Recalled.objects.filter(memoryversion=item.current_id)
    earlier_ids = list(item.versions.exclude(pk=item.current_id).values_list("id", flat=True))
    earlier = Recalled.objects.filter(memoryversion__in=earlier_ids)
    only_earlier = earlier.exclude(Exists(current.filter(run=OuterRef("run"))))
    return current.count() + only_earlier.values("run").distinct().count()


def _recalls_of(item: MemoryItem) -> QuerySet[Any]:
    """Find its recalls. Given the ids themselves, PostgreSQL can tell a common lesson from a rare one."""
    return Recalled.objects.filter(memoryversion__in=list(item.versions.values_list("id", flat=True)))


def uses_in(runs: Sequence[Run], item: MemoryItem) -> list[LessonUse]:
    """Pair each run with its last standing verdict."""
    standing = Verdict.objects.standing().filter(output__run__in=runs).order_by("seq")
    verdicts = {
        verdict.output.run_id: verdict for verdict in standing.select_related("output").defer("output__text")
    }
    load_comments(verdicts.values())
    current = set(
        Recalled.objects.filter(run__in=runs, memoryversion=item.current_id).values_list("run", flat=True)
    )
    return [LessonUse(run, verdicts.get(run.id), run.id not in current) for run in runs]


def with_teachings(verdicts: Sequence[Verdict]) -> list[tuple[Verdict, list[MemoryChange]]]:
    """Pair each verdict with a change for each memory item that it made, suggested or strengthened."""
    links = Verdict.changes.through.objects.filter(
        verdict__in=verdicts,
        memorychange__undone_at=None,
        memorychange__item__joined_to=None,
        memorychange__action__in=_TEACHING,
    )
    words = "memorychange__item__current"
    taught: defaultdict[str, dict[str, MemoryChange]] = defaultdict(dict)
    for link in links.select_related(words).defer(f"{words}__embedding").order_by("memorychange"):
        taught[link.verdict_id].setdefault(link.memorychange.item_id, link.memorychange)
    return [(verdict, list(taught[verdict.id].values())) for verdict in verdicts]


def taught_in(task: Task) -> dict[int, list[MemoryItem]]:
    """Return what each standing verdict made or strengthened, by its place in the transcript."""
    pairs = with_teachings(list(task.verdicts.filter(undone_at=None).only("seq", "task")))
    return {verdict.seq: [change.item for change in changes] for verdict, changes in pairs if changes}


def past_failures(item: MemoryItem) -> tuple[int, int]:
    """Count the recently approved outputs in a lesson's situation that fail its check, and all of them."""
    results = approved_under(item.current)
    if item.current.when:
        scopes = Scopes(item.workspace)
        is_placed = item.current in scopes.lessons
        results = [
            (verdict, passes)
            for verdict, passes in results
            if is_placed and scopes.place(item.current, task_text(verdict.task)) == Place.INSIDE
        ]
    return sum(not passes for _, passes in results), len(results)


def _first_verdicts(workspace: Workspace) -> QuerySet[Verdict]:
    """Find each task's first verdict: five rounds on one hard task are not five pieces of evidence."""
    counted = Verdict.objects.on_the_worker().filter(output__run__isnull=False)
    earlier = counted.filter(task=OuterRef("task"), seq__lt=OuterRef("seq"))
    return counted.filter(~Exists(earlier), workspace=workspace)


@dataclass(frozen=True)
class RetirementOffer:
    item: MemoryItem
    reason: Reason
    summary: str


def offers_in(workspace: Workspace) -> list[RetirementOffer]:
    """List the offers to retire a workspace's lessons, the strongest evidence first."""
    last_kept = _last_kept(workspace)
    harmful = _with_bad_verdicts(workspace, evidence_in(workspace), last_kept)
    offers = _overruled(workspace.memory.all()) + harmful
    offers += _never_recalled(workspace, workspace.memory.all(), last_kept)
    return list({offer.item.id: offer for offer in reversed(offers)}.values())[::-1]


def count_offers(workspace: Workspace) -> int:
    """Count the offers. New verdicts may take minutes to count; what is done to a lesson counts at once."""
    answers = (*_KEEPING, Action.RETIRE, Action.REPLACED, Action.REWORD)
    answered = MemoryChange.objects.filter(item__in=workspace.memory.lessons(), action__in=answers)
    last = answered.exclude(by_kind=ActorKind.SYSTEM).aggregate(last=Max("id"))["last"]
    resting = workspace.memory.lessons().active().filter(check_is_resting=True).count()
    key = f"offers:{workspace.id}:{last}:{resting}"
    return cache.get_or_set(key, lambda: len(offers_in(workspace)), COUNT_SECONDS) or 0


def offer_for(item: MemoryItem, evidence: Evidence | None = None) -> RetirementOffer | None:
    workspace, last_kept = item.workspace, _last_kept(item.workspace)
    offers = _overruled(workspace.memory.filter(pk=item.pk)) if item.check_is_resting else []
    offers += _with_bad_verdicts(workspace, evidence or evidence_in(workspace), last_kept)
    offers += _never_recalled(workspace, workspace.memory.filter(pk=item.pk), last_kept)
    return next((offer for offer in offers if offer.item == item), None)


@transaction.atomic
def accept_offer(item: MemoryItem, *, by: Actor) -> None:
    set_active(item, False, by=by, reason=_standing_offer(item, by).summary)


@transaction.atomic
def dismiss_offer(item: MemoryItem, *, by: Actor) -> None:
    mark_kept(item, by=by, reason=_standing_offer(item, by).summary)
    MemoryItem.objects.filter(pk=item.pk, check_is_resting=True).change(check_is_resting=False)


def _standing_offer(item: MemoryItem, by: Actor) -> RetirementOffer:
    by.require(Role.REVIEWER, item.workspace_id)
    lock_workspace(item.workspace_id)
    if offer := offer_for(item):
        return offer
    raise Refused(f"This {item.kind} is not offered for retirement now.")


def _last_kept(workspace: Workspace) -> dict[str, datetime]:
    lessons = workspace.memory.lessons()
    vouching = MemoryChange.objects.filter(item__in=lessons, action__in=_KEEPING, undone_at=None)
    return dict(vouching.order_by().values_list("item").annotate(Max("created_at")))


def _overruled(among: MemoryItemQuerySet) -> list[RetirementOffer]:
    resting = among.lessons().active().checked().filter(check_is_resting=True)
    summary = "People have approved outputs that fail its check, so the check sends nothing back."
    return [RetirementOffer(item, "overruled", summary) for item in resting.select_related("current")]


def _with_bad_verdicts(
    workspace: Workspace, evidence: Evidence, last_kept: dict[str, datetime]
) -> list[RetirementOffer]:
    # Wordings that were in the same tasks cannot be told apart, so they are one comparison.
    groups: dict[tuple[int, int], list[int]] = {}
    for version_id in evidence.origins:
        sides = evidence.sides(version_id)
        if min(side.bit_count() for side in sides) >= LEAST_TASKS:
            groups.setdefault(sides, []).append(version_id)
    most_chance = MOST_CHANCE / max(len(groups), 1)
    suspects = [
        (sides, each) for sides in _suspects(evidence, list(groups), most_chance) for each in groups[sides]
    ]
    in_use = workspace.memory.active().filter(current__in=[version_id for _, version_id in suspects])
    items = {item.current_id: item for item in in_use.select_related("current")}
    offers = []
    for (with_it, without_it), version_id in suspects:
        if item := items.get(version_id):
            since = last_kept.get(item.id)
            comparison = evidence.between(
                with_it & evidence.judged_after(since) if since else with_it, without_it
            )
            if _is_worse(comparison, most_chance):
                offers.append(
                    RetirementOffer(item, "bad_verdicts", _in_words(comparison, is_renewed=bool(since)))
                )
    return offers


def _suspects(evidence: Evidence, groups: list[tuple[int, int]], most_chance: float) -> list[tuple[int, int]]:
    """Pick the groups that do worse. A bad lesson makes all beside it look bad, so others must also do worse
    away from it."""
    worse = [sides for sides in groups if _is_worse(evidence.between(*sides), most_chance)]
    found: list[tuple[int, int]] = []
    explained = 0
    for with_it, without_it in sorted(worse, key=lambda sides: evidence.between(*sides).chance):
        is_twin = any(with_it == tasks for tasks, _ in found)
        if is_twin or _is_worse(evidence.between(with_it & ~explained, without_it & ~explained), most_chance):
            found.append((with_it, without_it))
            explained |= with_it
    return found


def _is_worse(comparison: Comparison, most_chance: float) -> bool:
    with_it, without_it = comparison.with_it, comparison.without_it
    return (
        min(with_it.out_of, without_it.out_of) >= LEAST_TASKS
        and with_it.percent - without_it.percent >= LEAST_POINTS
        and comparison.chance <= most_chance
    )


def _in_words(comparison: Comparison, *, is_renewed: bool) -> str:
    with_it, without_it = comparison.with_it, comparison.without_it
    return (
        f"{'Since it was last kept, ' if is_renewed else ''}"
        f"{with_it.count} of {with_it.out_of} tasks with it were corrected ({with_it.percent}%), "
        f"against {without_it.count} of {without_it.out_of} without it ({without_it.percent}%)."
    )


def _never_recalled(
    workspace: Workspace, among: MemoryItemQuerySet, last_kept: dict[str, datetime]
) -> list[RetirementOffer]:
    # One step into the index for each wording. Asked whether a recall exists, PostgreSQL reads them all.
    following = Recalled.objects.filter(memoryversion__gte=OuterRef("pk")).order_by("memoryversion")
    lessons = among.lessons().active()
    recalled = MemoryVersion.objects.filter(
        item__in=lessons, pk=Subquery(following.values("memoryversion")[:1])
    )
    others = lessons.exclude(pk__in=list(recalled.values_list("item", flat=True)))
    unused = list(others.select_related("current").defer("current__embedding").order_by("created_at"))
    if not unused:
        return []
    # A run that never asked for memory says nothing about one lesson.
    runs = workspace.runs.filter(Exists(Recalled.objects.filter(run=OuterRef("pk"))))
    latest = runs.filter(started_at__gt=unused[0].created_at).order_by("-started_at")[:RUNS_READ]
    starts = sorted(latest.values_list("started_at", flat=True))
    accepted = MemoryChange.objects.filter(item__in=among.lessons(), action=Action.ACCEPT)
    accepted_at = dict(accepted.values_list("item", "created_at"))
    offers = []
    for item in unused:
        # A suggestion could not be recalled while it waited.
        made_at = accepted_at.get(item.id, item.created_at)
        missed = len(starts) - bisect_right(starts, made_at)
        kept_at = last_kept.get(item.id, made_at)
        new = len(starts) - bisect_right(starts, kept_at)
        # Beyond the runs that were read, the time stands in for their number.
        is_older = missed == RUNS_READ
        has_doubled = timezone.now() - kept_at >= kept_at - made_at if is_older else new >= missed - new
        if new >= LEAST_RUNS and has_doubled:
            which = f"last {missed:,} runs" if is_older else f"{missed:,} runs since it was made"
            summary = f"None of the {which} was given it."
            offers.append(RetirementOffer(item, "never_recalled", summary))
    return offers
