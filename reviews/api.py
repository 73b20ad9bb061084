"""The MCP tools and REST routes of verdicts, and the tool that reads a task's transcript."""

import json
from datetime import datetime
from typing import Annotated, Literal

from ninja import Query, Router
from pydantic import Field

from foundation.api.errors import field_names, find_row
from foundation.api.paging import Limit, Offset, Page, Paged, Paging, page_after, page_of
from foundation.api.schemas import From, Input, Schema
from foundation.api.tools import Toolbox, Wait
from foundation.errors import Refused
from reviews import models, services
from reviews.comments.schemas import CommentInfo, GivenComment, new_comments
from reviews.learning.api import MemoryInfo
from reviews.learning.services import taught_by
from reviews.queue.api import Cause, once_settled, output_of
from reviews.services import Judgement, Kind
from tasks.agent.prompt_records import unpack
from tasks.models import Event
from tasks.schemas import FileInfo, OneTask, TaskId, one_task
from tasks.shortcuts import task_of, visible_output, visible_task
from workspaces.memory.schemas import MemoryItem
from workspaces.schemas import WorkspaceName
from workspaces.shortcuts import in_workspace
from workspaces.tokens.auth import Call
from workspaces.tokens.sessions import Agent

tools = Toolbox("reviews")
router = Router(tags=["Verdicts"], by_alias=True)

VerdictKind = Literal["approve", "edit", "revise", "reject", "escalate"]
Note = Annotated[
    str,
    Field(
        description='Or comments, to "revise" or "reject". It becomes a lesson, but for lines quoted with >.'
    ),
]
Comments = Annotated[list[GivenComment] | None, Field(description="On lines of the change, or on passages.")]
EditedOutput = Annotated[str, Field(description="The whole corrected output, which is then approved.")]
ThisTaskOnly = Annotated[bool, Field(description="Learn nothing from the note or the edit.")]
Overrules = Annotated[
    bool, Field(description="Replace a supervisor's verdict on it, or review an unreviewed pass.")
]


class Verdict(Schema):
    id: str
    task_id: str
    workspace_id: str
    output_id: Annotated[str, Field(description="The version that was judged.")]
    edited_output_id: Annotated[str | None, Field(description="The version that an edit made.")]
    kind: VerdictKind
    note: str
    comments: Annotated[list[CommentInfo], From("sent_comments")]
    cause: Cause | Literal["moved_base"]
    this_task_only: bool
    is_automatic: Annotated[bool, Field(description="The built-in judge gave it.")]
    created_by: Annotated[str, From("by_name")]
    created_at: datetime
    undone_at: datetime | None


class RecordedVerdict(Verdict):
    learned: Annotated[list[MemoryItem], Field(description="What it added to memory, or strengthened.")]


class Reviewed(OneTask):
    verdict: Verdict
    learned: list[MemoryInfo]


class NewVerdict(Input):
    output_id: Annotated[str, Field(description="The version that you read.")]
    kind: VerdictKind
    note: Note = ""
    edited_output: EditedOutput = ""
    cause: Cause = "worker"
    this_task_only: ThisTaskOnly = False
    overrules: Overrules = False
    comments: Comments = None


@tools.tool(destructive=True)
def review_task(
    agent: Agent,
    task_id: TaskId,
    verdict: VerdictKind,
    note: Note = "",
    edited_output: EditedOutput = "",
    cause: Cause = "worker",
    this_task_only: ThisTaskOnly = False,
    version: Annotated[int | None, Field(description="The outputVersion that you read. Do pass it.")] = None,
    overrules: Overrules = False,
    comments: Comments = None,
) -> Reviewed | Wait:
    """Judge a task's output. "approve" and "edit" end the task and make the output an example; "revise" sends
    it back with your note; "reject" ends it; "escalate" leaves it for an admin."""
    task = task_of(agent, task_id)
    output = output_of(task, version)
    judgement = Judgement(
        Kind(verdict),
        note,
        edited_output,
        models.Verdict.Cause(cause),
        this_task_only,
        new_comments(comments),
    )

    def judge() -> Reviewed:
        given = services.record_verdict(output, judgement, by=agent.actor, overrules=overrules)
        learned = MemoryInfo.of_all([each.item for each in taught_by(given)])
        return Reviewed(task=one_task(task).task, verdict=Verdict.read(given), learned=learned)

    return once_settled([output], judge)


