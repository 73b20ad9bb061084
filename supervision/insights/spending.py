"""What was spent in a period, by worker and by purpose, and what a thread has cost."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from django.db.models import Q

from foundation.accounts.actors import Actor
from foundation.llm.budgets.spend import Spend, spend_by, spend_on_task
from foundation.llm.models import ModelCall
from supervision.insights.queries import Period
from supervision.plans.models import Piece
from supervision.requests.models import Request
from tasks.models import Run, Task
from workspaces.models import Workspace
from workspaces.rollups.queries import spend_by_purpose

TURNS_A_PAGE = 50
T = TypeVar("T")
Purpose = ModelCall.Purpose
_LABELS = dict(Purpose.choices) | {Purpose.PLANNING: "Planning and replies", Purpose.CHECK: "Model checks"}


@dataclass(frozen=True)
class Spending:
    """The workers, the supervisor and the replays add up to the total, and so do the purposes."""

    # Each list has the dearest first.
    by_worker: list[tuple[Workspace, Spend]]
    by_purpose: list[tuple[str, Spend]]
    # None where it is not counted.
    supervisor: Spend | None
    replays: Spend
    # Then the total may be too low, since such an agent need not report what it spends.
    has_outside_agents: bool

    @property
    def total(self) -> Spend:
        return sum((spend for _, spend in self.by_purpose), Spend())


def spending_of(actor: Actor, period: Period, only: Workspace | None = None) -> Spending:
    """Add up what the actor may see. Like the account's budget, the supervisor's part is for its admins."""
    visible = Workspace.objects.visible_to(actor).only("name", "runner", "archived_at")
    workspaces = visible.in_bulk([only.id] if only else None)
    is_whole = actor.is_account_admin and not only
    workers: defaultdict[str, Spend] = defaultdict(Spend)
    purposes: defaultdict[str, Spend] = defaultdict(Spend)
    spends = spend_by_purpose(None if is_whole else list(workspaces), period.start, period.end)
    for (workspace_id, purpose), spend in spends.items():
        purposes[purpose] += spend
        if purpose != Purpose.REPLAY:
            workers[workspace_id] += spend
    return Spending(
        _dearest_first((each, workers[pk]) for pk, each in workspaces.items() if pk in workers),
        _dearest_first((_LABELS[purpose], spend) for purpose, spend in sorted(purposes.items())),
        workers[""] if is_whole else None,
        purposes.get(Purpose.REPLAY, Spend()),
        any(each.is_external and not each.archived_at for each in workspaces.values()),
    )


def _dearest_first(rows: Iterable[tuple[T, Spend]]) -> list[tuple[T, Spend]]:
    return sorted(rows, key=lambda row: (-row[1].cost, -row[1].tokens))


@dataclass(frozen=True)
class ThreadCost:
    # The turns that are work, oldest first, each with the cost that its own page shows.
    turns: list[tuple[Task | Request, Spend]]
    # What of that went to routing and planning.
    supervisor: Spend
    # The questions and instructions about the team, which are no part of the total.
    talk: Spend
    has_outside_agents: bool

    @property
    def total(self) -> Spend:
        return sum((spend for _, spend in self.turns), Spend())


def cost_of_thread(thread_id: str, actor: Actor, until: datetime) -> ThreadCost:
    """Add up the turns that the actor may see, as they stood at a moment."""
    in_thread = Request.objects.visible_to(actor).filter(Q(pk=thread_id) | Q(thread_id=thread_id))
    requests = list(in_thread.filter(created_at__lt=until).briefly().order_by("created_at"))
    work = [each for each in requests if not each.is_talk]
    calls = ModelCall.objects.filter(budget_id__in=in_thread.values("budget"), created_at__lt=until)
    spends, own = spend_by("budget_id", calls), spend_by("budget_id", calls.filter(task_id=""))

    def total(sums: dict[str, Spend], some: Iterable[Request]) -> Spend:
        return sum((sums.get(each.budget_id or "", Spend()) for each in some), Spend())

    turns: list[tuple[Task | Request, Spend]] = [(each, total(spends, [each])) for each in work]
    pieces = Piece.objects.filter(step__request__in=work).values("task")
    # A first task that is a piece of one of the requests is in that request's cost.
    first = Task.objects.visible_to(actor).filter(pk=thread_id).exclude(pk__in=pieces).briefly().first()
    if first:
        turns.insert(0, (first, spend_on_task(first.id, until)))
    runs = Run.objects.filter(Q(task__in=pieces) | Q(task=first))
    talk = total(spends, [each for each in requests if each.is_talk])
    return ThreadCost(turns, total(own, work), talk, runs.exclude(token=None).exists())
