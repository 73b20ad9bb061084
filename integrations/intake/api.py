"""The MCP tools that add work, and those that show schedules among the tasks."""

from typing import Annotated, Literal

from django.db.models import Q
from pydantic import Field

from foundation.accounts.actors import ActorKind
from foundation.api.paging import Offset, Paged
from foundation.api.schemas import Wire, found
from foundation.api.tools import ByClient, Toolbox
from foundation.database.search import mentions
from foundation.errors import Refused
from foundation.text import storable
from integrations.automations.models import ErrandFile, Schedule
from integrations.automations.schedules.schemas import (
    CronSchedule,
    EventId,
    TimeZone,
    add_task,
    as_task,
    page_of_both,
    schedule_with,
)
from integrations.automations.services import schedules_seen_by, with_merged
from integrations.intake.services import take_request
from supervision.api import limits_of
from supervision.requests.models import Request
from supervision.requests.schemas import OneRequest, one_request
from supervision.requests.services import NewRequest
from tasks.files.models import Attachment
from tasks.files.schemas import Encoding, download
from tasks.models import Origin, Priority, Task
from tasks.schemas import (
    STATUSES,
    Assignee,
    InWorkspace,
    Metadata,
    OneTask,
    Reference,
    SourceUrl,
    Supersede,
    TaskId,
    TaskInfo,
    Uploads,
    files_of,
    one_task,
)
from tasks.services import NewTask
from tasks.shortcuts import task_of
from workspaces.models import Need, Workspace
from workspaces.schemas import PriorityName, WorkspaceId
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("tasks")

LARGEST_PAGE = 50
Filter = Annotated[
    Literal["", "pending_approval"], Field(description="Only tasks that are waiting for a decision.")
]
Statuses = Annotated[str, Field(description="Statuses or states (such as in_review), separated by commas.")]
CreatedBy = Literal["", "agent", "human"]
Search = Annotated[str, Field(description="Words in the title, the body or the output.")]
TaskLimit = Annotated[int, Field(ge=0, description=f"How many to return, {LARGEST_PAGE} at most.")]


class Tasks(Paged):
    tasks: list[TaskInfo]


class Download(Wire):
    data: Annotated[str, Field(alias="Data", description="In base64, unless the encoding is text.")]
    filename: Annotated[str, Field(alias="Filename")]
    mime_type: Annotated[str, Field(alias="MimeType")]


@tools.tool(read_only=True)
def list_tasks(
    agent: Agent,
    workspace_id: WorkspaceId,
    filter: Filter = "",
    status: Statuses = "",
    created_by: CreatedBy = "",
    query: Search = "",
    limit: TaskLimit = 5,
    offset: Offset = 0,
) -> Tasks:
    """List one workspace's tasks, newest first."""
    return _listed(agent, workspace_of(agent, workspace_id), filter, status, created_by, query, limit, offset)


@tools.tool(read_only=True)
def list_all_tasks(
    agent: Agent,
    filter: Filter = "",
    status: Statuses = "",
    created_by: CreatedBy = "",
    query: Search = "",
    limit: TaskLimit = 5,
    offset: Offset = 0,
) -> Tasks:
    """List tasks across all workspaces, newest first. Use status "in_review" for outputs to judge."""
    return _listed(agent, None, filter, status, created_by, query, limit, offset)


@tools.tool(read_only=True)
def get_task(agent: Agent, task_id: TaskId, workspace_id: InWorkspace = "") -> OneTask:
    """Read a task with its state, its latest output and its latest messages."""
    if (schedule := schedule_with(agent, task_id, workspace_id)) and schedule.workspace:
        return OneTask(task=as_task(schedule))
    return one_task(task_of(agent, task_id, workspace_id))


