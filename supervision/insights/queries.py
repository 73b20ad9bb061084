"""Periods, and the named sets of tasks in one. A figure counts a set, and its link lists the same set."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any

from django.db import models
from django.db.models import Case, Count, Exists, F, Func, Max, OuterRef, Q, QuerySet, Subquery, Sum, When
from django.db.models.functions import Coalesce, Greatest

from foundation.accounts.actors import SUPERVISOR, ActorKind
from foundation.database.prepared import prepared
from foundation.errors import Refused
from foundation.llm.models import ModelCall
from reviews.judge.models import Assessment
from reviews.models import Verdict
from reviews.scorecards.queries import REVISIONS
from supervision.models import Redirect
from tasks.models import Event, Output, Run, Task, TaskQuerySet
from tasks.states import JUDGED, State
from workspaces.models import Workspace
from workspaces.rollups.models import Recount
from workspaces.rollups.queries import Figures, Keys, Ledger, has_subtotals, no_figures

Kind, Outcome = Verdict.Kind, Assessment.Outcome
APPROVALS = (Kind.APPROVE, Kind.EDIT)
PRESETS = {"1d": "24 hours", "7d": "7 days", "30d": "30 days", "90d": "90 days", "365d": "A year"}
DEFAULT_PRESET = "30d"
MOST_DAYS = 366
EARLIEST = date(2000, 1, 1)
# Where the time of a finished task went. They add up to its whole life.
PARTS = ("waiting", "running", "in_review")
_OF_FINISHED = ("approved", "unreviewed", "approved_outside")


class Reviewers(models.TextChoices):
    # Whose verdicts scorecards and learning curves count.
    OVERALL = "overall", "People and agents"
    PEOPLE = "people", "People"
    JUDGE = "judge", "The built-in judge"
    AGENTS = "agents", "Supervisor agents"

    @property
    def signed(self) -> Q:
        """Select their verdicts."""
        people, judge = Q(by_kind=ActorKind.PERSON), Q(by_id=SUPERVISOR.id)
        return {"overall": ~judge, "people": people, "judge": judge, "agents": ~people & ~judge}[self.value]


SEPARATE_REVIEWERS = (Reviewers.PEOPLE, Reviewers.JUDGE, Reviewers.AGENTS)
# The sets that a task can be in on several days.
_REPEATABLE = {f"{who}_{name}" for who in Reviewers for name in ("reviewed", "escalated")}


@dataclass(frozen=True)
class Period:
    """The time from `start`, up to but not including `end`."""

    start: datetime
    end: datetime

    @property
    def before(self) -> "Period":
        """The equally long period that ends where this one starts."""
        return Period(self.start - (self.end - self.start), self.start)

    def holds(self, name: str = "created_at") -> Q:
        return Q(**{f"{name}__gte": self.start, f"{name}__lt": self.end})


def period_of(
    preset: str, first: date | None, last: date | None, *, now: datetime, zone: tzinfo = UTC
) -> Period:
    """Make the period of a preset or of some days. The zone's days, which include both ends, override the
    preset. No period reaches into the future, or it would look quieter than the one before. In a large
    installation a preset of several days ends at the last midnight, since a part of a day has to be counted
    row by row."""
    if first is None and last is None:
        if preset not in PRESETS:
            raise Refused(f"The period must be one of {', '.join(PRESETS)}.")
        days = int(preset.removesuffix("d"))
        end = _midnight(now.date()) if days > 1 and has_subtotals() else now
        return Period(end - timedelta(days=days), end)
    if first is None:
        raise Refused("Give the first day as well.")
    today = now.astimezone(zone).date()
    if not EARLIEST <= first <= today:
        raise Refused(f"The first day must be between {EARLIEST} and today.")
    last = min(last or date.max, today)
    if last < first:
        raise Refused("The last day cannot be before the first.")
    if (last - first).days >= MOST_DAYS:
        raise Refused(f"A period can have {MOST_DAYS} days at most.")
    return Period(_midnight(first, zone), min(_midnight(last + timedelta(days=1), zone), now))


def _midnight(day: date, zone: tzinfo = UTC) -> datetime:
    return datetime.combine(day, time(), zone).astimezone(UTC)


@dataclass(frozen=True)
class _Source:
    """Rows of a period that each name a task, and the sets that are picked from them."""

    rows: QuerySet[Any]
    sets: dict[str, Q]
    task: str = "id"
    workspace: str = "workspace_id"
    # Such rows of any time, if a task can be in a set more than once.
    history: QuerySet[Any] | None = None
    # Counted beside the sets.
    totals: dict[str, Count] = field(default_factory=dict)


_SourceOf = Callable[[Collection[str], Period], _Source]


def tasks_in(name: str, workspace_ids: Collection[str], period: Period) -> TaskQuerySet:
    sources = (
        each(workspace_ids, period) for each in (_received, _asked, _finished, _verdicts, _assessments)
    )
    source = next(each for each in sources if name in each.sets)
    rows: Any = source.rows.filter(source.sets[name])
    tasks: TaskQuerySet = rows if rows.model is Task else Task.objects.filter(pk__in=rows.values(source.task))
    # True of them all, and a list of the newest need not pass over later ones.
    return tasks.filter(created_at__lt=period.end)


def moved_by_a_change(task: str) -> Exists:
    """Select the tasks that a change to the team moved, such as a merge. Nothing else moves a task in the
    supervisor's name, and it is nobody's mistake."""
    return Exists(Redirect.objects.filter(source=OuterRef(task), by_id=SUPERVISOR.id))


def _received(ids: Collection[str], period: Period) -> _Source:
    tasks = Task.objects.filter(period.holds(), ~moved_by_a_change("pk"), workspace__in=ids)
    return _Source(tasks, {"received": Q(), "started": Q(Exists(Run.objects.filter(task=OuterRef("pk"))))})


def _asked(ids: Collection[str], period: Period) -> _Source:
    events = Event.objects.filter(period.holds("task__created_at"), task__workspace__in=ids)
    rows = events.filter(kind=Event.Kind.QUESTION)
    return _Source(rows, {"asked": Q()}, "task_id", "task__workspace_id", totals={"questions": Count("*")})


def _finished(ids: Collection[str], period: Period) -> _Source:
    """Pick the tasks that were approved, rejected or passed, without those that a person did by hand."""
    closing = Verdict.objects.standing().filter(task=OuterRef("pk"), kind__in=(*APPROVALS, Kind.REJECT))
    ended = Task.objects.filter(period.holds("state_changed_at"), workspace__in=ids, state__in=JUDGED)
    # Asked whether one exists, PostgreSQL may read every verdict first.
    closed = ended.alias(closing=Subquery(closing.order_by().values("kind")[:1]))
    reported = ModelCall.objects.filter(
        task_id=OuterRef("task_id"), purpose=ModelCall.Purpose.WORK, created_at__gt=OuterRef("started_at")
    )
    unreported = Run.objects.filter(~Exists(reported), task=OuterRef("pk")).exclude(token=None)
    sets = {
        "finished": Q(),
        "approved": Q(state=State.APPROVED),
        "unreviewed": Q(is_unreviewed=True),
        "approved_outside": Q(state=State.APPROVED) & Q(Exists(unreported)),
    }
    return _Source(closed.filter(Q(is_unreviewed=True) | Q(closing__isnull=False)), sets)


def _verdicts(ids: Collection[str], period: Period) -> _Source:
    sets = {f"{who}_{name}": who.signed & which for who in Reviewers for name, which in _verdict_sets(who)}
    verdicts = Verdict.objects.standing()
    return _Source(verdicts.filter(period.holds(), workspace__in=ids), sets, "task_id", history=verdicts)


def _verdict_sets(who: Reviewers) -> list[tuple[str, Q]]:
    outcomes = [("approved", Q(kind__in=APPROVALS)), ("rejected", Q(kind=Kind.REJECT))]
    if who == Reviewers.JUDGE:
        return outcomes
    # As `VerdictQuerySet.first_pass`.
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


def _assessments(ids: Collection[str], period: Period) -> _Source:
    """Pick the built-in judge's findings. Where a person has the last word, only faults become verdicts."""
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
    return _Source(rows, sets, "output__task_id", history=Assessment.objects.all())


