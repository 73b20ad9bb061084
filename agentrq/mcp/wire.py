"""How tasks are spelled for MCP clients, some of which match these words literally."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from agentrq.mcp.toolbox import Wire
from foundation.accounts.actors import ActorKind
from tasks.agent.conversation import SPOKEN, without_undone
from tasks.models import Event, StoredFile, Task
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
