"""The steps from which every operation on a request is made: lock it, change its state, tell its story."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.db.models.functions import Now
from django.utils import timezone

from foundation.accounts.actors import Actor, Role
from foundation.database.leases import from_now
from foundation.errors import NotAllowed, Refused
from foundation.llm.budgets.services import forget_waits
from foundation.signals import wake
from supervision.merges import merge_targets
from supervision.requests import queries
from supervision.requests.models import Request
from workspaces.models import lock_workspace
from workspaces.needs.models import Need
from workspaces.rollups.models import Recount
from workspaces.rollups.queries import recount

State = Request.State

CRASHED = "AgentRQ hit an unexpected error. The worker's log has the details."
_NEEDS_A_PERSON = (State.UNROUTED, State.ASKING, State.PROPOSED, State.ANSWERED)
_CHANGING_FIELDS = (
    "state state_note think_at think_turn failed_attempts planning_note plan_version plan_approved_at "
    "similar_id none_fits_at is_accepted_by_verdict ended_at share_hash release_at released_answer "
    "about is_known_work earlier_plan may_ask question choices chosen"
).split()


@contextmanager
def changing(request: Request) -> Iterator[None]:
    """Lock a request and bring it up to date, and save it as the transaction ends. Not to be nested."""
    with transaction.atomic():
        queries.request_briefly(request.id).update(pulse=F("pulse") + 1)
        request.refresh_from_db(fields=_CHANGING_FIELDS)
        before = {name: deepcopy(getattr(request, name)) for name in _CHANGING_FIELDS}
        yield
        changed = [name for name in _CHANGING_FIELDS if getattr(request, name) != before[name]]
        request.save(update_fields=changed)
        recount(Recount.Subject.REQUESTS, request.created_at)
        if {"state", "state_note", "plan_version"}.intersection(changed):
            _sync_need(request)


def lock_workspaces(request: Request, *others: str) -> None:
    """Lock its workspaces, after the request and in a fixed order, so that nothing deadlocks."""
    reached = dict(queries.workspaces_to_lock(request.id))
    merged = [workspace_id for workspace_id, is_merged in reached.items() if is_merged]
    targets = merge_targets(merged).values() if merged else ()
    for workspace_id in sorted({*reached, *targets, *others}):
        lock_workspace(workspace_id)


def involve(request: Request, *workspace_ids: str) -> None:
    """Record that these workspaces have one of its steps. The caller is `changing` the request."""
    for workspace_id in set(workspace_ids) - set(queries.involved_ids(request.id)):
        Request.involved.through.objects.create(request_id=request.id, workspace_id=workspace_id)


def set_state(request: Request, state: State, note: str = "") -> None:
    """Change a request's state and what follows from it. A running one with a note needs a person."""
    if state == request.state and not request.is_thinking:
        request.state_note = note
        return
    if request.is_thinking and request.think_turn:
        forget_waits(request.id)
    if state in (State.CONSULTING, State.REPLIED):
        request.share_hash = ""
        request.about = Request.About.TEAM if state == State.REPLIED else request.about
    elif request.is_talk and state != State.CANCELLED:
        request.about, request.is_known_work = Request.About.AUTO, True
    request.state, request.state_note = state, note
    request.think_turn, request.failed_attempts = request.think_turn + 1, 0
    request.none_fits_at = request.none_fits_at if state == State.CANCELLED else None
    request.think_at = Now() if request.is_thinking else None
    request.ended_at = timezone.now() if request.is_over else None
    is_result = (request.is_over or state == State.ANSWERED) and not request.is_talk
    request.release_at = from_now(settings.UNDO_SECONDS) if is_result else None
    if request.is_thinking:
        wake("think_on_requests")


def add_entry(request: Request, text: str, *, by: Actor, remark: str = "") -> None:
    request.entries.create(text=text, remark=remark, **by.signature)


def check_state(request: Request, *allowed: State) -> None:
    if request.state not in allowed:
        raise Refused(f"That cannot be done now: the request's state is “{request.get_state_display()}”.")


def require_reviewer(request: Request, by: Actor) -> None:
    if not by.is_reviewer:
        raise NotAllowed(f"This needs the reviewer role, and yours is {by.role}.")
    if not Request.objects.visible_to(by).filter(pk=request.pk).exists():
        raise NotAllowed("You have no access to this request.")


def is_in_charge(request: Request, actor: Actor) -> bool:
    return actor.is_admin or (actor.is_reviewer and actor.id == request.by_id)


def require_in_charge(request: Request, by: Actor) -> None:
    if not is_in_charge(request, by):
        raise NotAllowed(f"Only {request.by_name}, who asked, or an admin can do this.")


def _sync_need(request: Request) -> None:
    # A new row, because open pages notice a change of needs by their ids.
    for need in queries.needs_of(request.id):
        need.delete()
    if request.none_fits_at:
        return
    if request.state in _NEEDS_A_PERSON or (request.state == State.RUNNING and request.state_note):
        is_beyond = request.scope is not None and request.involved.exclude(pk__in=request.scope).exists()
        Need.objects.create(
            kind=Need.Kind.REQUEST,
            subject_id=request.id,
            role=Role.ADMIN if request.state in (State.ASKING, State.ANSWERED) else Role.REVIEWER,
            owner_id="" if is_beyond else request.by_id,
        )
