"""How a task or a request ended, for a client that waits for it."""

from agentrq.api.schemas.common import Outcome
from integrations.intake import SUPERSEDED
from supervision.models import Request
from supervision.plans.progress import Plan, Stage, stage_of
from tasks.models import Task
from tasks.states import State

_OUTCOMES: dict[str, Outcome] = {
    State.APPROVED: "approved",
    State.REJECTED: "rejected",
    State.FAILED: "failed",
    State.CANCELLED: "cancelled",
    State.REDIRECTED: "moved",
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
