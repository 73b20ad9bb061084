"""What a person can do to a task, short of judging it."""

from django.db import transaction

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.audit import audit
from foundation.errors import Refused, checked_text
from foundation.news import Topic, announce
from foundation.text import one_line
from tasks.lifecycle import append_event, changing, move
from tasks.models import Event, Priority, Task
from tasks.states import Move
from workspaces.models import Workspace, lock_workspace

DERIVED_TITLE = 100


@transaction.atomic
def create_task(
    workspace: Workspace,
    *,
    by: Actor,
    brief: str,
    title: str = "",
    criteria: str = "",
    priority: Priority = Priority.NORMAL,
) -> Task:
    """Without a title, the start of the brief serves as one."""
    by.require(Role.REVIEWER, workspace.id)
    brief = checked_text(brief, "brief", limits.BRIEF)
    title = checked_text(title, "title", limits.TITLE, required=False)
    criteria = checked_text(criteria, "criteria", limits.CRITERIA, required=False)
    lock_workspace(workspace.id)
    workspace.refresh_from_db()
    if workspace.archived_at:
        raise Refused(f"{workspace} is archived, and takes no new tasks.")
    task = workspace.tasks.create(
        title=" ".join(title.split()) or one_line(brief.partition("\n")[0], DERIVED_TITLE),
        brief=brief,
        criteria=criteria,
        priority=priority,
        **by.signature,
    )
    append_event(task, Event.Kind.CREATED, by=by)
    audit(by, "create_task", task.id)
    announce(Topic.TASK, task.id)
    return task


def send_message(task: Task, text: str, *, by: Actor) -> None:
    """The worker reads it before it hands anything in. It also answers an open question."""
    by.require(Role.REVIEWER, task.workspace_id)
    text = checked_text(text, "message", limits.MESSAGE)
    with changing(task):
        if task.awaits_verdict:
            raise Refused("The worker has finished this task. To have it changed, send it back with Revise.")
        if not (task.is_unfinished or task.can_retry):
            raise Refused(f"This task is {task.state}, so its worker reads no more messages.")
        append_event(task, Event.Kind.MESSAGE, text, by=by)
        if task.awaits_answer:
            move(task, Move.RESUME)
        audit(by, "send_message", task.id)


def stop_task(task: Task, *, by: Actor) -> None:
    by.require(Role.REVIEWER, task.workspace_id)
    with changing(task):
        move(task, Move.STOP, note=f"Stopped by {by.name}.")
        append_event(task, Event.Kind.NOTE, "Stopped the task.", by=by)
        audit(by, "stop_task", task.id)


def retry_task(task: Task, *, by: Actor) -> None:
    by.require(Role.REVIEWER, task.workspace_id)
    with changing(task):
        if task.awaits_answer:
            raise Refused("The worker is waiting for an answer. Send it a message.")
        task.failed_attempts = 0
        move(task, Move.RETRY)
        append_event(task, Event.Kind.NOTE, "Asked for another try.", by=by)
        audit(by, "retry_task", task.id)


def set_priority(task: Task, priority: Priority, *, by: Actor) -> None:
    by.require(Role.REVIEWER, task.workspace_id)
    with changing(task):
        task.priority = priority
        task.save(update_fields=["priority"])
        audit(by, "set_priority", task.id, priority=priority)
