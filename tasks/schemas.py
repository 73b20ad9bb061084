"""Tasks as MCP and REST take and return them. Some clients match these words literally."""

import base64
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, model_validator
from pydantic.json_schema import SkipJsonSchema

from foundation import limits
from foundation.accounts.actors import ActorKind
from foundation.addresses import public_url
from foundation.api.paging import Page, Paging
from foundation.api.schemas import From, Input, JsonModel, Link, Schema
from foundation.api.tools import completing
from foundation.errors import Refused
from foundation.llm.types import Json
from foundation.text import one_line
from tasks import models
from tasks.agent.conversation import SPOKEN, without_undone
from tasks.checks.schemas import Checks, checks_for_worker, checks_of
from tasks.code.schemas import ChangeInfo, ChangeSummary
from tasks.files import services
from tasks.files.models import StoredFile
from tasks.files.services import checked_files, files_of_outputs, written_by_worker
from tasks.models import Event, Origin
from tasks.privacy.leak_check import borrowed_identifiers
from tasks.states import SUPERSEDED, State, WaitReason
from workspaces.schemas import WorkspaceName
from workspaces.tokens.auth import Call, Kind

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
Outcome = Literal["approved", "rejected", "failed", "cancelled", "superseded", "moved"]
OUTCOMES: dict[str, Outcome] = {
    State.APPROVED: "approved",
    State.REJECTED: "rejected",
    State.FAILED: "failed",
    State.CANCELLED: "cancelled",
    State.REDIRECTED: "moved",
}
EMPTY_INBOX = "no pending tasks exist"
_SIGNALS = re.compile(
    r"no pe(?=nding tasks exist)|\[Ta(?=sk )|Ta(?=sk ID:)|\[Re(?=(?:ply|sponse) to task )", re.I
)
LATEST_MESSAGES = 20
_FILES = f"Up to {limits.FILES_A_MESSAGE} files of {limits.FILE_BYTES_A_MESSAGE:,} bytes together."
_FILLED_IN_LATER = (
    "borrowed_identifiers",
    "change",
    "cron_schedule",
    "event_id",
    "fires_on_approval",
    "messages",
)
_STATES = ", ".join(State.values)

TaskId = Annotated[str, Field(description="The task's id.")]
InWorkspace = Annotated[str, Field(description="If given, the task must be in this workspace.")]
Assignee = Literal["agent", "human"]
Criteria = Annotated[str, Field(description="Acceptance criteria, one a line.")]
Reference = Annotated[str, Field(description="Your own id for it, such as owner/repo#12.")]
SourceUrl = Annotated[str, Field(description="A link to where it came from, shown to reviewers.")]
Metadata = Annotated[
    dict[str, Any] | None,
    Field(description="Any JSON object. It comes back with the result; no worker sees it."),
]
Supersede = Annotated[bool, Field(description="Cancel unfinished work that has the same reference.")]


class Upload(Input):
    filename: str
    mime_type: str = ""
    data: Annotated[str, Field(description="The content, in base64.")]


class ToolUpload(JsonModel):
    # Gateways send one. The server assigns its own.
    id: SkipJsonSchema[str | None] = None
    filename: str
    mime_type: str = ""
    data: Annotated[str, Field(description="The content, in base64.")]


Uploads = Annotated[Sequence[ToolUpload], Field(description=_FILES)]


def files_of(uploads: Sequence[Upload | ToolUpload]) -> list[services.File]:
    return checked_files([(upload.filename, decoded(upload), upload.mime_type) for upload in uploads])


def decoded(upload: Upload | ToolUpload) -> bytes:
    data = "".join(upload.data.split()).rpartition(";base64,")[2]
    try:
        return base64.b64decode(data + "=" * (-len(data) % 4), altchars=b"-_", validate=True)
    except ValueError:
        raise Refused(f"The data of “{one_line(upload.filename, 60)}” is not base64.") from None


class WithUploads(Input):
    attachments: Annotated[list[Upload], Field(max_length=limits.FILES_A_MESSAGE, description=_FILES)] = []

    _files: Sequence[services.File] = PrivateAttr(())

    @model_validator(mode="after")
    def _open_files(self) -> Self:
        """Check the files. That can take seconds, so it comes before an idempotency key's transaction."""
        try:
            self._files = files_of(self.attachments)
        except Refused as refusal:
            raise Refused(str(refusal), field="attachments") from None
        return self

    def files(self) -> Sequence[services.File]:
        return self._files


class Submission(WithUploads):
    brief: Annotated[str, Field(description="What is needed, with everything needed to do it.")]
    title: Annotated[str, Field(description="Without one, the start of the brief serves.")] = ""
    reference: Reference = ""
    source_url: SourceUrl = ""
    metadata: Metadata = None
    supersede: Supersede = False

    def origin(self) -> Origin:
        return Origin(self.reference, self.source_url, self.metadata or {})


