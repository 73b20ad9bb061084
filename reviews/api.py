"""The MCP tools and REST routes of verdicts."""

import json
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from foundation.api.paging import Limit, Offset, Paged, page_of
from foundation.api.schemas import Wire
from foundation.api.tools import Toolbox, Wait
from foundation.errors import Refused
from reviews.learning.schemas import MemoryInfo
from reviews.learning.services import taught_by
from reviews.models import Verdict
from reviews.queue.api import Cause, output_of, seconds_to_settle
from reviews.services import Judgement, overrule, record_verdict, undo_verdict
from tasks.agent.prompt_records import unpack
from tasks.models import Event
from tasks.schemas import FileInfo, OneTask, TaskId, one_task
from tasks.shortcuts import task_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("reviews")


class Reviewed(OneTask):
    learned: list[MemoryInfo]


class CheckInfo(Wire):
    criterion: str
    result: Annotated[str, Field(description='"met", "unmet" or "unsure".')]
    quote: str
    reason: str


class EventInfo(Wire):
    seq: int
    kind: str
    by: str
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


@tools.tool(destructive=True)
def review_task(
    agent: Agent,
    task_id: TaskId,
    verdict: Literal["approve", "edit", "revise", "reject", "escalate"],
    note: Annotated[
        str,
        Field(
            description='Needed for "revise" and "reject". It becomes a lesson, but for lines quoted with >.'
        ),
    ] = "",
    edited_output: Annotated[
        str, Field(description="The whole corrected output, which is then approved.")
    ] = "",
    cause: Cause = "worker",
    this_task_only: Annotated[bool, Field(description="Learn nothing from the note or the edit.")] = False,
    version: Annotated[int | None, Field(description="The outputVersion that you read. Do pass it.")] = None,
    overrules: Annotated[
        bool, Field(description="Replace a supervisor's verdict on it, or review an unreviewed pass.")
    ] = False,
) -> Reviewed | Wait:
    """Judge a task's output. "approve" and "edit" end the task and make the output an example; "revise" sends
    it back with your note; "reject" ends it; "escalate" leaves it for an admin."""
    task = task_of(agent, task_id)
    output = output_of(task, version)
    if edited_output and verdict not in ("approve", "edit"):
        raise Refused('editedOutput goes with the verdict "edit".')
    kind = Verdict.Kind.EDIT if edited_output else Verdict.Kind(verdict)
    judgement = Judgement(kind, note, edited_output, Verdict.Cause(cause), this_task_only)

    def judge() -> Reviewed:
        record = overrule if overrules else record_verdict
        taught = taught_by(record(output, judgement, by=agent.actor))
        return Reviewed(task=one_task(task).task, learned=[MemoryInfo.of(each.item) for each in taught])

    def judge_if_settled() -> Reviewed | None:
        return None if seconds_to_settle([output]) else judge()

    return judge_if_settled() or Wait(seconds_to_settle([output]), judge_if_settled, judge)


@tools.tool(destructive=True)
def undo_review(agent: Agent, task_id: TaskId) -> OneTask:
    """Undo a task's last verdict and take back what it taught, unless other work has built on it."""
    task = task_of(agent, task_id)
    verdict = Verdict.objects.standing().filter(task=task).order_by("-seq").first()
    if verdict is None:
        raise Refused("This task has no verdict to undo.")
    undo_verdict(verdict, by=agent.actor)
    return one_task(task)


@tools.tool(read_only=True)
def get_transcript(
    agent: Agent,
    task_id: TaskId,
    include_prompts: Annotated[bool, Field(description="Also exactly what the model was given.")] = False,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Transcript:
    """Read a task's whole transcript, oldest first: messages, tool calls, outputs, verdicts and problems."""
    task = task_of(agent, task_id)
    page, next_offset = page_of(
        task.events.select_related("output").prefetch_related("attachments"), offset, limit
    )
    return Transcript(events=[_event_info(event, include_prompts) for event in page], next_offset=next_offset)


def _event_info(event: Event, include_prompts: bool) -> EventInfo:
    text = "\n\n".join(filter(None, [event.text, event.output.text if event.output else ""]))
    if event.kind == Event.Kind.CREATED:
        text = event.task.brief
    elif event.kind == Event.Kind.PROMPT:
        text = json.dumps(unpack(event), ensure_ascii=False) if include_prompts else ""
    return EventInfo(
        seq=event.seq,
        kind=event.kind,
        by=event.by_name,
        by_kind=event.by_kind,
        created_at=event.created_at,
        text=text,
        verdict=event.data.get("verdict"),
        output_version=event.output.version if event.output else event.data.get("version"),
        checks=[CheckInfo(**check) for check in event.data.get("checks", ())] or None,
        tool_calls=[f"{call['name']}({call['arguments']})" for call in event.data.get("calls", ())] or None,
        attachments=[FileInfo.read(file) for file in event.attachments.all()] or None,
    )
