"""How often a worker's outputs need correcting, and the card that shows how it is doing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.utils import timezone

from foundation.database.prepared import prepared
from foundation.llm.budgets.spend import Spend
from foundation.llm.models import BudgetWait, ChatModel, ModelCall
from foundation.statistics import Rate
from reviews.models import Scorecard, Verdict
from reviews.scorecards.corrections import Headline, headlines_of
from tasks.models import Run, Task
from tasks.queue import COUNTED_FOR_REVIEW_LIMIT, why_held
from tasks.states import AWAITING_VERDICT, UNFINISHED, State
from workspaces.models import Workspace, WorkspaceQuerySet
from workspaces.needs.models import Need
from workspaces.rollups.queries import spend_of
from workspaces.tokens.models import AgentSession

WINDOW = 50
SMALLEST_TREND = 10
SHOWN = 20
REVISIONS = (Verdict.Kind.EDIT, Verdict.Kind.REVISE)
SPEND_DAYS = 30


@dataclass(frozen=True)
class FirstPassRecord:
    """The first-pass verdicts of the latest tasks, newest first. Insights counts the same ones by period."""

    kinds: Sequence[str] = ()

    @property
    def revised(self) -> Rate | None:
        return _rate(self.kinds[:WINDOW], *REVISIONS)

    @property
    def rejected(self) -> Rate | None:
        return _rate(self.kinds[:WINDOW], Verdict.Kind.REJECT)

    @property
    def revised_before(self) -> Rate | None:
        earlier = self.kinds[WINDOW:]
        return _rate(earlier, *REVISIONS) if len(earlier) >= SMALLEST_TREND else None

    @property
    def latest(self) -> list[Verdict.Kind]:
        """The latest kinds of verdict, oldest first."""
        return [Verdict.Kind(kind) for kind in reversed(self.kinds[:SHOWN])]


def update_scorecard(workspace_id: str) -> None:
    kinds = Verdict.objects.first_pass().filter(workspace_id=workspace_id).values_list("kind", flat=True)
    Scorecard(workspace_id=workspace_id, recent=list(kinds[: 2 * WINDOW])).save()


def records_of(workspace_ids: Iterable[str]) -> dict[str, FirstPassRecord]:
    cards = _cards(workspace_ids=frozenset(workspace_ids))
    return {card.workspace_id: FirstPassRecord(card.recent) for card in cards}


def _rate(kinds: Sequence[str], *counted: Verdict.Kind) -> Rate | None:
    return Rate(sum(kind in counted for kind in kinds), len(kinds)) if kinds else None


@prepared
def _cards(*, workspace_ids: frozenset[str]) -> QuerySet[Scorecard]:
    return Scorecard.objects.filter(workspace_id__in=workspace_ids)


class _SharedFacts:
    """The facts of several cards. Each is read for all the workspaces at once, when a card first needs it."""

    def __init__(self, workspaces: Sequence[Workspace]) -> None:
        self._workspaces, self._ids = workspaces, [workspace.id for workspace in workspaces]
        self._rows = Workspace.objects.filter(pk__in=self._ids).order_by()

    @cached_property
    def default_model(self) -> ChatModel | None:
        return ChatModel.objects.default()

    @cached_property
    def counts(self) -> dict[str, Counter[str]]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        tasks = Task.objects.filter(workspace__in=self._ids, state__in=(*UNFINISHED, *AWAITING_VERDICT))
        rows = tasks.values_list("workspace_id", "state").annotate(count=Count("*"))
        for workspace_id, state, count in rows:
            counts[workspace_id][state] = count
        return counts

    @cached_property
    def oldest_runs(self) -> dict[str, Run]:
        live = Run.objects.live().filter(workspace__in=self._ids)
        # Asked to sort them, SQLite would walk all the workspace's runs.
        newest_first = sorted(live.values_list("started_at", "workspace_id", "id"), reverse=True)
        if not (oldest := {workspace_id: run_id for _, workspace_id, run_id in newest_first}):
            return {}
        runs = Run.objects.filter(pk__in=oldest.values()).select_related("task").defer("task__brief")
        return {run.workspace_id: run for run in runs}

    @cached_property
    def to_review(self) -> dict[str, Task]:
        in_review = Task.objects.filter(workspace=OuterRef("pk"), state=State.IN_REVIEW)
        oldest = self._rows.values_list(Subquery(in_review.order_by("state_changed_at").values("id")[:1]))
        waiting = Task.objects.filter(pk__in=oldest).select_related("output", "workspace")
        return {task.workspace_id: task for task in waiting}

    @cached_property
    def records(self) -> dict[str, FirstPassRecord]:
        return records_of(self._ids)

    @cached_property
    def headlines(self) -> dict[str, Headline]:
        return headlines_of(self._workspaces)

    @cached_property
    def spend(self) -> dict[str, Spend]:
        return spend_of(self._ids, timezone.now() - timedelta(days=SPEND_DAYS))

    @cached_property
    def connected(self) -> set[str]:
        return set(AgentSession.objects.connected().workspace_ids())

    @cached_property
    def asking(self) -> set[str | None]:
        asks = Need.objects.filter(kind__in=(Need.Kind.PERMISSION, Need.Kind.FORM))
        return set(asks.values_list("workspace_id", flat=True))

    @cached_property
    def budget_waits(self) -> dict[str, BudgetWait]:
        waits = BudgetWait.objects.filter(purpose=ModelCall.Purpose.WORK, workspace_id=OuterRef("pk"))
        firsts = self._rows.values_list(Subquery(waits.most_telling_first().values("id")[:1]))
        found = BudgetWait.objects.filter(pk__in=firsts).select_related("budget")
        return {wait.workspace_id: wait for wait in found}


@dataclass(frozen=True)
class Card:
    workspace: Workspace
    _facts: _SharedFacts

    @property
    def model(self) -> ChatModel | None:
        return self.workspace.model or self._facts.default_model

    @property
    def counts(self) -> Counter[str]:
        return self._facts.counts[self.workspace.id]

    @property
    def run(self) -> Run | None:
        return self._facts.oldest_runs.get(self.workspace.id)

    @property
    def to_review(self) -> Task | None:
        return self._facts.to_review.get(self.workspace.id)

    @property
    def record(self) -> FirstPassRecord:
        return self._facts.records.get(self.workspace.id, FirstPassRecord())

    @property
    def headline(self) -> Headline:
        return self._facts.headlines[self.workspace.id]

    @property
    def spend(self) -> Spend:
        return self._facts.spend.get(self.workspace.id, Spend())

    @property
    def is_connected(self) -> bool:
        return self.workspace.id in self._facts.connected

    @property
    def is_asking(self) -> bool:
        """Whether an outside agent is waiting for a permission or a form."""
        return self.workspace.id in self._facts.asking

    @property
    def budget_wait(self) -> BudgetWait | None:
        return self._facts.budget_waits.get(self.workspace.id)

    @property
    def held(self) -> str:
        is_connected = self.workspace.is_external and self.is_connected
        return (
            why_held(self.workspace, self.model, self._ahead_of_review, is_connected) or self._held_by_budget
        )

    @property
    def is_at_review_limit(self) -> bool:
        return 0 < (self.workspace.review_limit or 0) <= self._ahead_of_review

    @property
    def _ahead_of_review(self) -> int:
        """The tasks that count towards the review limit, if there is one."""
        states = COUNTED_FOR_REVIEW_LIMIT if self.workspace.review_limit else ()
        return sum(self.counts[state] for state in states)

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


def cards_of(workspaces: WorkspaceQuerySet) -> list[Card]:
    rows = list(workspaces.select_related("model"))
    facts = _SharedFacts(rows)
    return [Card(workspace, facts) for workspace in rows]


def card_of(workspace: Workspace) -> Card:
    return cards_of(Workspace.objects.filter(pk=workspace.pk))[0]
