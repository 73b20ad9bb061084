"""Requests that wait for a worker which the team does not have yet."""

from datetime import datetime

from django.utils import timezone

from foundation.accounts.actors import SUPERVISOR, Actor
from foundation.errors import Refused
from supervision.models import Decision, Guess, Request
from supervision.plans.advancing import acting_on
from supervision.plans.progress import Plan, Stage
from supervision.plans.recovering import open_plan
from supervision.plans.replacing import replace_remainder
from supervision.requests.lifecycle import changing, set_state, tell
from supervision.requests.submitting import hand_over
from supervision.routing.decisions import log_choice
from tasks.inbox import withdraw_task
from tasks.models import Task
from workspaces.models import Workspace

State = Request.State


def say_none_fits(request: Request, *, by: Actor) -> None:
    """It leaves "Needs you", and counts towards a proposal for a new workspace."""
    with acting_on(request, by, "say_none_fits"):
        plan = open_plan(request)
        if request.none_fits_at:
            raise Refused("Somebody has already said that no worker fits.")
        if not may_say_none_fits(plan):
            raise Refused(
                "That can be said of a request that needs a worker, or whose only task was rejected."
            )
        _wait(plan, f"{by.name} said that no worker fits. It waits for a new one.")
        request.none_fits_at = timezone.now()
        unanswered = Guess.objects.filter(
            decision__request=request, decision__decider=Decision.Decider.NOBODY
        )
        unanswered.filter(task=None).update(was_right=False)
        tell(request, "said that no worker fits.", by=by)


def may_say_none_fits(plan: Plan) -> bool:
    request = plan.request
    is_rejected = plan.is_narrow and next(iter(plan)).stage == Stage.REJECTED
    is_open = request.state == State.UNROUTED or (request.state == State.RUNNING and is_rejected)
    return is_open and not request.none_fits_at


def hand_waiting_request(request: Request, workspace: Workspace, rationale: str, *, by: Actor) -> bool:
    """False if it is no longer waiting."""
    with changing(request):
        if request.state != State.UNROUTED:
            return False
        step, task = hand_over(request, workspace, rationale, None)
        if task:
            log_choice(request, workspace, by=by, task=task, step=step, rationale=rationale)
    return True


def take_back_request(
    request: Request, workspace: Workspace, reason: str, none_fits_at: datetime | None
) -> bool:
    """Make it wait again, with the mark that it had. False if the worker has started, or it has moved on."""
    with changing(request):
        plan = Plan(request)
        unstarted = Task.objects.unstarted().filter(pk__in=[piece.task_id for piece in plan.pieces])
        task = unstarted.filter(workspace=workspace).first()
        if task is None or request.state != State.RUNNING or not plan.is_narrow:
            return False
        withdraw_task(task, "The request went back to waiting for a worker.", by=SUPERVISOR)
        _wait(open_plan(request), reason)
        request.none_fits_at = none_fits_at
        tell(request, "took it back from its worker.", by=SUPERVISOR, remark=reason)
    return True


def _wait(plan: Plan, note: str) -> None:
    if plan.steps:
        replace_remainder(plan, [step.id for step in plan.steps], [])
    set_state(plan.request, State.UNROUTED, note)
