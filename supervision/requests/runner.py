"""Routes or plans the next request under a lease. Whatever goes wrong, it ends running or with a person."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime

from django.db import InterfaceError, OperationalError
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from foundation.accounts.actors import SUPERVISOR, Actor
from foundation.database.leases import claim_next, from_now, leased
from foundation.database.prepared import prepared
from foundation.errors import Refused
from foundation.llm.budgets.reservations import OverBudget
from foundation.llm.calls import Meter, call_model, require_usable
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.services import model_for
from foundation.llm.types import ChatRequest, Completion, ModelError
from foundation.observability.spans import Span, annotate
from supervision.plans.engine import acting_on, advance
from supervision.plans.planner import make_plan
from supervision.plans.progress import Plan, Stage
from supervision.plans.recovery import open_plan, open_plan_for
from supervision.plans.services import replace_remainder
from supervision.plans.similar import most_similar
from supervision.requests.lifecycle import CRASHED, changing, set_state, tell
from supervision.requests.models import Request
from supervision.requests.services import files_of, hand_over
from supervision.routing.llm_router import Ask
from supervision.routing.models import Decision, Guess
from supervision.routing.phrases import with_glimpses
from supervision.routing.router import route
from supervision.routing.services import log_choice, log_decision
from tasks.agent.prompt import most_tokens_for
from tasks.models import Task
from tasks.services import withdraw_task
from workspaces.models import Workspace

logger = logging.getLogger(__name__)

State = Request.State
Purpose = ModelCall.Purpose

MAX_ATTEMPTS = 4
RETRY_SECONDS = 5
LONGEST_WAIT_SECONDS = 45


class _Overtaken(Exception):
    """A person has acted meanwhile, or another process has taken the request over."""


def think_on_next_request() -> bool:
    if (request := claim_next(_due(), "think_at", count=["think_turn", "failed_attempts"])) is None:
        return False
    ours = _ours(request)
    with (
        suppress(_Overtaken),
        leased(ours, "think_at", lambda: ours.update(think_at=Now(), failed_attempts=0)),
    ):
        _try(request)
    return True


def _ours(request: Request) -> QuerySet[Request]:
    return Request.objects.filter(pk=request.pk, think_turn=request.think_turn)


@prepared
def _due() -> QuerySet[Request]:
    return Request.objects.filter(think_at__lte=Now()).select_related("budget").order_by("think_at")


@prepared
def _team(*, scope: tuple[str, ...] | None) -> QuerySet[Workspace]:
    return Request(scope=scope).workspaces.select_related("model")


@contextmanager
def _writing(request: Request) -> Iterator[None]:
    turn = request.think_turn
    with changing(request):
        if request.think_turn != turn:
            raise _Overtaken
        yield


def _try(request: Request) -> None:
    try:
        if request.failed_attempts > MAX_ATTEMPTS:
            _hand_to_person(request, "The process that was working on this request stopped again and again.")
        elif request.state == State.ROUTING:
            with Span("route", trace=request.trace):
                _route(request, _asker(request, Purpose.ROUTING))
        else:
            with Span("plan", trace=request.trace):
                _plan(request)
    except ModelError as error:
        _recover(request, error)
    except (_Overtaken, InterfaceError, OperationalError):
        raise
    except Exception:
        logger.exception("The supervisor crashed on request %s", request.id)
        _hand_to_person(request, CRASHED)


def _asker(request: Request, purpose: ModelCall.Purpose) -> Ask | None:
    model = model_for(purpose)
    if model is None or (model.state == ChatModel.State.FAULTY and not model.is_down):
        return None
    meter = Meter(model, purpose, request_id=request.id, budget_id=request.budget_id)

    def ask(chat: ChatRequest) -> Completion:
        require_usable(model)
        chat = replace(chat, max_tokens=chat.max_tokens or most_tokens_for(model))
        return call_model(chat, meter)

    return ask


def _route(request: Request, ask: Ask | None, trouble: str = "") -> None:
    text = with_glimpses(request.text, files_of(request.id))
    team = _team(scope=None if request.scope is None else tuple(request.scope))
    routed = route(text, team, ask=ask, may_plan=request.planning == Request.Planning.AUTO)
    chosen = routed.workspace.id if routed.workspace else None
    annotate({"agentrq.route.workspace_id": chosen, "agentrq.route.confidence": routed.confidence})
    with _writing(request):
        if routed.needs_plan:
            set_state(request, State.PLANNING)
            tell(request, "found that it needs several workers.", by=SUPERVISOR, remark=routed.rationale)
        elif routed.workspace:
            step, task = hand_over(request, routed.workspace, routed.rationale, routed.confidence)
            log_decision(request, routed, by=SUPERVISOR, step=step, task=task)
        else:
            set_state(request, State.UNROUTED, f"{routed.rationale} {trouble}".strip())
            tell(request, "asked a person to choose a worker.", by=SUPERVISOR, remark=request.state_note)
            log_decision(request, routed, by=SUPERVISOR)


def _plan(request: Request) -> None:
    if request.plan_approved_at is None:
        request.similar = most_similar(request)
        _ours(request).update(similar=request.similar)
    ask = _asker(request, Purpose.PLANNING)
    if ask is None:
        _hand_to_person(request, "There is no working model to plan with.")
        return
    planned = make_plan(request, ask)
    with _writing(request):
        # The remains of an invalid plan are better than nothing, but not than the steps that are there.
        steps = [] if planned.problem and planned.replaced_ids else planned.steps
        if steps:
            replace_remainder(open_plan_for(request, steps), planned.replaced_ids, steps)
        for step in steps:
            log_decision(request, planned.decisions[step.id], by=SUPERVISOR, step=step)
        if planned.problem:
            _propose_nothing(
                request, f"The model's plan was not valid, even after one repair. {planned.problem}"
            )
        else:
            set_state(request, State.PROPOSED)
            count = len(planned.steps)
            tell(request, f"proposed a plan of {count} {'step' if count == 1 else 'steps'}.", by=SUPERVISOR)
        advance(request)


def _recover(request: Request, error: ModelError) -> None:
    can_retry = error.can_retry or isinstance(error, OverBudget)
    if not error.is_attempt or (can_retry and request.failed_attempts < MAX_ATTEMPTS):
        with _writing(request):
            request.think_turn += 1
            request.failed_attempts -= not error.is_attempt
            request.think_at = from_now(min(error.retry_after or RETRY_SECONDS, LONGEST_WAIT_SECONDS))
            request.state_note = str(error)
    elif request.state == State.ROUTING:
        _route(request, None, f"The model could not be asked: {error}")
    else:
        _hand_to_person(request, f"The model could not be asked: {error}")


def _hand_to_person(request: Request, reason: str) -> None:
    with _writing(request):
        if request.state == State.PLANNING:
            _propose_nothing(request, reason)
        else:
            set_state(request, State.UNROUTED, reason)
            tell(request, "asked a person to choose a worker.", by=SUPERVISOR, remark=reason)


def _propose_nothing(request: Request, reason: str) -> None:
    set_state(request, State.PROPOSED, reason)
    tell(request, "handed the planning to a person.", by=SUPERVISOR, remark=reason)


# Requests that wait for a worker which the team does not have yet.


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