def _count(start: datetime, end: datetime, keys: Keys) -> Figures:
    """Count every set and add up the times, by workspace. Read several periods' sum `without_repeats`."""
    ids = frozenset(Workspace.objects.values_list("id", flat=True) if keys is None else keys)
    sums = no_figures()
    for source in (_received, _asked, _verdicts, _assessments):
        for sizes in _sizes(start, end, source_of=source, ids=ids):
            sums[sizes.pop("worker")].update({name: size for name, size in sizes.items() if size})
    for source in (_verdicts, _assessments):
        for moments in _repeats(start, end, source_of=source, ids=ids):
            for name in _REPEATABLE:
                if moments.get(f"{name}_now") and (last_seen := moments[f"{name}_before"]):
                    sums[moments["worker"]][f"{name}@{last_seen.isoformat()}"] += 1
    for batch in _finished_rows(start, end, ids=ids).batches():
        _add_finished(sums, batch)
    return sums


def _add_finished(sums: Figures, batch: list[tuple[Any, ...]]) -> None:
    finished = defaultdict(list)
    for workspace_id, *row, life, running, in_review in batch:
        finished[workspace_id].append((*row, max(life - running - in_review, 0), running, in_review))
    for workspace_id, rows in finished.items():
        columns = dict(zip((*_OF_FINISHED, *PARTS), zip(*rows, strict=True), strict=True))
        sums[workspace_id].update({name: sum(each) for name, each in columns.items()}, finished=len(rows))
        sums[workspace_id].update({f"{part}_squares": sum(x * x for x in columns[part]) for part in PARTS})