class NewMessage(WithUploads):
    text: str = ""


class TaskFilters(Paging):
    workspace: WorkspaceName = ""
    state: Annotated[str, Field(description=f"One, or several with commas: {_STATES}.")] = ""
    reference: Annotated[str, Field(description="The whole reference.")] = ""


class FileInfo(Schema):
    id: str
    filename: str
    mime_type: str
    size: int


class File(FileInfo):
    id: Annotated[str, Field(description="Download it from /files/{id}.")]


class Output(Schema):
    id: str
    task_id: str
    version: int
    text: str
    files: list[File]
    problem: Annotated[str | None, Field(description="Why it may be unusable, such as being cut off.")]
    is_edit: Annotated[bool, Field(description="A reviewer wrote this version.")]
    extra_tries: Annotated[int, Field(description="How often its worker tried again before review.")]
    change: Annotated[ChangeSummary | None, Field(description="The task's own change has the diff.")]
    created_at: datetime

    @classmethod
    def of(cls, output: models.Output) -> "Output":
        return cls.of_all([output])[0]

    @classmethod
    def of_all(cls, outputs: Sequence[models.Output]) -> list["Output"]:
        files = files_of_outputs(outputs)
        return [
            cls.read(each, files=files[each.id], is_edit=each.run_id is None, change=change)
            for each, change in zip(outputs, ChangeSummary.of_all(outputs), strict=True)
        ]


class Outputs(Page):
    items: list[Output]


class Message(Schema):
    id: str
    created_at: datetime
    task_id: str
    user_id: Annotated[str, From("by_id")]
    sender: Assignee
    text: str
    attachments: list[FileInfo] | None

    @classmethod
    def of(cls, event: Event) -> Self:
        return cls.read(
            event,
            id=f"{event.seq:011}",
            sender=sender_of(event.by_kind),
            text=event.output.text if event.output else event.text,
            attachments=list(event.attachments.all()) or None,
        )


class Waiting(Schema):
    reason: WaitReason
    message: Annotated[str, Field(description="What a person has to do, in words.")]


class PullRequestInfo(Schema):
    number: int
    url: str
    state: Literal["open", "merged", "closed"]


OwnPullRequest = Annotated[
    PullRequestInfo | None, Field(description="The one that its change was pushed to.")
]


class TaskBase(Schema):
    """What a worker may see too: nothing of the origin, of reviewers' doings or of other workspaces."""

    id: str
    workspace_id: str
    title: str
    state: Annotated[str, Field(description=f"One of: {_STATES}.")]
    created_at: datetime
    updated_at: Annotated[
        datetime, From("state_changed_at"), Field(description="When its state last changed.")
    ]
    erased_at: Annotated[
        datetime | None, Field(description="Since then, its texts are only placeholders.")
    ] = None


class SupervisedTask(TaskBase):
    state_note: Annotated[str | None, Field(description="Its open question, or what went wrong.")] = None
    priority: Annotated[str | None, From("priority_name")] = None
    is_unreviewed: Annotated[bool | None, Field(description="It was approved without a verdict.")] = None
    reference: str | None = None
    source_url: str | None = None


class TaskSummary(SupervisedTask):
    url: Link
    outcome: Annotated[Outcome | None, Field(description="How it ended. Null until then.")]
    created_by: Annotated[str | None, From("by_name")] = None
    metadata: dict[str, Any] = {}

    @classmethod
    def of(cls, call: Call, task: models.Task) -> "TaskSummary":
        is_superseded = task.state == State.CANCELLED and task.state_note == SUPERSEDED
        computed: Json = {
            "url": public_url(call.build_absolute_uri("/"), task.get_absolute_url()),
            "outcome": "superseded" if is_superseded else OUTCOMES.get(task.state),
        }
        if call.kind == Kind.WORKER:
            return TaskSummary(**dict(TaskBase.read(task)), **computed)
        return TaskSummary.read(task, **computed)


class Task(TaskSummary):
    waiting: Annotated[Waiting | None, Field(description="Set while it cannot go on without a person.")] = (
        None
    )
    moved_to_id: Annotated[str | None, Field(description="The task that took its place.")] = None
    request_id: Annotated[str | None, Field(description="The request that it works on.")] = None
    pull_request: OwnPullRequest = None
    output: Annotated[Output | None, Field(description="The current version; once approved, the final one.")]
    change: Annotated[ChangeInfo | None, Field(description="What that version does to the code.")] = None
    checks: Checks = []
    brief: str
    criteria: str
    attachments: Annotated[list[File], Field(description="The files that came with the brief.")]

    @classmethod
    def of(cls, call: Call, task: models.Task) -> "Task":
        output = written_by_worker(task.output) if task.output and call.kind == Kind.WORKER else task.output
        whole = cls(
            **dict(TaskSummary.of(call, task)),
            output=Output.of(output) if output else None,
            change=ChangeInfo.of(output),
            brief=task.brief,
            criteria=task.criteria,
            attachments=list(map(File.read, task.attachments.filter(event__kind=Event.Kind.CREATED))),
        )
        if call.kind == Kind.WORKER:
            whole.checks = checks_for_worker(task)
        # A token that may only submit is told nothing of memory.
        elif call.kind != Kind.SUBMIT_ONLY:
            (whole.checks,) = checks_of([task])
        if call.kind != Kind.WORKER:
            completing.send(Task, results=[whole], rows=[task], actor=call.actor)
        return whole


