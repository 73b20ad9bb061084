"""Tasks as MCP and REST take and return them. Some clients match these words literally."""

import base64
import binascii
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, model_validator
from pydantic.json_schema import SkipJsonSchema

from foundation import limits
from foundation.accounts.actors import ActorKind
from foundation.api.paging import Page
from foundation.api.schemas import Input, Link, Schema, Wire
from foundation.api.tools import completing
from foundation.errors import Refused
from foundation.text import one_line
from tasks import models
from tasks.agent.conversation import SPOKEN, without_undone
from tasks.files import services
from tasks.files.models import StoredFile
from tasks.files.services import checked_files, files_of_outputs
from tasks.models import Event, Origin, Priority, Task
from tasks.privacy.leak_check import borrowed_identifiers
from tasks.states import State

Status = Literal["notstarted", "ongoing", "blocked", "completed", "rejected"]
# A schedule that makes tasks is itself shown as one.
ShownStatus = Literal[Status, "cron"]
STATUSES: dict[str, Status] = {
    State.QUEUED: "notstarted",
    State.RUNNING: "ongoing",
    State.WAITING: "blocked",
    State.FAILED: "blocked",
    State.ESCALATED: "blocked",
    State.IN_REVIEW: "completed",
    State.APPROVED: "completed",
    State.REJECTED: "rejected",
    State.CANCELLED: "rejected",
    State.REDIRECTED: "rejected",
}
EMPTY_INBOX = "no pending tasks exist"
_SIGNALS = re.compile(
    r"no pe(?=nding tasks exist)|\[Ta(?=sk )|Ta(?=sk ID:)|\[Re(?=(?:ply|sponse) to task )", re.I
)
LATEST_MESSAGES = 20
_FILES = f"Up to {limits.FILES_A_MESSAGE} files of {limits.FILE_BYTES_A_MESSAGE:,} bytes together."
InWorkspace = Annotated[str, Field(description="If given, the task must be in this workspace.")]


# How tasks are spelled for MCP clients, some of which match these words literally.


class FileInfo(Wire):
    id: str
    filename: str
    mime_type: str
    size: int

    @classmethod
    def of(cls, attachment: StoredFile) -> "FileInfo":
        return cls(
            id=attachment.id,
            filename=attachment.filename,
            mime_type=attachment.mime_type,
            size=attachment.size,
        )


class Message(Wire):
    id: str
    created_at: datetime
    task_id: str
    user_id: str
    sender: Literal["agent", "human"]
    text: str
    attachments: list[FileInfo] | None = None


def sender_of(by_kind: str) -> Literal["agent", "human"]:
    return "agent" if by_kind == ActorKind.WORKER else "human"


def messages_of(task: Task, start: int, count: int) -> tuple[list[Message], int]:
    """A page of what people and the worker have said to each other, and the length of it all."""
    spoken = without_undone(task.events.filter(kind__in=SPOKEN).defer("text"))
    said = [
        e.seq
        for e in spoken
        if e.kind not in (Event.Kind.TOOL_RESULT, Event.Kind.RETRY)
        and not {"calls", "repeats_reply"} & set(e.data)
    ]
    page = (
        task.events.filter(seq__in=said[start:][:count])
        .select_related("output")
        .prefetch_related("attachments")
    )
    return [_message(event) for event in page], len(said)


def defused(text: str) -> str:
    """Gateways search a task's text for these phrases. An invisible joiner disarms a quoted one."""
    return _SIGNALS.sub(lambda match: f"{match[0]}\u2060", text)


def file_lines(attachments: Sequence[StoredFile]) -> str:
    lines = [f"\n  - id={file.id} name={file.filename} type={file.mime_type}" for file in attachments]
    return "\nAttachments:" + "".join(lines) if lines else ""


def _message(event: Event) -> Message:
    return Message(
        id=f"{event.seq:011}",
        created_at=event.created_at,
        task_id=event.task_id,
        user_id=event.by_id,
        sender=sender_of(event.by_kind),
        text=event.output.text if event.output else event.text,
        attachments=[FileInfo.of(file) for file in event.attachments.all()] or None,
    )


# A task as the supervisor's tools return it.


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