WORK = Ledger("tasks", Recount.Subject.TASKS, _count)


def without_repeats(counts: Counter[str], period: Period) -> Counter[str]:
    """Count only once each task that was counted in several parts of the period."""
    sizes = Counter({key: count for key, count in counts.items() if "@" not in key})
    for key in counts.keys() - sizes.keys():
        name, _, last_seen = key.partition("@")
        if datetime.fromisoformat(last_seen) >= period.start:
            sizes[name] -= counts[key]
    return sizes


@prepared
def _sizes(start: datetime, end: datetime, *, source_of: _SourceOf, ids: frozenset[str]) -> Any:
    source = source_of(ids, Period(start, end))
    # A task has one first verdict and one first assessment, so those need no slow DISTINCT.
    sizes = {
        name: Count(source.task, filter=which, distinct=source.task != "id" and "_first" not in name)
        for name, which in source.sets.items()
    }
    return source.rows.order_by().values(worker=F(source.workspace)).annotate(**sizes, **source.totals)


@prepared
def _repeats(start: datetime, end: datetime, *, source_of: _SourceOf, ids: frozenset[str]) -> Any:
    """For each task with rows both in the period and before it, find when it was last in each set."""
    source, earlier = source_of(ids, period := Period(start, end)), Q(created_at__lt=start)
    assert source.history is not None
    seen = source.history.filter(earlier, **{f"{source.task}__in": source.rows.values(source.task)})
    moments = {
        f"{name}_{when}": Max("created_at", filter=source.sets[name] & within)
        for name in _REPEATABLE & source.sets.keys()
        for when, within in (("now", period.holds()), ("before", earlier))
    }
    rows = source.history.filter(**{f"{source.task}__in": seen.values(source.task)}).order_by()
    return rows.values(source.task, worker=F(source.workspace)).annotate(**moments)


@prepared
def _finished_rows(start: datetime, end: datetime, *, ids: frozenset[str]) -> Any:
    source = _finished(ids, Period(start, end))
    is_in = [models.ExpressionWrapper(source.sets[name], models.BooleanField()) for name in _OF_FINISHED]
    return source.rows.values_list("workspace_id", *is_in, *_times())


def longest_first(tasks: TaskQuerySet, part: str) -> Any:
    """Sort finished tasks by one of `PARTS`, which each then has as `seconds`."""
    life, running, in_review = _times()
    parts = Greatest(life - running - in_review, 0.0), running, in_review
    return tasks.annotate(seconds=parts[PARTS.index(part)]).order_by("-seconds", "id")


def _times() -> tuple[Any, Any, Any]:
    """Express a finished task's whole life, and how much of it was running and in review, in seconds."""
    runs = Run.objects.filter(task=OuterRef("pk"))
    decisions = Verdict.objects.standing().filter(task=OuterRef("pk")).exclude(kind=Kind.ESCALATE)
    decided = _Seconds("created_at", Coalesce("output__run__ended_at", "output__created_at"))
    # A join would read the output and the run of every task, and few pass unreviewed.
    handed_in = Output.objects.filter(pk=OuterRef("output")).values(
        at=Coalesce("run__ended_at", "created_at")
    )
    passed = Case(When(is_unreviewed=True, then=_Seconds("state_changed_at", Subquery(handed_in))))
    return (
        _Seconds("state_changed_at", "created_at"),
        _total(runs, _Seconds("ended_at", "started_at")),
        _total(decisions, decided) + Coalesce(passed, 0.0),
    )


def _total(rows: Any, seconds: Func) -> Coalesce:
    return Coalesce(Subquery(rows.order_by().values("task").annotate(sum=Sum(seconds)).values("sum")), 0.0)


class _Seconds(Func):
    """The first moment less the second. Django's own subtraction calls Python for each row on SQLite."""

    template = "date_part('epoch', %(expressions)s)"
    arg_joiner = " - "
    output_field = models.FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "((julianday(%(expressions)s)) * 86400)"
        return self.as_sql(compiler, connection, template=template, arg_joiner=") - julianday(")
