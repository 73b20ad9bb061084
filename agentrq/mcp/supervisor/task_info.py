"""A task as the supervisor's tools return it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, Any

from django.dispatch import receiver
from pydantic import Field

from agentrq.mcp.toolbox import Wire, completing
from agentrq.mcp.wire import STATUSES, FileInfo, Message, ShownStatus, messages_of, sender_of
from integrations.models import Launch, Publication
from integrations.triggers.approvals import consequences_of
from tasks.borrowing import borrowed_identifiers
from tasks.models import Priority, Task

LATEST_MESSAGES = 20


class EventOut(Wire):
    name: str
    payload: Annotated[str | None, Field(description="Absent where it is the task's title and output.")]


class TaskInfo(Wire):
    id: str
    created_at: datetime
    updated_at: datetime
    workspace_id: str
    created_by: str
    assignee: str
    status: ShownStatus
    state: str
    title: str
    body: str
    sort_order: float
    priority: str
    allow_all_commands: bool
    output: Annotated[str, Field(description="The text of its latest output; empty before the first.")]
    output_version: int | None
    output_problem: str | None
    state_note: Annotated[str | None, Field(description="Its open question, or what went wrong.")]
    criteria: str | None
    parent_id: str | None
    reference: str | None
    source_url: str | None
    metadata: dict[str, Any] | None
    attachments: list[FileInfo] | None
    is_unreviewed: Annotated[bool | None, Field(description="It passed without anybody's review.")] = None
    erased_at: datetime | None = None
    borrowed_identifiers: Annotated[
        list[str] | None, Field(description="In the output and in recalled memory, but not in the task.")
    ] = None
    cron_schedule: str | None = None
    event_id: str | None = None
    fires_on_approval: Annotated[
        list[EventOut] | None, Field(description="The triggers that approving it fires. Judge these too.")
    ] = None
    messages: list[Message] | None = None

    @classmethod
    def of(cls, task: Task) -> "TaskInfo":
        output = task.output
        return cls(
            id=task.id,
            created_at=task.created_at,
            updated_at=task.state_changed_at,
            workspace_id=task.workspace_id,
            created_by=sender_of(task.by_kind),
            assignee="human" if task.is_for_person else "agent",
            status=STATUSES[task.state],
            state=task.state,
            title=task.title,
            body=task.brief,
            sort_order=task.sort_order,
            priority=Priority(task.priority).name.lower(),
            allow_all_commands=task.allows_all_tools,
            output=output.text if output else "",
            output_version=output.version if output else None,
            output_problem=(output.problem or None) if output else None,
            state_note=task.state_note or None,
            is_unreviewed=task.is_unreviewed or None,
            erased_at=task.erased_at,
            criteria=task.criteria or None,
            parent_id=task.parent_id,
            reference=task.reference or None,
            source_url=task.source_url or None,
            metadata=task.metadata or None,
            attachments=[FileInfo.of(file) for file in task.attachments.all()] or None,
        )


class OneTask(Wire):
    task: TaskInfo


def task_infos(tasks: Iterable[Task], *, in_full: bool = False) -> list[TaskInfo]:
    rows = list(tasks)
    infos = [TaskInfo.of(task) for task in rows]
    completing.send(TaskInfo, results=infos, rows=rows, in_full=in_full)
    return infos


@receiver(completing, sender=TaskInfo)
def _add_automations(results: list[TaskInfo], rows: list[Task], in_full: bool, **kwargs: object) -> None:
    """Add the schedule that made each task, as its parent, and the triggers that it fires."""
    infos = {info.id: info for info in results}
    launches = Launch.objects.filter(task__in=infos, firing=None)
    for task_id, errand_id in launches.values_list("task", "errand"):
        infos[task_id].parent_id = errand_id
    publications = Publication.objects.filter(task__in=infos, run=None)
    for task_id, event_id in publications.values_list("task", "trigger"):
        infos[task_id].event_id = event_id
    for task in rows:
        if in_full and task.awaits_verdict:
            infos[task.id].fires_on_approval = [
                EventOut(
                    name=each.trigger.name, payload=each.publication.payload if each.publication else None
                )
                for each in consequences_of(task, task.output).outgoing
            ] or None


def one_task(task: Task) -> OneTask:
    """Describe a task as it is now, with its latest messages."""
    task.refresh_from_db()
    (info,) = task_infos([task], in_full=True)
    messages, _ = messages_of(task, -LATEST_MESSAGES, LATEST_MESSAGES)
    info.messages = messages or None
    info.borrowed_identifiers = (
        list(map(str, borrowed_identifiers(task.output))) or None if task.output else None
    )
    return OneTask(task=info)
