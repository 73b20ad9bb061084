"""Named sets of tasks. A figure counts one, and its link lists the same one."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from django.db import models
from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet, Subquery

from foundation.accounts.actors import SUPERVISOR, ActorKind
from foundation.errors import Refused
from foundation.llm.models import ModelCall
from reviews.judge.models import Assessment
from reviews.models import Verdict
from reviews.scorecards.queries import REVISIONS
from supervision.models import Redirect
from tasks.models import Event, Run, Task, TaskQuerySet
from tasks.states import JUDGED, State
from workspaces.rollups.queries import has_subtotals

Kind, Outcome = Verdict.Kind, Assessment.Outcome
APPROVALS = (Kind.APPROVE, Kind.EDIT)
PRESETS = {"1d": "24 hours", "7d": "7 days", "30d": "30 days", "90d": "90 days", "365d": "A year"}
DEFAULT_PRESET = "30d"
MOST_DAYS = 366
EARLIEST = date(2000, 1, 1)


class Reviewers(models.TextChoices):
    # Whose verdicts scorecards and learning curves count.
    OVERALL = "overall", "People and agents"
    PEOPLE = "people", "People"
    JUDGE = "judge", "The built-in judge"
    AGENTS = "agents", "Supervisor agents"

    @property
    def signed(self) -> Q:
        """Selects their verdicts."""
        people, judge = Q(by_kind=ActorKind.PERSON), Q(by_id=SUPERVISOR.id)
        return {"overall": ~judge, "people": people, "judge": judge, "agents": ~people & ~judge}[self.value]


SEPARATE_REVIEWERS = (Reviewers.PEOPLE, Reviewers.JUDGE, Reviewers.AGENTS)


@dataclass(frozen=True)
class _Source:
    """Rows that each name a task, and the sets that are picked from them."""

    rows: QuerySet[Any]
    sets: dict[str, Q]
    task: str = "id"
    workspace: str = "workspace_id"
    # Such rows from before the period, if a task can be in a set more than once.
    earlier: QuerySet[Any] | None = None


# The stretch of time that figures are counted over.


@dataclass(frozen=True)
class Period:
    """From `start`, up to but not including `end`."""

    start: datetime
    end: datetime

    @property
    def before(self) -> "Period":
        """Just as long, and ending where this one starts."""
        return Period(self.start - (self.end - self.start), self.start)

    def holds(self, field: str = "created_at") -> Q:
        return Q(**{f"{field}__gte": self.start, f"{field}__lt": self.end})


def count_tasks(workspace_ids: Collection[str], period: Period) -> defaultdict[str, Counter[str]]:
    """The size of every set, for each workspace. Over several periods, add them up `without_repeats`."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for source in _sources(workspace_ids, period):
        sizes = {
            f"{name}_size": Count(source.task, filter=which, distinct=source.task != "id")
            for name, which in source.sets.items()
        }
        for workspace_id, *found in source.rows.order_by().values_list(source.workspace).annotate(**sizes):
            counts[workspace_id].update(dict(zip(source.sets, found, strict=True)))
        for workspace_id, name, last_seen in _repeats(source):
            counts[workspace_id][f"{name}@{last_seen.isoformat()}"] += 1
    return counts


def without_repeats(counts: Counter[str], period: Period) -> Counter[str]:
    """A task that was counted in several parts of the period counts once."""
    sizes: Counter[str] = Counter()
    for key, count in counts.items():
        name, _, last_seen = key.partition("@")
        if not last_seen:
            sizes[name] += count
        elif datetime.fromisoformat(last_seen) >= period.start:
            sizes[name] -= count
    return sizes


def _repeats(source: _Source) -> Iterator[tuple[str, str, datetime]]:
    """For each task that is in a set and was in it before the period: its workspace, the set, and when."""
    if source.earlier is None:
        return
    latest = {
        f"{name}_at": Max("created_at", filter=which)
        for name, which in source.sets.items()
        if name.endswith(("_reviewed", "_escalated"))
    }

    def moments(rows: QuerySet[Any], tasks: Any) -> Any:
        of_tasks = rows.filter(**{f"{source.task}__in": tasks}).order_by()
        return of_tasks.values_list(source.workspace, source.task).annotate(**latest)

    before = {task: found for _, task, *found in moments(source.earlier, source.rows.values(source.task))}
    for workspace_id, task, *found in moments(source.rows, list(before)) if before else ():
        for name, now, then in zip(latest, found, before[task], strict=True):
            if now and then:
                yield workspace_id, name.removesuffix("_at"), then


def tasks_in(name: str, workspace_ids: Collection[str], period: Period) -> TaskQuerySet:
    source = next(source for source in _sources(workspace_ids, period) if name in source.sets)
    rows: Any = source.rows.filter(source.sets[name])
    tasks: TaskQuerySet = rows if rows.model is Task else Task.objects.filter(pk__in=rows.values(source.task))
    # True of them all, and a list of the newest need not pass over later ones.
    return tasks.filter(created_at__lt=period.end)


