"""How each worker is doing, for the control room and the supervisor, read in a fixed number of queries."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count, OuterRef, Subquery
from django.utils import timezone

from foundation.llm.models import BudgetWait, ChatModel, ModelCall
from foundation.llm.spend import Spend
from reviews.scorecards import Record, records_of
from tasks.models import Run, Task
from tasks.queue import COUNTED_FOR_REVIEW_LIMIT, why_held
from tasks.states import AWAITING_VERDICT, UNFINISHED, State
from workspaces.models import AgentSession, Need, Workspace, Workspaces
from workspaces.spending import spend_of

SPEND_DAYS = 30


@dataclass(frozen=True)
class Card:
    workspace: Workspace
    model: ChatModel | None
    counts: Counter[str]
    run: Run | None
    to_review: Task | None
    record: Record
    spend: Spend
    is_connected: bool
    # An outside agent is waiting for a permission or a form.
    is_asking: bool
    budget_wait: BudgetWait | None

    @property
    def held(self) -> str:
        unreviewed = sum(self.counts[state] for state in COUNTED_FOR_REVIEW_LIMIT)
        return why_held(self.workspace, self.model, unreviewed, self.is_connected) or self._held_by_budget

    @property
    def _held_by_budget(self) -> str:
        wait = self.budget_wait
        return wait.reason if wait and wait.budget and wait.budget.is_monthly else ""

    @property
    def state(self) -> str:
        if self.workspace.archived_at:
            return "archived"
        if self.workspace.is_paused:
            return "paused"
        if self.counts[State.RUNNING]:
            return "running"
        if self.counts[State.WAITING] or (self.counts[State.QUEUED] and self.held):
            return "waiting"
        return "queued" if self.counts[State.QUEUED] else "idle"


def cards_of(workspaces: Workspaces) -> list[Card]:
    in_review = Task.objects.filter(workspace=OuterRef("pk"), state=State.IN_REVIEW).order_by(
        "state_changed_at"
    )
    rows = list(workspaces.select_related("model"))
    ids = [workspace.id for workspace in rows]
    oldest = workspaces.values_list(Subquery(in_review.values("id")[:1]))
    waiting = Task.objects.filter(pk__in=oldest).select_related("output", "workspace")
    to_review = {task.workspace_id: task for task in waiting}
    live = Run.objects.live().filter(workspace__in=ids).select_related("task").defer("task__brief")
    # Asked to sort them, SQLite would walk all the workspace's runs.
    runs = {run.workspace_id: run for run in sorted(live, key=lambda run: run.started_at, reverse=True)}
    since = timezone.now() - timedelta(days=SPEND_DAYS)
    spend = spend_of(ids, since)
    counts, records, default = _open_tasks(ids), records_of(ids), ChatModel.objects.default()
    connected = AgentSession.objects.connected().workspace_ids()
    asks = Need.objects.filter(kind__in=(Need.Kind.PERMISSION, Need.Kind.FORM))
    asking = set(asks.values_list("workspace_id", flat=True))
    waits = _budget_waits(ids)
    return [
        Card(
            workspace=workspace,
            model=workspace.model or default,
            counts=counts[workspace.id],
            run=runs.get(workspace.id),
            to_review=to_review.get(workspace.id),
            record=records.get(workspace.id, Record()),
            spend=spend.get(workspace.id, Spend()),
            is_connected=workspace.id in connected,
            is_asking=workspace.id in asking,
            budget_wait=waits.get(workspace.id),
        )
        for workspace in rows
    ]


def card_of(workspace: Workspace) -> Card:
    return cards_of(Workspace.objects.filter(pk=workspace.pk))[0]


def _budget_waits(workspace_ids: list[str]) -> dict[str, BudgetWait]:
    waits = BudgetWait.objects.filter(purpose=ModelCall.Purpose.WORK, workspace_id=OuterRef("pk"))
    first = Subquery(waits.most_telling_first().values("id")[:1])
    firsts = Workspace.objects.filter(pk__in=workspace_ids).values_list(first)
    return {
        wait.workspace_id: wait for wait in BudgetWait.objects.filter(pk__in=firsts).select_related("budget")
    }


def _open_tasks(workspace_ids: list[str]) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    tasks = Task.objects.filter(workspace__in=workspace_ids, state__in=(*UNFINISHED, *AWAITING_VERDICT))
    for workspace_id, state, count in tasks.values_list("workspace_id", "state").annotate(count=Count("*")):
        counts[workspace_id][state] = count
    return counts
