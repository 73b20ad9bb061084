"""Where the time of a finished task went. The three parts add up to its whole life."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from django.db import connection
from django.db.models import Case, F, FloatField, Func, OuterRef, Subquery, Sum, When
from django.db.models.functions import Coalesce, Greatest

from reviews.models import Verdict
from supervision.insights.periods import Period
from supervision.insights.selections import finished_tasks
from tasks.models import Run, Tasks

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


class _Seconds(Func):
    """The first moment less the second. Django's own subtraction calls Python for each row on SQLite."""

    template = "CAST(EXTRACT(EPOCH FROM %(expressions)s) AS double precision)"
    arg_joiner = " - "
    output_field = FloatField()

    def as_sqlite(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "((julianday(%(expressions)s)) * 86400)"
        return self.as_sql(compiler, connection, template=template, arg_joiner=") - julianday(")


def _with_times(tasks: Tasks) -> Any:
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


def longest_first(tasks: Tasks, part: str) -> Any:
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
