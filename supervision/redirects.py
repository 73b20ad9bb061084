"""Moves work to another workspace, without carrying anything of the first one's memory along."""

from itertools import groupby

from django.db import transaction

from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.audit import audit
from foundation.errors import NotAllowed, Refused
from supervision.models import Redirect
from tasks.attachments import attach
from tasks.inbox import NewTask, create_task
from tasks.lifecycle import append_event, changing, move
from tasks.models import Event, Priority, Task
from tasks.states import Move, State
from tasks.tracing import task_span
from workspaces.models import Workspace, lock_workspace


@transaction.atomic
def move_task(task: Task, to: Workspace, *, by: Actor) -> Task:
    """Closes the task, and opens one with its brief and the requester's files but not its transcript."""
    by.require(Role.REVIEWER, task.workspace_id)
    if to.id == task.workspace_id:
        raise Refused("The task is in that workspace already.")
    # In a fixed order, so that two moves in opposite directions cannot deadlock.
    for workspace_id in sorted([task.workspace_id, to.id]):
        lock_workspace(workspace_id)
    with changing(task):
        if task.state == State.ESCALATED and not by.is_admin:
            raise NotAllowed("This task is escalated, so only an admin can move it.")
        # The worker can read these words, so they do not name the other workspace.
        move(task, Move.REDIRECT, note="The task was moved to another workspace.")
        append_event(task, Event.Kind.NOTE, "Moved the task to another workspace.", by=by)
    new = NewTask(
        task.brief,
        task.title,
        task.criteria,
        Priority(task.priority),
        is_for_person=task.is_for_person,
        review=Task.Review(task.review),
        budget=task.budget,
        origin=task.origin,
    )
    with task_span("move_task", task):
        moved = create_task(to, new, by=by)
    _copy_files(task, moved)
    Redirect.objects.create(source=task, target=moved, **by.signature)
    audit(by, "move_task", task.id, to=moved.id)
    return moved


def moved_to(task: Task, actor: Actor) -> Task | None:
    if task.state != State.REDIRECTED:
        return None
    return (
        Task.objects.visible_to(actor)
        .filter(pk__in=Redirect.objects.filter(source=task).values("target"))
        .first()
    )


def _copy_files(task: Task, moved: Task) -> None:
    created = moved.events.get(kind=Event.Kind.CREATED)
    from_worker = task.events.filter(by_kind=ActorKind.WORKER).exclude(kind=Event.Kind.CREATED)
    for _, files in groupby(task.attachments.exclude(event__in=from_worker), lambda file: file.event_id):
        attach(created, list(files))
