"""Routes, plans or replies to the next request under a lease. Whatever goes wrong, a person hears of it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from django.db import InterfaceError, OperationalError
from django.db.models import QuerySet
from django.db.models.functions import Now

from foundation.accounts.actors import SUPERVISOR
from foundation.database.leases import claim_next, from_now, leased
from foundation.llm.budgets.reservations import OverBudget
from foundation.llm.calls import Meter, call_model, require_usable
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.services import model_for
from foundation.llm.types import ChatRequest, Completion, ModelError
from foundation.observability.spans import Span, annotate
from supervision.plans.engine import advance
from supervision.plans.planner import make_plan
from supervision.plans.recovery import open_plan_for
from supervision.plans.services import replace_remainder
from supervision.plans.similar import most_similar
from supervision.proposals.models import changing_the_team
from supervision.requests import queries
from supervision.requests.lifecycle import CRASHED, add_entry, changing, set_state
from supervision.requests.models import Request
from supervision.requests.queries import files_of
from supervision.requests.questions import ask_question, open_ended, starts_at_once
from supervision.requests.services import start_single_task
from supervision.routing.llm_router import Ask
from supervision.routing.matcher import Matcher
from supervision.routing.phrases import with_attachments
from supervision.routing.router import route
from supervision.routing.services import log_decision
from supervision.talk.consulting import IsWork, NoAnswer, Said, consult, why_incapable, without_quote
from supervision.talk.models import Reply
from supervision.talk.pages import pages_for
from supervision.talk.queries import last_erasure, requester_now, turn_before
from supervision.talk.recognition import could_be_talk, is_in_own_words, is_talk, leans_to_talk
from supervision.talk.services import store_reply
from supervision.talk.tools import Asker
from supervision.threads.routing import restates_work, route_follow_up
from tasks.agent.prompt import most_tokens_for

logger = logging.getLogger(__name__)

State = Request.State
Purpose = ModelCall.Purpose

MAX_ATTEMPTS = 4
RETRY_SECONDS = 5
LONGEST_WAIT_SECONDS = 45


class _Overtaken(Exception):
    """A person has acted meanwhile, or another process has taken the request over."""


def think_on_next_request() -> bool:
    if (
        request := claim_next(queries.due_requests(), "think_at", count=["think_turn", "failed_attempts"])
    ) is None:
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
                _route(request, model_caller(request, Purpose.ROUTING))
        elif request.state == State.CONSULTING:
            with Span("consult", trace=request.trace):
                _consult(request)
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


def model_caller(request: Request, purpose: ModelCall.Purpose) -> Ask | None:
    return _calls_to(model_for(purpose), request, purpose)


def _calls_to(model: ChatModel | None, request: Request, purpose: ModelCall.Purpose) -> Ask | None:
    if model is None or (model.state == ChatModel.State.FAULTY and not model.is_down):
        return None
    meter = Meter(model, purpose, request_id=request.id, budget_id=request.budget_id)

    def ask(chat: ChatRequest) -> Completion:
        require_usable(model)
        chat = replace(chat, max_tokens=chat.max_tokens or most_tokens_for(model))
        return call_model(chat, meter)

    return ask


def _route(request: Request, ask: Ask | None, trouble: str = "") -> None:
    files = list(files_of(request.id))
    text = with_attachments(request.text, files)
    team = list(queries.workspaces_in(scope=None if request.scope is None else tuple(request.scope)))
    matcher = Matcher(team) if team else None
    may_be_talk = could_be_talk(request) and not (files or restates_work(request))
    if may_be_talk and is_talk(request.text, team, matcher, after=turn_before(request)):
        _begin_consulting(request)
        return
    may_be_talk = may_be_talk and is_in_own_words(text)
    is_follow_up = bool(request.thread_id)
    leans = bool(
        ask and matcher and may_be_talk and leans_to_talk(text, team, matcher, is_follow_up=is_follow_up)
    )
    routed = (
        route_follow_up(request, team, ask=ask, may_be_talk=may_be_talk, leans_to_talk=leans)
        or (ask and open_ended(request))
        or route(
            text,
            team,
            ask=ask,
            may_plan=request.planning == Request.Planning.AUTO,
            may_ask=request.may_ask,
            may_be_talk=may_be_talk,
            leans_to_talk=leans,
            matcher=matcher,
        )
    )
    if routed.is_talk:
        _begin_consulting(request)
        return
    chosen = routed.workspace.id if routed.workspace else None
    annotate({"agentrq.route.workspace_id": chosen, "agentrq.route.confidence": routed.confidence})
    with _writing(request):
        if routed.needs_plan:
            set_state(request, State.PLANNING)
            found = "does not say what is wanted" if routed.is_vague else "needs several workers"
            add_entry(request, f"found that it {found}.", by=SUPERVISOR, remark=routed.rationale)
        elif routed.workspace:
            step, task = start_single_task(request, routed.workspace, routed.rationale, routed.confidence)
            log_decision(request, routed, by=SUPERVISOR, step=step, task=task)
        else:
            set_state(request, State.UNROUTED, f"{routed.rationale} {trouble}".strip())
            add_entry(request, "asked a person to choose a worker.", by=SUPERVISOR, remark=request.state_note)
            log_decision(request, routed, by=SUPERVISOR)


def _begin_consulting(request: Request) -> None:
    with _writing(request):
        set_state(request, State.CONSULTING)


def _consult(request: Request, trouble: str = "") -> None:
    """Reply with the rights that the asker has now. With `trouble`, ask no model."""
    erasure, actor = last_erasure(), requester_now(request)
    said = Said(Reply.Kind.NOTICE, "Whoever asked this may no longer ask, so nothing was looked up.")
    try:
        said = _say(Asker(actor, request), trouble) if actor else said
    except IsWork:
        with _writing(request):
            set_state(request, State.ROUTING)
            add_entry(request, "found that this is work for a worker.", by=SUPERVISOR)
        return
    # An erasure holds the team's lock, so it is either over or will find this reply.
    with changing_the_team(), _writing(request):
        if (last_erasure(), requester_now(request)) == (erasure, actor):
            store_reply(request, said, actor)
        else:
            request.think_turn, request.think_at = request.think_turn + 1, Now()


def _say(asker: Asker, trouble: str) -> Said:
    model = model_for(Purpose.PLANNING)
    ask, reason = _calls_to(model, asker.request, Purpose.PLANNING), trouble or why_incapable(model)
    if model and ask and not reason:
        try:
            return consult(asker, model, ask, may_be_work=asker.request.about == Request.About.AUTO)
        except NoAnswer as error:
            reason = str(error)
    return Said(Reply.Kind.PAGES, pages_for(asker, reason))


def _plan(request: Request) -> None:
    if request.plan_approved_at is None:
        request.similar = most_similar(request)
        _ours(request).update(similar=request.similar)
    ask = model_caller(request, Purpose.PLANNING)
    if ask is None:
        _hand_to_person(request, "There is no working model to plan with.")
        return
    planned = make_plan(request, ask)
    with _writing(request):
        if planned.question:
            ask_question(request, planned.question.text, planned.question.choices)
            return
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
        elif starts_at_once(request, planned):
            set_state(request, State.RUNNING)
            add_entry(request, "found that one worker can do it.", by=SUPERVISOR)
        else:
            set_state(request, State.PROPOSED, planned.warning)
            count = len(planned.steps)
            add_entry(
                request, f"proposed a plan of {count} {'step' if count == 1 else 'steps'}.", by=SUPERVISOR
            )
        advance(request)


def _recover(request: Request, error: ModelError) -> None:
    can_retry = error.can_retry or isinstance(error, OverBudget)
    why = without_quote(error) if request.state == State.CONSULTING else str(error)
    if not error.is_attempt or (can_retry and request.failed_attempts < MAX_ATTEMPTS):
        with _writing(request):
            request.think_turn += 1
            request.failed_attempts -= not error.is_attempt
            request.think_at = from_now(min(error.retry_after or RETRY_SECONDS, LONGEST_WAIT_SECONDS))
            request.state_note = why
    elif request.state == State.ROUTING:
        _route(request, None, f"The model could not be asked: {why}")
    else:
        _hand_to_person(request, f"The model could not be asked: {why}")


def _hand_to_person(request: Request, reason: str) -> None:
    if request.state == State.CONSULTING:
        _consult(request, reason)
        return
    with _writing(request):
        if request.state == State.PLANNING:
            _propose_nothing(request, reason)
        else:
            set_state(request, State.UNROUTED, reason)
            add_entry(request, "asked a person to choose a worker.", by=SUPERVISOR, remark=reason)


def _propose_nothing(request: Request, reason: str) -> None:
    set_state(request, State.PROPOSED, reason)
    add_entry(request, "handed the planning to a person.", by=SUPERVISOR, remark=reason)
