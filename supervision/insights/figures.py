"""A worker's figures for a period. The number of queries is the same for any number of workers."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from math import sqrt
from typing import Any

from django.db import connection
from django.db.models import Case, Count, F, FloatField, Func, OuterRef, Subquery, Sum, When
from django.db.models.functions import Coalesce, Greatest

from foundation.statistics import Rate, Z
from reviews.models import Verdict
from supervision.insights.selections import (
    Period,
    Reviewers,
    count_tasks,
    finished_tasks,
    questions,
    without_repeats,
)
from tasks.models import Run, TaskQuerySet
from workspaces.models import Workspace
from workspaces.rollups import queries
from workspaces.rollups.models import Recount
from workspaces.rollups.queries import Keys, Ledger, spend_of

# Times are skewed, so with fewer an interval around their mean would promise too much.
SMALLEST_MEAN = 10
SMALLEST_TREND = 5
PARTS = ("waiting", "running", "in_review")

# Each LIMIT keeps a subquery from being merged into the sums, which would work it out again for each one.
_SUMS = """
SELECT worker, SUM(waiting), SUM(waiting * waiting), SUM(running), SUM(running * running),
    SUM(in_review), SUM(in_review * in_review)
FROM (
    SELECT worker, running, in_review,
        CASE WHEN life > running + in_review THEN life - running - in_review ELSE 0 END AS waiting
    FROM ({tasks} LIMIT {no_limit}) AS timed LIMIT {no_limit}
) AS parts
GROUP BY worker
"""


@dataclass(frozen=True)
class Judged:
    """What one kind of reviewer made of the work. The first three share their sample, and add up to it."""

    first_pass: Rate
    revision: Rate
    rejection: Rate
    escalation: Rate


# The kinds of figure, and when one has really changed.


@dataclass(frozen=True)
class Tally:
    """A number of tasks. Its interval is that of a Poisson count, by the score method."""

    count: int

    @property
    def low(self) -> float:
        return self.count + Z * Z / 2 - Z * sqrt(self.count + Z * Z / 4)

    @property
    def high(self) -> float:
        return self.count + Z * Z / 2 + Z * sqrt(self.count + Z * Z / 4)


@dataclass(frozen=True)
class Mean:
    """Seconds for each of `count` tasks."""

    count: int = 0
    total: float = 0
    squares: float = 0

    @property
    def seconds(self) -> float:
        return self.total / self.count if self.count else 0.0

    @property
    def low(self) -> float:
        return max(self.seconds - self._margin, 0)

    @property
    def high(self) -> float:
        return self.seconds + self._margin

    @property
    def _margin(self) -> float:
        freedom = max(self.count - 1, 1)
        variance = max(self.squares - self.total * self.seconds, 0) / freedom
        # Student's t, by the first term of its expansion around the normal.
        return (Z + (Z**3 + Z) / (4 * freedom)) * sqrt(variance / max(self.count, 1))


@dataclass(frozen=True)
class Cost:
    """Dollars spent for `count` approved tasks."""

    count: int
    dollars: Decimal
    unpriced_calls: int
    # Those whose outside agent did not report what it spent on its own model.
    outside_tasks: int

    @property
    def is_complete(self) -> bool:
        return not (self.unpriced_calls or self.outside_tasks)

    @property
    def each(self) -> Decimal | None:
        """A lower bound unless `is_complete`. None if nothing is approved, or nothing is known."""
        return self.dollars / self.count if self.count and (self.dollars or self.is_complete) else None


@dataclass(frozen=True)
class Figures:
    """`sums` has the size of each set in `selections`, and other totals that add up across workers."""

    sums: Counter[str] = field(default_factory=Counter)
    dollars: Decimal = Decimal(0)

    @property
    def is_empty(self) -> bool:
        return not any(self.sums.values())

    @property
    def volume(self) -> Tally:
        return Tally(self.sums["received"])

    @property
    def people(self) -> Judged:
        return self.judged_by(Reviewers.PEOPLE)

    @property
    def unreviewed(self) -> Tally:
        return Tally(self.sums["unreviewed"])

    @property
    def asked(self) -> Rate:
        return self.rate("asked", "started")

    @property
    def question_count(self) -> int:
        return self.sums["questions"]

    @property
    def waiting(self) -> Mean:
        return self._mean("waiting")

    @property
    def running(self) -> Mean:
        return self._mean("running")

    @property
    def in_review(self) -> Mean:
        return self._mean("in_review")

    @property
    def cost(self) -> Cost:
        sums = self.sums
        return Cost(sums["approved"], self.dollars, sums["unpriced_calls"], sums["approved_outside"])

    def judged_by(self, who: Reviewers) -> Judged:
        return Judged(
            first_pass=self.rate(f"{who}_first_approved", f"{who}_first"),
            revision=self.rate(f"{who}_first_revised", f"{who}_first"),
            rejection=self.rate(f"{who}_first_rejected", f"{who}_first"),
            escalation=self.rate(f"{who}_escalated", f"{who}_reviewed"),
        )

    def rate(self, name: str, out_of: str) -> Rate:
        # Work goes on between the queries that count the two.
        return Rate(self.sums[name], max(self.sums[name], self.sums[out_of]))

    def _mean(self, part: str) -> Mean:
        return Mean(self.sums["finished"], self.sums[part], self.sums[f"{part}_squares"])


def figures_of(workspace_ids: Iterable[str], start: datetime, end: datetime) -> Figures:
    """Pooled over those workspaces."""
    return pooled(figures_by_workspace(set(workspace_ids), Period(start, end)).values())


def pooled(figures: Collection[Figures]) -> Figures:
    sums: Counter[str] = Counter()
    for each in figures:
        sums.update(each.sums)
    return Figures(sums, sum((each.dollars for each in figures), Decimal(0)))


def figures_by_workspace(workspace_ids: Collection[str], period: Period) -> dict[str, Figures]:
    totals = WORK.total(period.start, period.end, workspace_ids)
    sums = {each: without_repeats(totals[each], period) for each in workspace_ids}
    spends = spend_of(workspace_ids, period.start, period.end)
    for workspace_id, spend in spends.items():
        sums[workspace_id].update(calls=spend.calls, unpriced_calls=spend.unpriced_calls)
    return {
        each: Figures(sums[each], spends[each].cost if each in spends else Decimal(0))
        for each in workspace_ids
    }


def _count(start: datetime, end: datetime, keys: Keys) -> queries.Figures:
    period = Period(start, end)
    workspace_ids = list(Workspace.objects.values_list("id", flat=True)) if keys is None else keys
    sums = count_tasks(workspace_ids, period)
    asked = questions(workspace_ids, period).order_by().values_list("task__workspace_id")
    for workspace_id, count in asked.annotate(count=Count("*")):
        sums[workspace_id]["questions"] = count
    for workspace_id, seconds in sum_times(workspace_ids, period):
        sums[workspace_id].update(seconds)
    return sums


WORK = Ledger("tasks", Recount.Subject.TASKS, _count)


Measure = Rate | Tally | Mean | Cost


def value_of(measure: Measure) -> float | None:
    match measure:
        case Rate():
            return measure.share if measure.out_of else None
        case Tally():
            return measure.count
        case Mean():
            return measure.seconds if measure.count else None
        case Cost():
            return None if measure.each is None else float(measure.each)


def size_of(measure: Measure) -> int:
    return measure.out_of if isinstance(measure, Rate) else measure.count


def interval_of(measure: Measure) -> tuple[float, float] | None:
    """At 95%."""
    if isinstance(measure, Cost) or value_of(measure) is None:
        return None
    if isinstance(measure, Mean) and measure.count < SMALLEST_MEAN:
        return None
    return max(measure.low, 0), measure.high


def real_change(now: Measure, before: Measure) -> int:
    """1 for a rise and -1 for a fall, if the two intervals do not overlap. Otherwise 0."""
    ours, theirs = interval_of(now), interval_of(before)
    # With nothing before, a new worker would be really up in everything.
    if ours is None or theirs is None or not size_of(before):
        return 0
    if isinstance(now, Rate) and min(size_of(now), size_of(before)) < SMALLEST_TREND:
        return 0
    return (ours[0] > theirs[1]) - (ours[1] < theirs[0])


# Where the time of a finished task went. The three parts add up to its whole life.


class _Seconds(Func):
    """The first moment less the second. Django's own subtraction calls Python for each row on SQLite."""

    template = "CAST(EXTRACT(EPOCH FROM %(expressions)s) AS double precision)"
    arg_joiner = " - "
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "((julianday(%(expressions)s)) * 86400)"
        return self.as_sql(compiler, connection, template=template, arg_joiner=") - julianday(")


