"""The MCP tools and REST routes that add work, and the tools that show schedules among the tasks."""

from typing import Annotated, Literal

from django.db.models import Count, Q
from django.dispatch import receiver
from pydantic import Field

from foundation.accounts.actors import Actor, ActorKind
from foundation.api.errors import field_names, find_row
from foundation.api.paging import Offset, Paged
from foundation.api.schemas import JsonModel
from foundation.api.tools import ByClient, Toolbox, completing
from foundation.database.search import mentions
from foundation.errors import NotAllowed, Refused
from foundation.text import storable
from integrations.automations.models import ErrandFile, Schedule
from integrations.automations.queries import events_of, schedules_seen_by, with_merged
from integrations.automations.schedules import delete_schedule
from integrations.automations.schemas import (
    CronSchedule,
    EventId,
    TimeZone,
    add_task,
    as_task,
    page_of_both,
    schedule_with,
)
from integrations.intake.services import take_request, take_task
from integrations.shipping.status import pull_requests_of
from supervision.api import limits_of
from supervision.requests import schemas as request_schemas
from supervision.requests.api import get_request_route
from supervision.requests.api import router as request_router
from supervision.requests.holds import hold_of_task
from supervision.requests.models import Request
from supervision.requests.queries import request_ids_of
from supervision.requests.schemas import OneRequest, one_request
from supervision.requests.services import NewRequest
from supervision.services import moved_to
from supervision.talk.recognition import about_of
from tasks import schemas, services
from tasks.api import get_task_route
from tasks.api import router as task_router
from tasks.files.models import Attachment
from tasks.files.schemas import Encoding, download
from tasks.models import Origin, Priority, Task
from tasks.schemas import (
    STATUSES,
    Assignee,
    Criteria,
    Metadata,
    OneTask,
    Reference,
    SourceUrl,
    Submission,
    Supersede,
    TaskInfo,
    Uploads,
    Waiting,
    files_of,
    one_task,
)
from tasks.shortcuts import ScheduledTask, finding_schedule, task_of
from workspaces.models import Workspace
from workspaces.needs.models import Need
from workspaces.schemas import PriorityName, WorkspaceId, WorkspaceName
from workspaces.shortcuts import visible_workspace, workspace_of
from workspaces.tokens.auth import Bearer, Call, Kind
from workspaces.tokens.sessions import Agent

tools, worker_tools = Toolbox("tasks"), Toolbox()

LARGEST_PAGE = 50
_WORKERS_FIELDS = {"workspace", "title", "brief", "assignee", "attachments"}
Filter = Annotated[
    Literal["", "pending_approval"], Field(description="Only tasks that are waiting for a decision.")
]
Statuses = Annotated[str, Field(description="Statuses or states (such as in_review), separated by commas.")]
CreatedBy = Literal["", "agent", "human"]
Search = Annotated[str, Field(description="Words in the title, the body or the output.")]
TaskLimit = Annotated[int, Field(ge=0, description=f"How many to return, {LARGEST_PAGE} at most.")]


class TaskInfos(Paged):
    tasks: list[TaskInfo]


class NewTask(Submission):
    workspace: Annotated[
        WorkspaceName, Field(description="Its id, name or slug. A token for one workspace can leave it out.")
    ] = ""
    criteria: Criteria = ""
    priority: PriorityName = "normal"
    assignee: Annotated[Assignee, Field(description='"human" leaves it for a person to do.')] = "agent"


class Download(JsonModel):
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
) -> TaskInfos:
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
) -> TaskInfos:
    """List tasks across all workspaces, newest first. Use status "in_review" for outputs to judge."""
    return _listed(agent, None, filter, status, created_by, query, limit, offset)


