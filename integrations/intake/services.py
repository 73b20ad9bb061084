"""Takes in work from other systems, where a new piece can supersede older ones with its reference.

Superseding follows the commit and spares only the newest, so of two that arrive at once, one is left. It is
written down with the new work, so that the sweep finishes it after a crash.
"""

from contextlib import suppress
from functools import partial

from django.db import transaction
from django.db.models import Q

from foundation.accounts.actors import SYSTEM, Actor, ActorKind
from foundation.database.prepared import prepared
from foundation.errors import NotAllowed, Refused
from integrations.automations.firing import join_chain
from integrations.intake.models import Supersession
from supervision.merges import after_merges
from supervision.plans.models import Piece
from supervision.requests.models import Request
from supervision.requests.services import NewRequest, cancel_request, submit_request
from supervision.services import moves_of
from tasks.models import Origin, Task
from tasks.services import NewTask, create_task, withdraw_task
from tasks.states import AWAITING_VERDICT, SUPERSEDED, UNFINISHED
from workspaces.models import Workspace

_OPEN = (*UNFINISHED, *AWAITING_VERDICT)


@transaction.atomic
def take_task(workspace: Workspace, new: NewTask, *, by: Actor, supersede: bool = False) -> Task:
    """Create a task. With `supersede`, an admin cancels anybody's older ones, and others only their own."""
    task = create_task(workspace, new, by=by)
    if by.kind == ActorKind.WORKER:
        join_chain(task, by)
    if supersede:
        _supersede_after_commit(Supersession(task=task), task.origin, by)
    return task


@transaction.atomic
def take_request(new: NewRequest, *, by: Actor, supersede: bool = False) -> Request:
    request = submit_request(new, by=by)
    if supersede:
        _supersede_after_commit(Supersession(request=request), request.origin, by)
    return request


def finish_supersessions() -> None:
    for supersession in prepared(Supersession.objects.all)():
        _supersede(supersession)


def _supersede_after_commit(supersession: Supersession, origin: Origin, by: Actor) -> None:
    if not origin.reference:
        raise Refused("To supersede earlier work, give the reference that it has.", field="reference")
    supersession.by_kind, supersession.by_id, supersession.by_name = by.kind, by.id, by.name
    supersession.role = by.role
    supersession.workspace_ids = None if by.workspace_ids is None else sorted(by.workspace_ids)
    supersession.save()
    transaction.on_commit(partial(_supersede, supersession), robust=True)


def _supersede(supersession: Supersession) -> None:
    """Cancel the older work, unless an erasure took the reference. Doing it twice changes nothing."""
    if (task := supersession.task) and task.reference:
        _supersede_tasks(task, supersession.actor)
    elif (request := supersession.request) and request.reference:
        _supersede_requests(request, supersession.actor)
    Supersession.objects.filter(pk=supersession.pk).delete()


def _supersede_tasks(task: Task, by: Actor) -> None:
    """Withdraw all but the newest. A moved task is as old as when it was sent, and still its sender's."""
    alike = Task.objects.briefly().filter(reference=task.reference).select_related("workspace")
    alike = alike.exclude(pk__in=Piece.objects.filter(task__reference=task.reference).values("task"))
    home = after_merges(task.workspace)
    paths = [
        path
        for path, _ in map(moves_of, alike.filter(Q(state__in=_OPEN) | Q(created_at__gte=task.created_at)))
        if (by.is_admin or path[0].by_id == by.id)
        and any(after_merges(each.workspace) == home for each in path)
    ]
    sent = sorted({(path[0].created_at, path[0].id): path[0] for path in paths}.items())
    for _, older in sent[:-1]:
        # It may move again before it is locked, and then ends as moved.
        while (current := moves_of(older)[0][-1]).state in _OPEN:
            withdraw_task(current, SUPERSEDED, by=SYSTEM)
            older = current


def _supersede_requests(request: Request, by: Actor) -> None:
    alike = Request.objects.visible_to(by).briefly().filter(reference=request.reference)
    alike = alike if by.is_admin else alike.filter(by_id=by.id)
    newest = alike.order_by("-created_at", "-id").values("pk")[:1]
    for older in alike.filter(ended_at=None).exclude(pk__in=newest):
        # It has ended, or gone out of the actor's sight, in the meantime.
        with suppress(Refused, NotAllowed):
            cancel_request(older, by=by, reason=SUPERSEDED)