def _with_times(tasks: TaskQuerySet) -> Any:
    """Adds `life`, `running` and `in_review`, in seconds."""
    runs = Run.objects.filter(task=OuterRef("pk"))
    decisions = Verdict.objects.standing().filter(task=OuterRef("pk")).exclude(kind=Verdict.Kind.ESCALATE)
    handed_in = Coalesce("output__run__ended_at", "output__created_at")
    until_passed = Case(When(is_unreviewed=True, then=_Seconds("state_changed_at", handed_in)), default=0.0)
    return tasks.alias(
        life=_Seconds("state_changed_at", "created_at"),
        running=_total(runs, _Seconds("ended_at", "started_at")),
        in_review=_total(decisions, _Seconds("created_at", handed_in)) + Coalesce(until_passed, 0.0),
    )


def longest_first(tasks: TaskQuerySet, part: str) -> Any:
    """Adds `seconds`, which is one of `PARTS`."""
    seconds = Greatest(F("life") - F("running") - F("in_review"), 0.0) if part == "waiting" else F(part)
    return _with_times(tasks).annotate(seconds=seconds).order_by("-seconds", "id")


def sum_times(workspace_ids: Collection[str], period: Period) -> Iterator[tuple[str, Counter[str]]]:
    """For each workspace, the sum of each part and of its squares."""
    if not workspace_ids:
        return
    timed = _with_times(finished_tasks(workspace_ids, period))
    columns = {name: F(name) for name in ("life", "running", "in_review")}
    sql, parameters = (
        timed.annotate(**columns).values(*columns, worker=F("workspace_id")).query.sql_with_params()
    )
    names = [name for part in PARTS for name in (part, f"{part}_squares")]
    with connection.cursor() as cursor:
        cursor.execute(_SUMS.format(tasks=sql, no_limit=2**62), parameters)
        rows = cursor.fetchall()
    for workspace_id, *sums in rows:
        yield workspace_id, Counter(dict(zip(names, sums, strict=True)))


def _total(rows: Any, seconds: Func) -> Coalesce:
    return Coalesce(Subquery(rows.order_by().values("task").annotate(sum=Sum(seconds)).values("sum")), 0.0)