@router.post("/verdicts", response={201: RecordedVerdict})
@field_names({"output": "editedOutput"})
def record_verdict(request: Call, body: NewVerdict) -> RecordedVerdict:
    """Judge an output. "approve" and "edit" end its task and make it an example; "revise" sends it back with
    your note; "reject" ends it; "escalate" leaves it for an admin."""
    output, cause = visible_output(request, body.output_id), models.Verdict.Cause(body.cause)
    judgement = Judgement(
        Kind(body.kind),
        body.note,
        body.edited_output,
        cause,
        body.this_task_only,
        new_comments(body.comments),
    )
    given = services.record_verdict(output, judgement, by=request.actor, overrules=body.overrules)
    return RecordedVerdict.read(given, learned=[each.item for each in taught_by(given)])


class Verdicts(Page):
    items: list[Verdict]


class VerdictFilters(Paging):
    workspace: WorkspaceName = ""
    task_id: str = ""


@router.get("/verdicts", response=Verdicts)
def list_verdicts(request: Call, filters: Query[VerdictFilters]) -> Verdicts:
    """List verdicts, newest first, with those that were undone."""
    rows = models.Verdict.objects.visible_to(request.actor).filter(in_workspace(request, filters.workspace))
    if filters.task_id:
        rows = rows.filter(task=visible_task(request, filters.task_id))
    page, cursor = page_after(rows, filters)
    models.load_comments(page)
    return Verdicts(items=list(map(Verdict.read, page)), next_cursor=cursor)


@router.post("/verdicts/{id}/undo", response=Verdict)
def undo_verdict(request: Call, id: str) -> Verdict:
    """Put the output back in review and take back what the verdict taught, unless it is too late."""
    verdict = find_row(models.Verdict.objects.visible_to(request.actor), id, "verdict")
    services.undo_verdict(verdict, by=request.actor)
    return Verdict.read(verdict)


@tools.tool(destructive=True)
def undo_review(agent: Agent, task_id: TaskId) -> OneTask:
    """Undo a task's last verdict and take back what it taught, unless other work has built on it."""
    task = task_of(agent, task_id)
    if not (standing := services.standing_verdicts(task)):
        raise Refused("This task has no verdict to undo.")
    services.undo_verdict(standing[0], by=agent.actor)
    return one_task(task)


class CheckInfo(Schema):
    criterion: str
    result: Annotated[str, Field(description='"met", "unmet" or "unsure".')]
    quote: str
    reason: str


class EventInfo(Schema):
    seq: int
    kind: str
    by: Annotated[str, From("by_name")]
    by_kind: str
    created_at: datetime
    text: str
    verdict: str | None
    output_version: int | None
    checks: list[CheckInfo] | None
    tool_calls: list[str] | None
    attachments: list[FileInfo] | None


class Transcript(Paged):
    events: list[EventInfo]


@tools.tool(read_only=True)
def get_transcript(
    agent: Agent,
    task_id: TaskId,
    include_prompts: Annotated[bool, Field(description="Also exactly what the model was given.")] = False,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Transcript:
    """Read a task's whole transcript, oldest first: messages, tool calls, outputs, verdicts and problems."""
    events = task_of(agent, task_id).events.select_related("output").prefetch_related("attachments")
    page, next_offset = page_of(events, offset, limit)
    return Transcript(events=[_event_info(event, include_prompts) for event in page], next_offset=next_offset)


def _event_info(event: Event, include_prompts: bool) -> EventInfo:
    text = "\n\n".join(filter(None, [event.text, event.output.text if event.output else ""]))
    if event.kind == Event.Kind.CREATED:
        text = event.task.brief
    elif event.kind == Event.Kind.PROMPT:
        text = json.dumps(unpack(event), ensure_ascii=False) if include_prompts else ""
    return EventInfo.read(
        event,
        text=text,
        verdict=event.data.get("verdict"),
        output_version=event.output.version if event.output else event.data.get("version"),
        checks=event.data.get("checks") or None,
        tool_calls=[f"{call['name']}({call['arguments']})" for call in event.data.get("calls", ())] or None,
        attachments=[FileInfo.read(file) for file in event.attachments.all()] or None,
    )
