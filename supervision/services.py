"""Moves work to another workspace, without carrying anything of the first one's memory along."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from django.db import transaction

from foundation.accounts.actors import SUPERVISOR, Actor, ActorKind, Role
from foundation.accounts.models import audit
from foundation.errors import NotAllowed, Refused
from foundation.prompts import render_prompt
from reviews.models import Verdict
from supervision.models import Redirect
from tasks.agent.conversation import without_undone
from tasks.files.models import Attachment
from tasks.files.services import attach
from tasks.lifecycle import append_event, changing, move, task_span
from tasks.models import Event, Priority, Task
from tasks.services import NewTask, create_task
from tasks.states import Move, State
from workspaces.models import Workspace, lock_workspace

Kind = Event.Kind
_SAID = (Kind.MESSAGE, Kind.QUESTION, Kind.REVISION, Kind.VERDICT, Kind.UNDO)


@transaction.atomic
def move_task(task: Task, to: Workspace, *, by: Actor) -> Task:
    """Close the task, and open one with its brief and all that people sent it, but not its worker's work."""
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
        append_event(task, Kind.NOTE, "Moved the task to another workspace.", by=by)
    new = NewTask(
        task.brief,
        task.title,
        task.criteria,
        Priority(task.priority),
        is_for_person=task.is_for_person,
        needs_thread=task.needs_thread,
        review=Task.Review(task.review),
        budget=task.budget,
        origin=task.origin,
    )
    with task_span("move_task", task):
        moved = create_task(to, new, by=by)
    attach(moved.events.get(kind=Kind.CREATED), list(task.attachments.filter(event__kind=Kind.CREATED)))
    pass_on_messages([task], moved)
    Redirect.objects.create(source=task, target=moved, **by.signature)
    audit(by, "move_task", task.id, to=moved.id)
    return moved


def moves_of(task: Task) -> tuple[list[Task], list[Redirect]]:
    """List a task with those that it was moved from and to, in order, and the moves between them."""
    path = [task]
    moves: list[Redirect] = []
    while earlier := Redirect.objects.filter(target=path[0]).select_related("source__workspace").first():
        path, moves = [earlier.source, *path], [earlier, *moves]
    while later := Redirect.objects.filter(source=path[-1]).select_related("target__workspace").first():
        path, moves = [*path, later.target], [*moves, later]
    return path, moves


def moved_to(task: Task, actor: Actor) -> Task | None:
    if task.state != State.REDIRECTED:
        return None
    return (
        Task.objects.visible_to(actor)
        .filter(pk__in=Redirect.objects.filter(source=task).values("target"))
        .first()
    )


def pass_on_messages(tasks: Iterable[Task], successor: Task) -> None:
    """Send a new task what people told the ones whose place it takes. The caller holds the new task's lock.

    One of them may have had another's messages, so each is sent once, in its last place.
    """
    said: dict[object, tuple[Event, str, list[Attachment]]] = {}
    for event, text, files in chain.from_iterable(_said_to(task) for task in tasks if not task.erased_at):
        key = text, *(file.stored_id for file in files)
        said.pop(key, None)
        said[key] = event, text, files
    for event, text, files in said.values():
        attach(append_event(successor, Kind.MESSAGE, text, by=event.signer), files)


def _said_to(task: Task) -> Iterator[tuple[Event, str, list[Attachment]]]:
    """Yield people's messages with their files, answers with their questions, and notes on outputs."""
    files, question = defaultdict(list), ""
    for file in task.attachments.all():
        files[file.event_id].append(file)
    for event in without_undone(task.events.filter(kind__in=_SAID)):
        if event.kind == Kind.QUESTION:
            question = event.text
        elif event.kind == Kind.MESSAGE and event.by_kind != ActorKind.WORKER:
            text = event.text
            if question:
                text, question = render_prompt("worker/earlier_answer", question=question, answer=text), ""
            if text or files[event.id]:
                yield event, text, files[event.id]
        elif _is_correction(event):
            yield event, render_prompt("worker/earlier_revision", note=event.text), []


def _is_correction(event: Event) -> bool:
    """Say whether an event corrects an output. The judge's words on another's output stay behind."""
    if event.kind not in (Kind.REVISION, Kind.VERDICT) or event.by_id == SUPERVISOR.id:
        return False
    is_rejection = event.data.get("verdict") == Verdict.Kind.REJECT
    return event.kind == Kind.REVISION or (
        is_rejection and event.data.get("cause") != Verdict.Cause.WRONG_WORKER
    )