class File(Schema):
    id: Annotated[str, Field(description="Download it from /files/{id}.")]
    filename: str
    mime_type: str
    size: int

    @classmethod
    def of(cls, file: StoredFile) -> "File":
        return cls(id=file.id, filename=file.filename, mime_type=file.mime_type, size=file.size)


class Output(Schema):
    id: str
    task_id: str
    version: int
    text: str
    files: list[File]
    problem: Annotated[str | None, Field(description="Why it may be unusable, such as being cut off.")]
    is_edit: Annotated[bool, Field(description="A reviewer wrote this version.")]
    created_at: datetime

    @classmethod
    def of(cls, output: models.Output) -> "Output":
        return cls.of_all([output])[0]

    @classmethod
    def of_all(cls, outputs: Sequence[models.Output]) -> list["Output"]:
        files = files_of_outputs(outputs)
        return [
            cls(
                id=output.id,
                task_id=output.task_id,
                version=output.version,
                text=output.text,
                files=list(map(File.of, files[output.id])),
                problem=output.problem or None,
                is_edit=output.run_id is None,
                created_at=output.created_at,
            )
            for output in outputs
        ]


class Outputs(Page):
    items: list[Output]


class Upload(Input):
    filename: str
    mime_type: str = ""
    data: Annotated[str, Field(description="The content, in base64.")]


class WithUploads(Input):
    attachments: Annotated[list[Upload], Field(max_length=limits.FILES_A_MESSAGE, description=_FILES)] = []

    _files: Sequence[services.File] = PrivateAttr(())

    @model_validator(mode="after")
    def _open_files(self) -> Self:
        """Checking a document can take seconds, so it comes before an idempotency key's transaction."""
        try:
            self._files = files_of([ToolUpload(**dict(each)) for each in self.attachments])
        except Refused as refusal:
            raise Refused(str(refusal), field="attachments") from None
        return self

    def files(self) -> Sequence[services.File]:
        return self._files


Reference = Annotated[str, Field(description="Your own id for it, such as owner/repo#12.")]
SourceUrl = Annotated[str, Field(description="A link to where it came from, shown to reviewers.")]
Metadata = Annotated[
    dict[str, Any] | None,
    Field(description="Any JSON object. It comes back with the result; no worker sees it."),
]
Supersede = Annotated[bool, Field(description="Cancel unfinished work that has the same reference.")]


class Submission(WithUploads):
    brief: Annotated[str, Field(description="What is needed, with everything needed to do it.")]
    title: Annotated[str, Field(description="Without one, the start of the brief serves.")] = ""
    reference: Reference = ""
    source_url: SourceUrl = ""
    metadata: Metadata = None
    supersede: Supersede = False

    def origin(self) -> Origin:
        return Origin(self.reference, self.source_url, self.metadata or {})


class Work(Schema):
    """What tasks and requests share."""

    id: str
    url: Link
    title: str
    reference: str | None = None
    source_url: str | None = None
    metadata: dict[str, Any] = {}


Outcome = Literal["approved", "rejected", "failed", "cancelled", "superseded", "moved"]


OUTCOMES: dict[str, Outcome] = {
    State.APPROVED: "approved",
    State.REJECTED: "rejected",
    State.FAILED: "failed",
    State.CANCELLED: "cancelled",
    State.REDIRECTED: "moved",
}


class ToolUpload(Wire):
    # Gateways send one. The server assigns its own.
    id: SkipJsonSchema[str | None] = None
    filename: str
    mime_type: str = ""
    data: Annotated[str, Field(description="The content, in base64.")]


TaskId = Annotated[str, Field(description="The task's id.")]
Assignee = Literal["agent", "human"]
Uploads = Annotated[
    Sequence[ToolUpload],
    Field(
        description=f"Up to {limits.FILES_A_MESSAGE} files of {limits.FILE_BYTES_A_MESSAGE:,} bytes together."
    ),
]


def files_of(uploads: Sequence[ToolUpload]) -> list[services.File]:
    return checked_files([(upload.filename, decoded(upload), upload.mime_type) for upload in uploads])


def decoded(upload: ToolUpload) -> bytes:
    data = "".join(upload.data.split()).rpartition(";base64,")[2]
    try:
        return base64.b64decode(data + "=" * (-len(data) % 4), altchars=b"-_", validate=True)
    except (binascii.Error, ValueError):
        raise Refused(f"The data of “{one_line(upload.filename, 60)}” is not base64.") from None