@tools.tool()
def create_task(
    agent: Agent,
    workspace_id: WorkspaceId,
    title: str,
    body: Annotated[
        str, Field(description="The brief. The worker sees nothing but this and its memory.")
    ] = "",
    assignee: Annotated[Assignee, Field(description='Pass "agent" to have the worker do it.')] = "human",
    criteria: Criteria = "",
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
    new = services.NewTask(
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
    return OneTask(task=as_task(made)) if isinstance(made, Schedule) else one_task(made)


@worker_tools.tool(name="createTask")
def create_task_as_worker(
    agent: Agent,
    title: str,
    body: str,
    assignee: Annotated[Assignee, Field(description='"human" asks a person to do it.')] = "agent",
    attachments: Uploads = (),
    cron_schedule: CronSchedule = "",
    time_zone: TimeZone = "",
    event_id: EventId = "",
) -> str:
    """Add a task to this workspace, for later or for a person. A schedule can fire once an hour at most."""
    is_for_person = assignee == "human"
    new = services.NewTask(body or title, title, files=files_of(attachments), is_for_person=is_for_person)
    made = add_task(agent, agent.workspace, new, cron_schedule, time_zone, event_id)
    return f"task created with id={made.id}"


# Ninja needs all methods of one address on one router.
@task_router.post("/tasks", response={201: schemas.Task}, auth=Bearer(Kind.WORKER, Kind.SUBMIT_ONLY))
def create_task_route(request: Call, body: NewTask) -> schemas.Task:
    """Put a task in one workspace's inbox. A worker's token can send only a title, a brief, an assignee and
    attachments."""
    if request.kind == Kind.WORKER and set(body.model_dump(exclude_defaults=True)) - _WORKERS_FIELDS:
        raise NotAllowed(f"A worker token can send only: {', '.join(sorted(_WORKERS_FIELDS))}.")
    if not (name := body.workspace or request.token.workspace_id):
        raise Refused("Name the workspace, or make a request to have one chosen.", field="workspace")
    workspace = visible_workspace(request, name)
    new = services.NewTask(
        brief=body.brief,
        title=body.title,
        criteria=body.criteria,
        priority=Priority[body.priority.upper()],
        files=body.files(),
        is_for_person=body.assignee == "human",
        origin=body.origin(),
    )
    return get_task_route(request, take_task(workspace, new, by=request.actor, supersede=body.supersede).id)


@worker_tools.tool(read_only=True)
def get_workspace(agent: Agent) -> str:
    """Read this workspace's name, its mission, and how many tasks it has in each status."""
    workspace = agent.workspace
    counts = dict.fromkeys(STATUSES.values(), 0)
    for state, count in workspace.tasks.values_list("state").annotate(count=Count("*")):
        counts[STATUSES[state]] += count
    scheduled = schedules_seen_by(agent.actor).count()
    events = [f"- {': '.join(filter(None, event))}" for event in events_of(workspace.id)]
    lines = [f"Workspace: {workspace.name}", f"Description: {workspace.mission.text}", "", "Tasks by status:"]
    return "\n".join(
        [
            *lines,
            *(f"- {status}: {n}" for status, n in counts.items()),
            *([f"- cron: {scheduled}"] if scheduled else []),
            f"Runner: {workspace.runner}",
            *(["Events that you may publish:", *events] if events else []),
            *filter(None, [workspace.why_closed]),
        ]
    )


@tools.tool(read_only=True, result=Download)
def get_attachment(
    agent: Agent, workspace_id: WorkspaceId, attachment_id: str, encoding: Encoding = None
) -> ByClient:
    """Read a file that is attached to one of a workspace's tasks. A program gets base64; a model gets text or
    an image where it can."""
    files = Attachment.objects.filter(task__workspace=workspace_of(agent, workspace_id))
    kept = ErrandFile.objects.filter(errand__workspace__in=with_merged(frozenset([workspace_id])))
    file = kept.filter(pk=storable(attachment_id)).first() or find_row(
        files, attachment_id, "attachment", "getTask lists a task's files."
    )
    return download(
        file, encoding, lambda data: Download(data=data, filename=file.filename, mime_type=file.mime_type)
    )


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
    may_ask: Annotated[
        bool | None, Field(description="Let it ask one question first. By default, only a model is asked.")
    ] = None,
    about: request_schemas.About = None,
) -> OneRequest:
    """Ask the built-in supervisor for something. It routes the request to one worker, or proposes a plan for
    several, or replies if it is about the team. This returns at once; follow it with getRequest."""
    limits = limits_of(token_limit, dollar_limit)
    origin = Origin(reference, source_url, metadata or {})
    may_ask = agent.is_model if may_ask is None else may_ask
    new = NewRequest(
        text,
        files_of(attachments),
        Request.Planning(planning),
        limits,
        origin,
        may_ask=may_ask,
        about=about_of(about, agent.actor, in_own_words=agent.is_model and origin == Origin()),
    )
    return one_request(take_request(new, by=agent.actor, supersede=supersede))


@request_router.post("/requests", response={201: request_schemas.Request}, auth=Bearer(Kind.SUBMIT_ONLY))
@field_names({"text": "brief"})
def create_request(request: Call, body: request_schemas.NewRequest) -> request_schemas.Request:
    """Ask the supervisor for something. It routes it to one worker, or proposes a plan for several."""
    new = NewRequest(
        text=body.brief,
        title=body.title,
        files=body.files(),
        planning=Request.Planning(body.planning),
        limits=limits_of(body.token_limit, body.dollar_limit),
        origin=body.origin(),
        may_ask=body.may_ask,
        about=about_of(body.about, request.actor),
    )
    return get_request_route(request, take_request(new, by=request.actor, supersede=body.supersede).id)


@receiver(finding_schedule)
def _find_schedule(agent: Agent, task_id: str, workspace_id: str, **kwargs: object) -> ScheduledTask | None:
    if (schedule := schedule_with(agent, task_id, workspace_id)) is None:
        return None
    return ScheduledTask(
        as_task(schedule), schedule.files.all(), lambda: delete_schedule(schedule, by=agent.actor)
    )


@receiver(completing, sender=schemas.Task)
def _add_supervision(results: list[schemas.Task], rows: list[Task], actor: Actor, **kwargs: object) -> None:
    """Add what each task waits for, where it was moved to, and its request."""
    request_ids = request_ids_of([task.id for task in rows], actor)
    for result, task in zip(results, rows, strict=True):
        hold, successor = hold_of_task(task), moved_to(task, actor)
        result.waiting = Waiting.read(hold) if hold and hold.needs_person else None
        result.moved_to_id, result.request_id = successor.id if successor else None, request_ids.get(task.id)


@receiver(completing, sender=schemas.Task)
@receiver(completing, sender=schemas.TaskInfo)
def _add_pull_requests(
    results: list[schemas.Task | schemas.TaskInfo], rows: list[Task], **kwargs: object
) -> None:
    pulls = pull_requests_of(rows)
    for result in results:
        result.pull_request = schemas.PullRequestInfo.read(pulls[result.id]) if result.id in pulls else None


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
) -> TaskInfos:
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
    return TaskInfos(tasks=page, next_offset=next_offset)
