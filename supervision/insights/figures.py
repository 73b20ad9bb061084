"""A worker's figures for a period. The number of queries is the same for any number of workers."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

from django.db.models import Count

from foundation.statistics import Rate
from supervision.insights.measures import Cost, Mean, Tally
from supervision.insights.periods import Period
from supervision.insights.selections import Reviewers, count_tasks, questions, without_repeats
from supervision.insights.times import sum_times
from workspaces import ledgers
from workspaces.models import Recount, Workspace
from workspaces.spending import spend_of


@dataclass(frozen=True)
class Judged:
    """What one kind of reviewer made of the work. The first three share their sample, and add up to it."""

    first_pass: Rate
    revision: Rate
    rejection: Rate
    escalation: Rate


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


def _count(start: datetime, end: datetime, keys: ledgers.Keys) -> ledgers.Figures:
    period = Period(start, end)
    workspace_ids = list(Workspace.objects.values_list("id", flat=True)) if keys is None else keys
    sums = count_tasks(workspace_ids, period)
    asked = questions(workspace_ids, period).order_by().values_list("task__workspace_id")
    for workspace_id, count in asked.annotate(count=Count("*")):
        sums[workspace_id]["questions"] = count
    for workspace_id, seconds in sum_times(workspace_ids, period):
        sums[workspace_id].update(seconds)
    return sums


WORK = ledgers.Ledger("tasks", Recount.Subject.TASKS, _count)
