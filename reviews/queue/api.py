"""The MCP tools of the review queue."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Literal, TypeVar

from django.db.models import Max
from django.utils import timezone
from pydantic import Field

from foundation.api.errors import find_row
from foundation.api.paging import Limit, Offset, Paged, page_of
from foundation.api.schemas import From, JsonModel, Schema
from foundation.api.tools import Toolbox, Wait
from foundation.errors import Refused
from reviews.learning.api import MemoryInfo
from reviews.models import Verdict
from reviews.queue import batches, services
from reviews.queue.queries import DEFAULT_MINUTES, WaitLimits, borrowed_in
from reviews.services import Judgement
from tasks.checks.results import failures_of, load_failures
from tasks.checks.schemas import CheckInfo
from tasks.models import Output, Task
from tasks.schemas import TaskId
from tasks.shortcuts import task_of
from workspaces.needs.models import Need
from workspaces.schemas import WorkspaceId
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("reviews")

R = TypeVar("R", bound=JsonModel)
CHARACTERS_SHOWN = 4000
Cause = Annotated[
    Literal["worker", "brief", "wrong_worker"],
    Field(description='Whose fault it is. Only "worker" teaches the workspace and counts against it.'),
]


class QueuedOutput(Schema):
    task_id: Annotated[str, From("id")]
    workspace_id: str
    title: str
    brief: str
    output: str
    version: Annotated[int, From("output.version")]
    is_cut: Annotated[bool, Field(description="The brief or the output is longer; getTask gives all of it.")]
    output_problem: Annotated[str | None, From("output.problem")]
    state_note: Annotated[str | None, Field(description="Why it came to a person.")]
    borrowed_identifiers: Annotated[
        list[str] | None, Field(description="In the output and in a recalled example, but not in the task.")
    ]
    failed_checks: list[CheckInfo] | None
    waiting_since: datetime
    is_overdue: bool
    wait_limit_minutes: int
    reserved_by: Annotated[str | None, Field(description="A person who has it open.")]


class ReviewQueue(Paged):
    outputs: list[QueuedOutput]
    total: int
    overdue: int


class SeenOutput(JsonModel):
    task_id: TaskId
    version: Annotated[int, Field(description="The version of the output that you read.")]


class NotJudged(Schema):
    task_id: str
    reason: Annotated[str, Field(description=f"One of: {', '.join(batches.Reason.values)}.")]
    explanation: str


class ReviewedBatch(JsonModel):
    batch_id: str
    judged_task_ids: list[str]
    left_out: list[NotJudged]
    lessons: list[MemoryInfo]


class NotUndone(JsonModel):
    task_id: str
    explanation: str


class UndoneBatch(JsonModel):
    undone: int
    kept: list[NotUndone]


class WaitLimitInfo(JsonModel):
    workspace_id: str
    minutes: int


@tools.tool(read_only=True)
def list_review_queue(
    agent: Agent, workspace_id: str = "", only_overdue: bool = False, limit: Limit = 25, offset: Offset = 0
) -> ReviewQueue:
    """List the outputs that wait for a verdict, oldest first, with who has each open and whether it has
    waited too long. It reserves nothing."""
    limits = WaitLimits.seen_by(agent.actor)
    queue = Need.objects.filter(agent.actor.scope(), workspace__archived_at=None).to_review()
    if workspace_id:
        queue = queue.filter(workspace=workspace_of(agent, workspace_id))
    overdue = limits.overdue(queue)
    queue = overdue if only_overdue else queue
    page, next_offset = page_of(queue, offset, limit)
    tasks = Task.objects.select_related("workspace", "output").in_bulk([need.subject_id for need in page])
    load_failures(task.output for task in tasks.values())
    outputs = [
        _queued(need, task, task.output, limits)
        for need in page
        if (task := tasks.get(need.subject_id)) and task.output
    ]
    return ReviewQueue(outputs=outputs, total=queue.count(), overdue=overdue.count(), next_offset=next_offset)


@tools.tool(destructive=True)
def review_tasks(
    agent: Agent,
    outputs: Annotated[list[SeenOutput], Field(description=f"Up to {batches.MOST_A_BATCH}.")],
    verdict: Literal["approve", "reject"],
    note: Annotated[str, Field(description='Needed for "reject". It becomes one lesson a workspace.')] = "",
    cause: Cause = "worker",
    this_task_only: Annotated[bool, Field(description="Learn nothing from these verdicts.")] = False,
) -> ReviewedBatch | Wait:
    """Approve or reject several outputs at once. Those that have changed, are judged already or are open
    before a person are left out, with the reason; so are, from an approval, those that have
    borrowedIdentifiers, failedChecks, the wrong shape or a change to code."""
    batches.check_size(len(outputs))
    if note and verdict == "approve":
        raise Refused('A note goes with "reject". To approve with a note, use reviewTask.')
    seen = [output_of(task_of(agent, each.task_id), each.version) for each in outputs]
    judgement = Judgement(Verdict.Kind(verdict), note, "", Verdict.Cause(cause), this_task_only)

    def judge() -> ReviewedBatch:
        batch = batches.review_batch(seen, judgement, by=agent.actor)
        verdicts = list(batches.verdicts_of(batch, agent.actor))
        return ReviewedBatch(
            batch_id=batch.id,
            judged_task_ids=[each.task_id for each in verdicts],
            left_out=[NotJudged.read(each) for each in batches.left_out_of(batch)],
            lessons=MemoryInfo.of_all(batches.lessons_from(verdicts)),
        )

    return once_settled(seen, judge)


@tools.tool(destructive=True)
def undo_reviews(agent: Agent, batch_id: str) -> UndoneBatch:
    """Undo the verdicts of one reviewTasks call, but for those that other work has built on."""
    batch = find_row(batches.batches_of(agent.actor), batch_id, "batch", "reviewTasks gives the id.")
    count, kept = batches.undo_batch(batch, by=agent.actor)
    return UndoneBatch(undone=count, kept=[NotUndone(task_id=v.task_id, explanation=why) for v, why in kept])


@tools.tool()
def set_wait_limit(
    agent: Agent,
    workspace_id: WorkspaceId,
    minutes: Annotated[int | None, Field(description="Leave it out for the default, which is a day.")] = None,
) -> WaitLimitInfo:
    """Set how long a workspace's tasks may wait for a person before they are marked overdue."""
    workspace = workspace_of(agent, workspace_id)
    services.set_wait_limit(workspace, minutes, by=agent.actor)
    return WaitLimitInfo(workspace_id=workspace.id, minutes=minutes or DEFAULT_MINUTES)


