"""The outputs that are due for the built-in judge, and its record: how often people agreed with it."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from django.db.models import Count, F, Q, QuerySet
from django.db.models.functions import Now

from foundation.accounts.actors import Actor
from foundation.database.prepared import prepared
from foundation.statistics import Rate
from reviews.judge.models import Assessment
from reviews.models import Verdict
from tasks.models import Task
from workspaces.models import Workspace
from workspaces.rollups.models import Recount
from workspaces.rollups.queries import Figures, Keys, Ledger, no_figures

Outcome = Assessment.Outcome
SPOT_CHECK_AMONG = 50
_WITHOUT_JUDGE = Q(workspace__review_policy=Workspace.ReviewPolicy.PERSON) | ~Q(workspace__archived_at=None)


def due_for_judge() -> QuerySet[Task]:
    return Task.objects.filter(~_WITHOUT_JUDGE, judge_at__lte=Now())


def due_without_judge() -> QuerySet[Task]:
    """Find settled outputs that are unattended or sampled, or whose workspace no longer uses the judge."""
    is_settled = Q(output__settles_at=None) | Q(output__settles_at__lte=Now())
    return Task.objects.filter(_WITHOUT_JUDGE, is_settled, judge_at__isnull=False)


def is_any_output_due() -> bool:
    return prepared(due_for_judge)().exists() or prepared(due_without_judge)().exists()


@dataclass(frozen=True)
class JudgeRecord:
    outcomes: Counter[str] = field(default_factory=Counter)
    # By the judge's outcome, and whether the person approved the output unchanged.
    compared: Counter[tuple[str, bool]] = field(default_factory=Counter)

    def __add__(self, other: "JudgeRecord") -> "JudgeRecord":
        return JudgeRecord(self.outcomes + other.outcomes, self.compared + other.compared)

    @property
    def total(self) -> int:
        return self.outcomes.total()

    @property
    def undecided(self) -> int:
        return self.outcomes[Outcome.UNSURE] + self.outcomes[Outcome.UNCHECKED]

    @property
    def agreement(self) -> Rate | None:
        return self._agreed(Outcome.PASSED, Outcome.FAILED)

    @property
    def passes_upheld(self) -> Rate | None:
        return self._agreed(Outcome.PASSED)

    @property
    def faults_upheld(self) -> Rate | None:
        return self._agreed(Outcome.FAILED)

    def _agreed(self, *outcomes: str) -> Rate | None:
        agreed = sum(self.compared[outcome, outcome == Outcome.PASSED] for outcome in outcomes)
        differed = sum(self.compared[outcome, outcome != Outcome.PASSED] for outcome in outcomes)
        return Rate(agreed, agreed + differed) if agreed + differed else None


def judge_records(workspace_ids: Iterable[str]) -> defaultdict[str, JudgeRecord]:
    records: defaultdict[str, JudgeRecord] = defaultdict(JudgeRecord)
    for workspace_id, sums in JUDGE_RECORDS.total(keys=set(workspace_ids)).items():
        for name, count in sums.items():
            outcome, _, kind = name.partition(" ")
            if kind:
                records[workspace_id].compared[outcome, kind == Verdict.Kind.APPROVE] += count
            else:
                records[workspace_id].outcomes[outcome] = count
    return records


def disagreements(actor: Actor) -> QuerySet[Verdict]:
    """Find people's verdicts that went against the judge, newest first."""
    differing = _second_opinions().filter(actor.scope())
    return differing.exclude(outcome=Outcome.PASSED, kind=Verdict.Kind.APPROVE).exclude(
        outcome=Outcome.FAILED, kind__in=(Verdict.Kind.EDIT, Verdict.Kind.REVISE, Verdict.Kind.REJECT)
    )


def unconfirmed_approvals(actor: Actor, workspace_id: str = "") -> QuerySet[Verdict]:
    """Find the judge's approvals that no person has read, newest first."""
    approvals = Verdict.objects.visible_to(actor).standing().automatic().filter(kind=Verdict.Kind.APPROVE)
    return approvals.filter(workspace=workspace_id) if workspace_id else approvals


def pick_spot_check(actor: Actor, workspace_id: str = "") -> str | None:
    """Pick a task's id at random, since people who choose what to check choose what looks wrong."""
    approvals = unconfirmed_approvals(actor, workspace_id)[:SPOT_CHECK_AMONG]
    recent = list(approvals.values_list("task", flat=True))
    return random.choice(recent) if recent else None


def _second_opinions() -> QuerySet[Any]:
    """Find people's verdicts on what the judge decided. A fault of brief or routing says nothing of it."""
    verdicts = Verdict.objects.on_the_worker().by_people()
    decided = verdicts.annotate(outcome=F("output__assessment__outcome"))
    return decided.filter(outcome__in=(Outcome.PASSED, Outcome.FAILED))


def _count(start: datetime, end: datetime, ids: Keys) -> Figures:
    """Count assessments by outcome, and by outcome and the kind of verdict that a person then gave."""
    figures = no_figures()
    chosen = Q(created_at__gte=start, created_at__lt=end) & (Q() if ids is None else Q(workspace__in=ids))
    for rows in (
        Assessment.objects.filter(chosen).values_list("workspace", "outcome"),
        _second_opinions().filter(chosen).order_by().values_list("workspace", "outcome", "kind"),
    ):
        for workspace_id, *names, count in rows.annotate(count=Count("*")):
            figures[workspace_id][" ".join(names)] = count
    return figures


JUDGE_RECORDS = Ledger("judge_records", Recount.Subject.TASKS, _count)
