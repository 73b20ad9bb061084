"""What holds up a task or a request. Pages, MCP and REST all ask here, in a fixed number of queries."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from foundation.llm.models import BudgetWait, ModelCall
from reviews.scorecards.queries import Card, cards_of
from supervision.plans.models import Piece
from supervision.plans.progress import Plan
from supervision.requests.models import Request
from tasks.external.models import Elicitation, Permission
from tasks.models import Task
from tasks.states import AWAITING_VERDICT, State, WaitReason
from workspaces.models import Workspace
from workspaces.needs.models import Need


@dataclass(frozen=True)
class Hold:
    reason: WaitReason
    # Completes "Waiting for".
    awaited: str
    message: str
    # Otherwise it ends by itself, as an outage does.
    needs_person: bool = True
    # Of a request: no other part of it is going on meanwhile.
    stops_all: bool = True
    task_id: str = ""

    def noting(self, note: str) -> "Hold":
        return replace(self, message=f"{self.message} {note}".strip())


_BUDGET = Hold("budget", "a budget", "A budget has to be raised.")
_RESERVATIONS = Hold("budget", "a budget", "", needs_person=False)
_PERMISSION = Hold("permission", "permission", "The worker asks whether it may use a tool.")
_BY_STATE: dict[str, Hold] = {
    State.IN_REVIEW: Hold("review", "review", "A reviewer has to judge the output."),
    State.ESCALATED: Hold("escalation", "an admin", "An admin has to judge the output."),
    Task.WaitingFor.ANSWER: Hold("answer", "an answer", "The worker has a question."),
    Task.WaitingFor.PERSON: Hold("assignee", "a person", "The task is assigned to a person."),
    Task.WaitingFor.GO_AHEAD: Hold(
        "budget", "a go-ahead", "Somebody has to let the task go on, by retrying it."
    ),
}
_BY_REQUEST_STATE: dict[str, Hold] = {
    Request.State.UNROUTED: Hold("worker", "a worker", "Somebody has to choose a worker."),
    Request.State.ASKING: Hold("question", "an answer", "The supervisor has a question."),
    Request.State.PROPOSED: Hold("plan", "approval", "Somebody has to approve the plan."),
    Request.State.ANSWERED: Hold(
        "acceptance", "acceptance", "Every step is settled. Somebody has to accept the answer."
    ),
}
_UNDER_WAY = (State.QUEUED, State.RUNNING, State.WAITING, *AWAITING_VERDICT)


def hold_of_task(task: Task) -> Hold | None:
    return _HoldFinder([task]).hold_of(task) if task.state in _UNDER_WAY else None


def hold_of_plan(plan: Plan) -> Hold | None:
    tasks = [each.task for each in plan.pieces if not each.is_skipped and each.task.state in _UNDER_WAY]
    return _HoldFinder(tasks, [plan.request]).hold_of_request(plan.request, tasks)


def holds_of_requests(requests: Iterable[Request]) -> dict[str, Hold | None]:
    """Return what holds up each of these requests, by its id."""
    requests = list(requests)
    running = [each.id for each in requests if each.state == Request.State.RUNNING]
    pieces = Piece.objects.filter(
        step__request__in=running, replaced_at=None, is_skipped=False, task__state__in=_UNDER_WAY
    )
    tasks = defaultdict(list)
    rows = pieces.select_related("step", "task").defer("task__brief", "task__criteria")
    for piece in rows.order_by("step__position", "position"):
        tasks[piece.step.request_id].append(piece.task)
    facts = _HoldFinder([task for each in tasks.values() for task in each], requests)
    return {each.id: facts.hold_of_request(each, tasks[each.id]) for each in requests}


class _HoldFinder:
    """Finds holds. Each fact is read for all the tasks at once, when one first needs it."""

    def __init__(self, tasks: Sequence[Task], requests: Sequence[Request] = ()) -> None:
        self._tasks, self._requests = tasks, requests

    def hold_of_request(self, request: Request, tasks: Sequence[Task]) -> Hold | None:
        """Pick its hold: one that needs a person first, and a review, the usual course, last."""
        if request.is_over:
            return None
        if hold := _BY_REQUEST_STATE.get(request.state):
            return hold.noting(request.state_note)
        if request.is_thinking:
            return self._hold_of_supervisor(request) if request.state_note else None
        if request.state_note:
            return Hold("decision", "a decision", "A step is stuck.").noting(request.state_note)
        holds = [replace(hold, task_id=task.id) for task in tasks if (hold := self.hold_of(task))]
        first = min(holds, key=lambda hold: (not hold.needs_person, hold.reason == "review"), default=None)
        return first and replace(first, stops_all=len(holds) == len(tasks))

    def hold_of(self, task: Task) -> Hold | None:
        if task.awaits_judge:
            return None
        if hold := _BY_STATE.get(task.waiting_for or task.state):
            return hold.noting(task.state_note)
        if task.waiting_for == Task.WaitingFor.BUDGET:
            return (_BUDGET if task.id in self._out_of_budget else _RESERVATIONS).noting(task.state_note)
        if task.awaits_permission or task.id in self._asking_permission:
            return _PERMISSION
        if task.state == State.RUNNING:
            form = Hold("answer", "an answer", "The worker has a form to be filled in.")
            return form if task.id in self._asking_by_form else None
        hold = self._hold_of_workspace(self._cards[task.workspace_id])
        if hold is None and task.state == State.WAITING:
            return Hold("model", "a model", task.state_note, needs_person=False)
        return hold

    def _hold_of_supervisor(self, request: Request) -> Hold:
        if request.id in self._out_of_budget:
            return _BUDGET.noting(request.state_note)
        hold = Hold("model", "a model", "", needs_person=False)
        return (_RESERVATIONS if request.id in self._budget_waits else hold).noting(request.state_note)

    def _hold_of_workspace(self, card: Card) -> Hold | None:
        workspace, held = card.workspace, card.held
        if workspace.archived_at or workspace.is_paused:
            state = "archived" if workspace.archived_at else "paused"
            return Hold("workspace", "its workspace", f"The workspace is {state}.")
        if not held:
            return None
        if card.is_at_review_limit:
            return Hold("review", "review", held)
        if workspace.is_external:
            return Hold("workspace", "its agent", held, needs_person=False)
        if (wait := card.budget_wait) and held == wait.reason:
            return (_BUDGET if wait.is_exhausted else _RESERVATIONS).noting(held)
        if card.model is None or (card.model.id in self._faulty_models and not card.model.is_down):
            return Hold("model", "a model", "An admin has to set up a model that works.")
        return Hold("model", "a model", held, needs_person=False)

    @cached_property
    def _cards(self) -> dict[str, Card]:
        workspaces = Workspace.objects.filter(pk__in={task.workspace_id for task in self._tasks})
        return {card.workspace.id: card for card in cards_of(workspaces)}

    @cached_property
    def _budget_waits(self) -> dict[str, bool]:
        """Whether too little is left, by the id of the task or the request whose call waits."""
        waits = BudgetWait.objects.exclude(budget=None)
        of_tasks = waits.filter(task_id__in=self._task_ids, purpose=ModelCall.Purpose.WORK)
        of_requests = waits.filter(request_id__in=[each.id for each in self._requests], task_id="")
        rows = (of_tasks | of_requests).values_list("task_id", "request_id", "is_exhausted")
        return {task_id or request_id: is_exhausted for task_id, request_id, is_exhausted in rows}

    @cached_property
    def _out_of_budget(self) -> set[str]:
        return {key for key, is_exhausted in self._budget_waits.items() if is_exhausted}

    @cached_property
    def _asking_permission(self) -> set[str]:
        asks = Permission.objects.filter(task__in=self._task_ids, answer="")
        return set(asks.values_list("task_id", flat=True))

    @cached_property
    def _asking_by_form(self) -> set[str]:
        asks = Elicitation.objects.filter(run__task__in=self._task_ids, run__ended_at=None, action="")
        return set(asks.values_list("run__task_id", flat=True))

    @cached_property
    def _faulty_models(self) -> set[str]:
        return set(Need.objects.filter(kind=Need.Kind.MODEL).values_list("subject_id", flat=True))

    @property
    def _task_ids(self) -> list[str]:
        return [task.id for task in self._tasks]
