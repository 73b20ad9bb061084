"""Stores a reply, and corrects a request that was wrongly taken for work or for talk."""

from foundation.accounts.actors import SUPERVISOR, Actor, Role
from foundation.errors import Refused
from supervision.cards.models import Card
from supervision.cards.services import delete_cards
from supervision.plans.engine import acting_on
from supervision.plans.progress import Plan, Stage
from supervision.plans.recovery import open_plan
from supervision.plans.services import drop
from supervision.requests.lifecycle import (
    add_entry,
    check_state,
    lock_workspaces,
    require_in_charge,
    set_state,
)
from supervision.requests.models import Request
from supervision.routing.services import learn_from_task
from supervision.talk.consulting import Said
from supervision.talk.figures import without_links
from supervision.talk.models import Reply
from tasks.services import withdraw_task
from workspaces.privacy import ERASED

State = Request.State
_NOT_YET_WORK = (State.ROUTING, State.UNROUTED, State.PLANNING, State.ASKING, State.PROPOSED)


def store_reply(request: Request, said: Said, rights: Actor | None) -> None:
    """End a request with a reply that was made with these rights. The caller is `changing` the request."""
    workspace_ids = rights.workspace_ids if rights else frozenset()
    Reply.objects.create(
        request=request,
        kind=said.kind,
        text=said.text,
        facts=[{"text": fact.text, "url": fact.url} for fact in said.facts],
        drafts=[without_links(draft.text) for draft in said.drafts],
        quotes=" ".join(sorted(said.quotes)),
        role=rights.role if rights else Role.VIEWER,
        scope=None if workspace_ids is None else sorted(workspace_ids),
    )
    for draft in said.drafts:
        draft.save()
    set_state(request, State.REPLIED)
    add_entry(request, "replied.", by=SUPERVISOR)


def may_give_to_supervisor(plan: Plan) -> bool:
    """Whether it is somebody's own words, and no more has come of it than one task that is not approved."""
    request = plan.request
    if request.about != Request.About.AUTO:
        return False
    if request.state == State.RUNNING:
        return plan.is_single_task and next(iter(plan)).stage != Stage.APPROVED
    return request.state in _NOT_YET_WORK and not (plan.pieces or request.earlier_plan)


def give_to_supervisor(request: Request, *, by: Actor) -> None:
    """Have the supervisor reply to what was taken for work. That counts against no worker and no route."""
    require_in_charge(request, by)
    with acting_on(request, by, "give_to_supervisor"):
        plan = open_plan(request)
        if not may_give_to_supervisor(plan):
            raise Refused("This request was made as work, or has gone too far. Ask the supervisor anew.")
        tasks = [piece.task for piece in plan.pieces]
        for task in tasks:
            withdraw_task(task, "The request was meant for the supervisor.", by=by)
        for each in plan:
            drop(each)
        request.decisions.all().delete()
        for task in tasks:
            learn_from_task(task)
        request.about, request.plan_approved_at = Request.About.TEAM, None
        request.plan_version += 1
        set_state(request, State.CONSULTING)
        add_entry(request, "said that this was for the supervisor.", by=by)


def give_to_worker(request: Request, *, by: Actor) -> None:
    """Have what was taken for talk routed as work. Its reply and its cards are deleted."""
    require_in_charge(request, by)
    with acting_on(request, by, "give_to_worker"):
        check_state(request, State.CONSULTING, State.REPLIED)
        if Request.objects.filter(pk=request.pk, text=ERASED).exists():
            raise Refused("This request is erased.")
        if request.cards.filter(state=Card.State.CONFIRMED).exists():
            raise Refused("Its card has been confirmed. Make a new request for the worker.")
        # An erasure locks workspaces before replies.
        lock_workspaces(request)
        delete_cards(request.cards.all())
        Reply.objects.filter(request=request).delete()
        set_state(request, State.ROUTING)
        add_entry(request, "said that this is work for a worker.", by=by)
