"""Takes in work from other systems, where a new piece can supersede older ones with its reference.

Superseding follows the commit and spares only the newest, so of two that arrive at once, one is left.
"""

from contextlib import suppress
from functools import partial

from django.db import transaction

from foundation.accounts.actors import SYSTEM, Actor, ActorKind
from foundation.errors import NotAllowed, Refused
from integrations.triggers.chains import join_chain
from supervision.models import Piece, Redirect, Request
from supervision.requests.submitting import NewRequest, cancel_request, submit_request
from tasks.inbox import NewTask, create_task, withdraw_task
from tasks.models import Origin, Task
from tasks.states import AWAITING_VERDICT, UNFINISHED, State
from workspaces.models import Workspace

SUPERSEDED = "Superseded by a newer submission with the same reference."


@transaction.atomic
def take_task(workspace: Workspace, new: NewTask, *, by: Actor, supersede: bool = False) -> Task:
    """An admin supersedes anybody's tasks in the workspace, and others only their own."""
    task = create_task(workspace, new, by=by)
    if by.kind == ActorKind.WORKER:
        join_chain(task, by)
    if supersede:
        _require_reference(task.origin)
        transaction.on_commit(partial(_supersede_tasks, task, by))
    return task


@transaction.atomic
def take_request(new: NewRequest, *, by: Actor, supersede: bool = False) -> Request:
    request = submit_request(new, by=by)
    if supersede:
        _require_reference(request.origin)
        transaction.on_commit(partial(_supersede_requests, request, by))
    return request


def _require_reference(origin: Origin) -> None:
    if not origin.reference:
        raise Refused("To supersede earlier work, give the reference that it has.", field="reference")


def _supersede_tasks(task: Task, by: Actor) -> None:
    alike = Task.objects.briefly().filter(workspace=task.workspace_id, reference=task.reference)
    alike = alike.exclude(pk__in=Piece.objects.filter(task__reference=task.reference).values("task"))
    alike = alike if by.is_admin else alike.filter(by_id=by.id)
    newest = alike.latest("created_at", "id")
    for older in alike.filter(state__in=(*UNFINISHED, *AWAITING_VERDICT, State.REDIRECTED)):
        if older.id != newest.id and (current := _where_it_went(older)).id != newest.id:
            withdraw_task(current, SUPERSEDED, by=SYSTEM)


def _where_it_went(task: Task) -> Task:
    while redirect := Redirect.objects.filter(source=task).select_related("target").first():
        task = redirect.target
    return task


def _supersede_requests(request: Request, by: Actor) -> None:
    alike = Request.objects.visible_to(by).briefly().filter(reference=request.reference)
    alike = alike if by.is_admin else alike.filter(by_id=by.id)
    newest = alike.latest("created_at", "id")
    for older in alike.filter(ended_at=None).exclude(pk=newest.pk):
        # It has ended, or gone out of the actor's sight, in the meantime.
        with suppress(Refused, NotAllowed):
            cancel_request(older, by=by, reason=SUPERSEDED)