def finished_tasks(workspace_ids: Collection[str], period: Period) -> TaskQuerySet:
    """Without those that a person did by hand."""
    closing = Verdict.objects.standing().filter(task=OuterRef("pk"), kind__in=(*APPROVALS, Kind.REJECT))
    ended = Task.objects.filter(
        period.holds("state_changed_at"), workspace__in=workspace_ids, state__in=JUDGED
    )
    # Asked whether one exists, PostgreSQL may read every verdict first.
    closed = ended.alias(closing=Subquery(closing.order_by().values("kind")[:1]))
    return closed.filter(Q(is_unreviewed=True) | Q(closing__isnull=False))


def questions(workspace_ids: Collection[str], period: Period) -> QuerySet[Event]:
    """On the tasks that were received in the period."""
    return Event.objects.filter(
        period.holds("task__created_at"), task__workspace__in=workspace_ids, kind=Event.Kind.QUESTION
    )


def moved_by_a_change(task: str) -> Exists:
    """Such as a merge. Nothing else moves a task in the supervisor's name, and it is nobody's mistake."""
    return Exists(Redirect.objects.filter(source=OuterRef(task), by_id=SUPERVISOR.id))


def _sources(ids: Collection[str], period: Period) -> list[_Source]:
    runs = Run.objects.filter(task=OuterRef("pk"))
    approved = Q(state=State.APPROVED)
    reported = ModelCall.objects.filter(
        task_id=OuterRef("task_id"), purpose=ModelCall.Purpose.WORK, created_at__gt=OuterRef("started_at")
    )
    return [
        _Source(
            Task.objects.filter(period.holds(), ~moved_by_a_change("pk"), workspace__in=ids),
            {"received": Q(), "started": Q(Exists(runs))},
        ),
        _Source(questions(ids, period), {"asked": Q()}, "task_id", "task__workspace_id"),
        _Source(
            finished_tasks(ids, period),
            {
                "finished": Q(),
                "approved": approved,
                "unreviewed": Q(is_unreviewed=True),
                "approved_outside": approved & Q(Exists(runs.exclude(token=None).filter(~Exists(reported)))),
            },
        ),
        _Source(
            Verdict.objects.standing().filter(period.holds(), workspace__in=ids),
            {f"{who}_{name}": who.signed & which for who in Reviewers for name, which in _verdict_sets(who)},
            "task_id",
            earlier=Verdict.objects.standing().filter(created_at__lt=period.start),
        ),
        _judges_findings(ids, period),
    ]


def _verdict_sets(who: Reviewers) -> list[tuple[str, Q]]:
    outcomes = [("approved", Q(kind__in=APPROVALS)), ("rejected", Q(kind=Kind.REJECT))]
    if who == Reviewers.JUDGE:
        return outcomes
    # As `Verdicts.first_pass`.
    first = Q(is_first=True, cause=Verdict.Cause.WORKER)
    return [
        *(outcomes if who in SEPARATE_REVIEWERS else ()),
        ("first", first),
        ("first_approved", first & Q(kind=Kind.APPROVE)),
        ("first_revised", first & Q(kind__in=REVISIONS)),
        ("first_rejected", first & Q(kind=Kind.REJECT)),
        ("reviewed", Q()),
        ("escalated", Q(kind=Kind.ESCALATE)),
    ]


def _judges_findings(ids: Collection[str], period: Period) -> _Source:
    """Not its verdicts: where a person has the last word, only the faults that it finds become verdicts."""
    earlier = Assessment.objects.filter(output__task=OuterRef("output__task"), pk__lt=OuterRef("pk"))
    first = ~Q(Exists(earlier))
    decided = Q(outcome__in=(Outcome.PASSED, Outcome.FAILED))
    sets = {
        "judge_first": decided & first,
        "judge_first_approved": Q(outcome=Outcome.PASSED) & first,
        "judge_first_revised": Q(outcome=Outcome.FAILED) & first,
        "judge_first_rejected": Q(pk=None),
        "judge_reviewed": Q(),
        "judge_escalated": ~decided,
    }
    rows = Assessment.objects.filter(period.holds(), workspace__in=ids)
    return _Source(
        rows, sets, "output__task_id", earlier=Assessment.objects.filter(created_at__lt=period.start)
    )


def period_of(preset: str, first: date | None, last: date | None, *, now: datetime) -> Period:
    """Days, which are UTC's and include both ends, override the preset. No period reaches into the
    future, or it would look quieter than the one before. In a large installation a preset of several days
    ends at the last midnight, since a part of a day has to be counted row by row."""
    if first is None and last is None:
        if preset not in PRESETS:
            raise Refused(f"The period must be one of {', '.join(PRESETS)}.")
        days = int(preset.removesuffix("d"))
        end = _midnight(now.date()) if days > 1 and has_subtotals() else now
        return Period(end - timedelta(days=days), end)
    if first is None:
        raise Refused("Give the first day as well.")
    if not EARLIEST <= first <= now.date():
        raise Refused(f"The first day must be between {EARLIEST} and today.")
    last = min(last or date.max, now.date())
    if last < first:
        raise Refused("The last day cannot be before the first.")
    if (last - first).days >= MOST_DAYS:
        raise Refused(f"A period can have {MOST_DAYS} days at most.")
    return Period(_midnight(first), min(_midnight(last + timedelta(days=1)), now))


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)