@tools.tool()
def create_task(
    agent: Agent,
    workspace_id: WorkspaceId,
    title: str,
    body: Annotated[
        str, Field(description="The brief. The worker sees nothing but this and its memory.")
    ] = "",
    assignee: Annotated[Assignee, Field(description='Pass "agent" to have the worker do it.')] = "human",
    criteria: Annotated[str, Field(description="Acceptance criteria, one a line.")] = "",
    priority: PriorityName = "normal",
    attachments: Uploads = (),
    parent_id: Annotated[str, Field(description="A task in the same workspace that this follows from.")] = "",
    reference: Reference = "",
    source_url: SourceUrl = "",
    metadata: Metadata = None,
    supersede: Supersede = False,
    cron_schedule: CronSchedule = "",
    time_zone: TimeZone = "",
    event_id: EventId = "",
) -> OneTask:
    """Add a task to a workspace. Set assignee to "agent" to put it in the worker's queue; otherwise it waits
    for a person."""
    new = NewTask(
        brief=body.strip() or title,
        title=title,
        criteria=criteria,
        priority=Priority[priority.upper()],
        files=files_of(attachments),
        is_for_person=assignee == "human",
        parent=task_of(agent, parent_id, workspace_id) if parent_id else None,
        origin=Origin(reference, source_url, metadata or {}),
    )
    made = add_task(
        agent, workspace_of(agent, workspace_id), new, cron_schedule, time_zone, event_id, supersede
    )
    return one_task(made) if isinstance(made, Task) else OneTask(task=as_task(made))


@tools.tool(read_only=True, result=Download)
def get_attachment(
    agent: Agent, workspace_id: WorkspaceId, attachment_id: str, encoding: Encoding = None
) -> ByClient:
    """Read a file that is attached to one of a workspace's tasks. A program gets base64; a model gets text or
    an image where it can."""
    files = Attachment.objects.filter(task__workspace=workspace_of(agent, workspace_id))
    kept = ErrandFile.objects.filter(errand__workspace__in=with_merged(frozenset([workspace_id])))
    file = kept.filter(pk=storable(attachment_id)).first() or found(
        files, attachment_id, "attachment", "getTask lists a task's files."
    )
    return download(
        file, encoding, lambda data: Download(data=data, filename=file.filename, mime_type=file.mime_type)
    )


def _matching(filter: str, status: str) -> Q:
    matching = Q()
    if filter:
        has_need = Q(pk__in=Need.objects.values("subject_id"))
        is_asking = Q(pk__in=Task.objects.filter(permissions__answer="").values("pk"))
        matching &= has_need | is_asking
    if names := set(status.replace(",", " ").split()):
        if not names <= (known := {*STATUSES, *STATUSES.values(), "cron"}):
            raise Refused(f"Each status must be one of: {', '.join(sorted(known))}.")
        matching &= Q(state__in=[state for state, status in STATUSES.items() if names & {state, status}])
    return matching


def _listed(
    agent: Agent,
    workspace: Workspace | None,
    filter: str,
    status: str,
    created_by: str,
    query: str,
    limit: int,
    offset: int,
) -> Tasks:
    tasks = Task.objects.visible_to(agent.actor).filter(_matching(filter, status)).mentioning(query)
    schedules = schedules_seen_by(agent.actor).filter(
        mentions(query, "title", "text"), kind=Schedule.Kind.TASK
    )
    if workspace:
        tasks = tasks.filter(workspace=workspace)
        schedules = schedules.filter(workspace__in=with_merged(frozenset([workspace.id])))
    if filter or (status.strip() and "cron" not in status):
        schedules = schedules.none()
    by = Q(by_kind=ActorKind.WORKER, _negated=created_by == "human") if created_by else Q()
    page, next_offset = page_of_both(
        tasks.filter(by), schedules.filter(by), offset, min(limit or 5, LARGEST_PAGE)
    )
    return Tasks(tasks=page, next_offset=next_offset)


@tools.tool()
def submit_request(
    agent: Agent,
    text: Annotated[str, Field(description="What is needed, with everything needed to do it.")],
    planning: Annotated[
        Literal["auto", "always", "never"], Field(description="Force or forbid a plan.")
    ] = "auto",
    attachments: Uploads = (),
    token_limit: int | None = None,
    dollar_limit: Annotated[float | None, Field(description="In US dollars.")] = None,
    reference: Reference = "",
    source_url: SourceUrl = "",
    metadata: Metadata = None,
    supersede: Supersede = False,
) -> OneRequest:
    """Ask the built-in supervisor for something. It routes the request to one worker, or proposes a plan for
    several. This returns at once; follow it with getRequest."""
    limits = limits_of(token_limit, dollar_limit)
    origin = Origin(reference, source_url, metadata or {})
    new = NewRequest(text, files_of(attachments), Request.Planning(planning), limits, origin)
    return one_request(take_request(new, by=agent.actor, supersede=supersede))