def output_of(task: Task, version: int | None) -> Output:
    outputs = [task.output] if version is None else [o for o in task.outputs.all() if o.version == version]
    output = outputs[0] if outputs else None
    if output is None:
        raise Refused(
            f"There is no such output to judge; the task is {task.state}. getTask gives its outputVersion."
        )
    return output


def once_settled(outputs: list[Output], judge: Callable[[], R]) -> R | Wait:
    """Judge now, or wait first: a gateway sends its agent's closing words, the next version, a bit later."""

    def judge_if_settled() -> R | None:
        return None if _seconds_to_settle(outputs) else judge()

    return judge_if_settled() or Wait(_seconds_to_settle(outputs), judge_if_settled, judge)


def _seconds_to_settle(outputs: list[Output]) -> float:
    current = Output.objects.filter(pk__in=[output.pk for output in outputs], current_of__isnull=False)
    last: datetime | None = current.aggregate(last=Max("settles_at"))["last"]
    return max((last - timezone.now()).total_seconds(), 0) if last else 0


def _queued(need: Need, task: Task, output: Output, limits: WaitLimits) -> QueuedOutput:
    return QueuedOutput.read(
        task,
        brief=task.brief[:CHARACTERS_SHOWN],
        output=output.text[:CHARACTERS_SHOWN],
        is_cut=max(len(task.brief), len(output.text)) > CHARACTERS_SHOWN,
        borrowed_identifiers=[str(each) for each in borrowed_in(output, task)] or None,
        failed_checks=list(map(CheckInfo.of, failures_of(output))) or None,
        waiting_since=need.created_at,
        is_overdue=limits.is_overdue(need),
        wait_limit_minutes=limits.minutes_of(need.workspace_id),
        reserved_by=need.reserved_by_name if need.holder_id else None,
    )
