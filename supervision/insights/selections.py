"""Named sets of tasks. A figure counts one, and its link lists the same one."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.db import models
from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from foundation.accounts.actors import SUPERVISOR, ActorKind
from reviews.models import Assessment, Verdict
from supervision.insights.periods import Period
from supervision.models import Redirect
from tasks.models import Event, Run, Task, Tasks
from tasks.states import JUDGED, State

Kind, Outcome = Verdict.Kind, Assessment.Outcome
APPROVALS = (Kind.APPROVE, Kind.EDIT)


class Reviewers(models.TextChoices):
    PEOPLE = "people", "People"
    JUDGE = "judge", "The built-in judge"
    AGENTS = "agents", "Supervisor agents"

    @property
    def signed(self) -> Q:
        """Selects their verdicts."""
        people, judge = Q(by_kind=ActorKind.PERSON), Q(by_id=SUPERVISOR.id)
        return {"people": people, "judge": judge, "agents": ~people & ~judge}[self.value]


@dataclass(frozen=True)
class _Source:
    """Rows that each name a task, and the sets that are picked from them."""

    rows: QuerySet[Any]
    sets: dict[str, Q]
    task: str = "id"
    workspace: str = "workspace_id"


def count_tasks(workspace_ids: Collection[str], period: Period) -> defaultdict[str, Counter[str]]:
    """The size of every set, for each workspace."""
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for source in _sources(workspace_ids, period):
        sizes = {
            f"{name}_size": Count(source.task, filter=which, distinct=source.task != "id")
            for name, which in source.sets.items()
        }
        for workspace_id, *found in source.rows.order_by().values_list(source.workspace).annotate(**sizes):
            counts[workspace_id].update(dict(zip(source.sets, found, strict=True)))
    return counts


def tasks_in(name: str, workspace_ids: Collection[str], period: Period) -> Tasks:
    source = next(source for source in _sources(workspace_ids, period) if name in source.sets)
    return Task.objects.filter(pk__in=source.rows.filter(source.sets[name]).values(source.task))


def finished_tasks(workspace_ids: Collection[str], period: Period) -> Tasks:
    """Without those that a person did by hand."""
    closing = Verdict.objects.standing().filter(task=OuterRef("pk"), kind__in=(*APPROVALS, Kind.REJECT))
    ended = Task.objects.filter(
        period.holds("state_changed_at"), workspace__in=workspace_ids, state__in=JUDGED
    )
    return ended.filter(Q(is_unreviewed=True) | Exists(closing))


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
                "approved_outside": approved & Q(Exists(runs.exclude(token=None))),
            },
        ),
        _Source(
            Verdict.objects.standing().filter(period.holds(), workspace__in=ids),
            {f"{who}_{name}": who.signed & which for who in Reviewers for name, which in _verdict_sets(who)},
            "task_id",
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
        *outcomes,
        ("first", first),
        ("first_approved", first & Q(kind=Kind.APPROVE)),
        ("first_revised", first & Q(kind__in=(Kind.EDIT, Kind.REVISE))),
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
    return _Source(Assessment.objects.filter(period.holds(), workspace__in=ids), sets, "output__task_id")