class Tasks(Page):
    items: list[TaskSummary]


class EventOut(JsonModel):
    name: str
    payload: Annotated[str | None, Field(description="Absent where it is the task's title and output.")]


class TaskInfo(SupervisedTask):
    state: str
    status: ShownStatus
    created_by: str
    assignee: str
    body: Annotated[str, From("brief")]
    criteria: str | None
    sort_order: float
    allow_all_commands: Annotated[bool, From("allows_all_tools")]
    output: Annotated[str, Field(description="The text of its latest output; empty before the first.")]
    output_version: int | None = None
    output_problem: str | None = None
    change: ChangeInfo | None = None
    checks: Checks = []
    parent_id: str | None = None
    metadata: dict[str, Any] | None
    attachments: list[FileInfo] | None
    borrowed_identifiers: Annotated[
        list[str] | None, Field(description="In the output and in recalled memory, but not in the task.")
    ] = None
    pull_request: OwnPullRequest = None
    cron_schedule: str | None = None
    event_id: str | None = None
    fires_on_approval: Annotated[
        list[EventOut] | None, Field(description="The triggers that approving it fires. Judge these too.")
    ] = None
    messages: list[Message] | None = None

    @classmethod
    def of(cls, task: models.Task) -> Self:
        output = task.output
        return cls.read(
            task,
            status=STATUSES[task.state],
            created_by=sender_of(task.by_kind),
            assignee="human" if task.is_for_person else "agent",
            output=output.text if output else "",
            output_version=output and output.version,
            output_problem=(output and output.problem) or None,
            checks=[],
            pull_request=None,
            is_unreviewed=task.is_unreviewed or None,
            metadata=task.metadata or None,
            attachments=list(task.attachments.all()) or None,
            **dict.fromkeys(_FILLED_IN_LATER),
        )


class OneTask(JsonModel):
    task: TaskInfo


def task_infos(tasks: Iterable[models.Task], *, in_full: bool = False) -> list[TaskInfo]:
    rows = list(tasks)
    infos = [TaskInfo.of(task) for task in rows]
    outputs = [task.output for task in rows]
    changes = (
        [ChangeInfo.of(each, is_for_tool=True) for each in outputs] if in_full else ChangeInfo.of_all(outputs)
    )
    for info, checks, change in zip(infos, checks_of(rows), changes, strict=True):
        info.checks, info.change = checks, change
    completing.send(TaskInfo, results=infos, rows=rows, in_full=in_full)
    return infos


def one_task(task: models.Task) -> OneTask:
    """Describe a task as it is now, with its latest messages."""
    task.refresh_from_db()
    (info,) = task_infos([task], in_full=True)
    messages, _ = messages_of(task, -LATEST_MESSAGES, LATEST_MESSAGES)
    info.messages = messages or None
    if task.output:
        info.borrowed_identifiers = list(map(str, borrowed_identifiers(task.output))) or None
    return OneTask(task=info)


def sender_of(by_kind: str) -> Assignee:
    return "agent" if by_kind == ActorKind.WORKER else "human"


def messages_of(task: models.Task, start: int, count: int) -> tuple[list[Message], int]:
    """Return a page of what people and the worker have said to each other, and the length of it all."""
    spoken = without_undone(task.events.filter(kind__in=SPOKEN).defer("text"))
    said = [
        e.seq
        for e in spoken
        if e.kind not in (Event.Kind.TOOL_RESULT, Event.Kind.TRY, Event.Kind.RETRY)
        and not {"calls", "repeats_reply"} & set(e.data)
    ]
    page = (
        task.events.filter(seq__in=said[start:][:count])
        .select_related("output")
        .prefetch_related("attachments")
    )
    return [Message.of(event) for event in page], len(said)


def defused(text: str) -> str:
    """Break up the phrases that gateways search a task's text for, with an invisible joiner."""
    return _SIGNALS.sub(lambda match: f"{match[0]}\u2060", text)


def file_lines(attachments: Sequence[StoredFile | FileInfo]) -> str:
    lines = [f"\n  - id={file.id} name={file.filename} type={file.mime_type}" for file in attachments]
    return "\nAttachments:" + "".join(lines) if lines else ""
