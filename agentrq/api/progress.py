"""What a client that waits needs to know: how it ended, or what person it is waiting for."""

from django.db.models import QuerySet

from agentrq.api.schemas.common import Outcome, Reason, Waiting
from foundation.llm.models import BudgetWait
from foundation.prepared import prepared
from integrations.intake import SUPERSEDED
from supervision.models import Request
from supervision.plans.progress import Plan, Stage, stage_of
from tasks.models import Elicitation, Task
from tasks.states import State
from workspaces.models import Need

_OUTCOMES: dict[str, Outcome] = {
    State.APPROVED: "approved",
    State.REJECTED: "rejected",
    State.FAILED: "failed",
    State.CANCELLED: "cancelled",
    State.REDIRECTED: "moved",
}
_TASK_WAITS: dict[str, tuple[Reason, str]] = {
    State.IN_REVIEW: ("review", "A reviewer has to judge the output."),
    State.ESCALATED: ("escalation", "An admin has to judge the output."),
    Task.WaitingFor.ANSWER: ("answer", "The worker has a question."),
    Task.WaitingFor.PERSON: ("assignee", "The task is assigned to a person."),
    Task.WaitingFor.BUDGET: ("budget", "A budget has to be raised."),
    Task.WaitingFor.GO_AHEAD: ("budget", "Somebody has to let the task go on, by retrying it."),
}
_REQUEST_WAITS: dict[str, tuple[Reason, str]] = {
    Request.State.UNROUTED: ("worker", "Somebody has to choose a worker."),
    Request.State.PROPOSED: ("plan", "Somebody has to approve the plan."),
    Request.State.ANSWERED: ("acceptance", "Every step is settled. Somebody has to accept the answer."),
}


def outcome_of_task(task: Task) -> Outcome | None:
    if task.state == State.CANCELLED and task.state_note == SUPERSEDED:
        return "superseded"
    return _OUTCOMES.get(task.state)


def outcome_of_request(plan: Plan) -> Outcome | None:
    request = plan.request
    if request.state == Request.State.CANCELLED:
        return "superseded" if request.state_note == SUPERSEDED else "cancelled"
    if request.state in (Request.State.ANSWERED, Request.State.ACCEPTED):
        # Skipping every step also settles a plan, and an accepted answer can still be overruled.
        stages = list(map(stage_of, plan.pieces))
        if Stage.APPROVED in stages:
            return "approved"
        if Stage.IN_REVIEW in stages or Stage.ESCALATED in stages:
            return None
        return "rejected" if Stage.REJECTED in stages else "cancelled"
    stages = [each.stage for each in plan]
    if request.state == Request.State.RUNNING and stages in (
        [Stage.REJECTED],
        [Stage.FAILED],
        [Stage.CANCELLED],
    ):
        return _OUTCOMES[stages[0]]
    return None


def waiting_of_task(task: Task) -> Waiting | None:
    if task.state in _OUTCOMES or task.awaits_judge:
        return None
    if wait := _TASK_WAITS.get(task.waiting_for or task.state):
        return _waiting(*wait, task.state_note)
    if task.permissions.filter(answer="").exists():
        return _waiting("permission", "The worker asks whether it may use a tool.")
    if task.state == State.RUNNING:
        is_asking = Elicitation.objects.filter(run__task=task, run__ended_at=None, action="").exists()
        return _waiting("answer", "The worker has a form to be filled in.") if is_asking else None
    return _held_back(task)


def waiting_of_request(plan: Plan) -> Waiting | None:
    request = plan.request
    if request.is_over:
        return None
    if wait := _REQUEST_WAITS.get(request.state):
        return _waiting(*wait, request.state_note)
    if request.is_thinking:
        is_short = _notices_of(request.budget_id or "").exists()
        return _waiting(*_TASK_WAITS[Task.WaitingFor.BUDGET]) if is_short else None
    if request.state_note:
        return _waiting("decision", "A step is stuck.", request.state_note)
    waits = (waiting_of_task(piece.task) for piece in plan.pieces if not piece.is_skipped)
    return next(filter(None, waits), None)


def _held_back(task: Task) -> Waiting | None:
    workspace = task.workspace
    if workspace.archived_at or workspace.is_paused:
        return _waiting("workspace", f"The workspace is {'archived' if workspace.archived_at else 'paused'}.")
    if workspace.is_external:
        return None
    if BudgetWait.objects.holding_up_a_queue().filter(workspace_id=workspace.id).exists():
        return _waiting(*_TASK_WAITS[Task.WaitingFor.BUDGET])
    model = workspace.model_in_use
    # An outage needs nobody.
    if model and (model.is_down or workspace.stand_in_for(model)):
        return None
    if model is None or Need.objects.filter(kind=Need.Kind.MODEL, subject_id=model.id).exists():
        return _waiting("model", "An admin has to set up a model that works.")
    return None


def _waiting(reason: Reason, message: str, note: str = "") -> Waiting:
    return Waiting(reason=reason, message=f"{message} {note}".strip())


@prepared
def _notices_of(budget_id: str) -> QuerySet[Need]:
    return Need.objects.filter(kind=Need.Kind.BUDGET, subject_id=budget_id)
