"""Arguments that several tools take, and the rows that ids stand for."""

import base64
import binascii
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar

from django.db.models import Model, QuerySet
from django.dispatch import Signal, receiver
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from agentrq.mcp.scheduling import schedule_with
from agentrq.mcp.toolbox import Wire
from foundation import limits
from foundation.errors import NotFound, Refused
from foundation.ids import ID_PATTERN
from foundation.llm.budgets import Limits
from foundation.text import one_line
from tasks.attachments import File, checked_files
from tasks.models import Task
from workspaces.models import Workspace
from workspaces.sessions import Agent

M = TypeVar("M", bound=Model)
_A_SCHEDULE = (
    'This is a schedule, and its status stays "cron". Use updateSchedule, runSchedule or deleteSchedule.'
)
_A_WORKERS_SCHEDULE = (
    'This is a schedule, which makes tasks. You can only end it, with the status "rejected".'
)


class Upload(Wire):
    # Gateways send one. The server assigns its own.
    id: SkipJsonSchema[str | None] = None
    filename: str
    mime_type: str = ""
    data: Annotated[str, Field(description="The content, in base64.")]


TaskId = Annotated[str, Field(description="The task's id.")]
WorkspaceId = Annotated[str, Field(description="The workspace's id.")]
Assignee = Literal["agent", "human"]
Reference = Annotated[str, Field(description="Your own id for it, such as owner/repo#12.")]
SourceUrl = Annotated[str, Field(description="A link to where it came from, shown to reviewers.")]
Metadata = Annotated[
    dict[str, Any] | None,
    Field(description="Any JSON object. It comes back with the result; no worker sees it."),
]
Supersede = Annotated[bool, Field(description="Cancel unfinished work that has the same reference.")]
Uploads = Annotated[
    Sequence[Upload],
    Field(
        description=f"Up to {limits.FILES_A_MESSAGE} files of {limits.FILE_BYTES_A_MESSAGE:,} bytes together."
    ),
]


def found(rows: QuerySet[M], row_id: str, noun: str, advice: str) -> M:
    """The message leaves the id out, so that it is the same for every id that the caller may not see."""
    if row := re.fullmatch(ID_PATTERN, row_id) and rows.filter(pk=row_id).first():
        return row
    raise NotFound(f"{noun} not found. {advice}")


# Sent before "task not found", so that a higher app can say what the id is instead.
task_missing = Signal()


@receiver(task_missing)
def _refuse_schedule(agent: Agent, task_id: str, workspace_id: str, **kwargs: object) -> None:
    if schedule_with(agent, task_id, workspace_id):
        raise Refused(_A_WORKERS_SCHEDULE if agent.token.workspace_id else _A_SCHEDULE)


def task_of(agent: Agent, task_id: str, workspace_id: str | None = None) -> Task:
    tasks = Task.objects.visible_to(agent.actor).select_related("workspace", "output")
    if workspace_id:
        tasks = tasks.filter(workspace=workspace_of(agent, workspace_id))
    advice = "Use an id that getTask gave you." if agent.token.workspace_id else "listAllTasks gives the ids."
    try:
        return found(tasks, task_id, "task", advice)
    except NotFound:
        task_missing.send(Task, agent=agent, task_id=task_id, workspace_id=workspace_id or "")
        raise


def workspace_of(agent: Agent, workspace_id: str) -> Workspace:
    return found(
        Workspace.objects.visible_to(agent.actor), workspace_id, "workspace", "listWorkspaces gives the ids."
    )


def limits_of(tokens: int | None, dollars: float | None) -> Limits:
    return Limits(tokens, None if dollars is None else Decimal(str(dollars)))


def files_of(uploads: Sequence[Upload]) -> list[File]:
    return checked_files([(upload.filename, decoded(upload), upload.mime_type) for upload in uploads])


def decoded(upload: Upload) -> bytes:
    data = "".join(upload.data.split()).rpartition(";base64,")[2]
    try:
        return base64.b64decode(data + "=" * (-len(data) % 4), altchars=b"-_", validate=True)
    except (binascii.Error, ValueError):
        raise Refused(f"The data of “{one_line(upload.filename, 60)}” is not base64.") from None
