from typing import Annotated, Literal

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from pydantic import Field

from agentrq.api.paging import Offset, Paged
from agentrq.mcp.arguments import (
    Assignee,
    Metadata,
    Reference,
    SourceUrl,
    Supersede,
    TaskId,
    Uploads,
    WorkspaceId,
    files_of,
    found,
    task_of,
    workspace_of,
)
from agentrq.mcp.common import PriorityName
from agentrq.mcp.downloads import Encoding, download
from agentrq.mcp.scheduling import CronSchedule, EventId, TimeZone, add_task, schedule_with
from agentrq.mcp.supervisor.schedule_info import as_task, page_of_both
from agentrq.mcp.supervisor.task_info import OneTask, TaskInfo, one_task
from agentrq.mcp.toolbox import ByClient, Toolbox, Wire
from agentrq.mcp.wire import STATUSES, Status
from foundation.accounts.actors import ActorKind
from foundation.errors import Refused
from foundation.searching import mentions
from foundation.text import storable
from integrations.errands.rights import schedules_seen_by, with_merged
from integrations.models import ErrandFile, Schedule
from tasks import inbox
from tasks.models import Attachment, Origin, Priority, Task
from tasks.outside.reports import complete_for_agent
from tasks.states import State
from workspaces.models import Need, Workspace
from workspaces.sessions import Agent

tools = Toolbox("tasks")

LARGEST_PAGE = 50
InWorkspace = Annotated[str, Field(description="If given, the task must be in this workspace.")]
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
    new = inbox.NewTask(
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


@tools.tool()
def reply_to_task(
    agent: Agent, task_id: TaskId, text: str, workspace_id: InWorkspace = "", attachments: Uploads = ()
) -> OneTask:
    """Message the task's worker, or answer its question. To change a finished output, use reviewTask."""
    task = task_of(agent, task_id, workspace_id)
    inbox.send_message(task, text, by=agent.actor, files=files_of(attachments), even_if_done=True)
    return one_task(task)


@tools.tool(destructive=True)
@transaction.atomic
def respond_to_task(
    agent: Agent,
    task_id: TaskId,
    action: Literal["allow", "allow_all", "reject", "deny", "text"],
    text: str = "",
    workspace_id: InWorkspace = "",
) -> OneTask:
    """Respond to an unfinished task: "allow" and "allow_all" let the worker go on, "reject" and "deny"
    cancel it, and "text" only posts. For verdicts use reviewTask; for permissions, answerPermission."""
    task = task_of(agent, task_id, workspace_id)
    if action != "text":
        _refuse_as_verdict(task)
    inbox.send_message(task, text, by=agent.actor, action=action, even_if_done=True)
    if action in ("reject", "deny"):
        inbox.stop_task(task, by=agent.actor)
    elif action != "text" and task.state != State.RUNNING:
        inbox.hand_to_worker(task, by=agent.actor)
    return one_task(task)


@tools.tool(destructive=True)
def update_task_status(
    agent: Agent, task_id: TaskId, status: Status, workspace_id: InWorkspace = ""
) -> OneTask:
    """Steer an unfinished task. "notstarted" and "ongoing" give it to the worker, which alone can start it;
    "blocked" gives it to a person; "rejected" cancels it; "completed" closes a person's task, or puts an
    outside agent's last reply up for review. A status is never a verdict: use reviewTask."""
    task, by = task_of(agent, task_id, workspace_id), agent.actor
    if STATUSES[task.state] == status:
        return one_task(task)
    _refuse_as_verdict(task)
    match status:
        case "notstarted" | "ongoing":
            inbox.hand_to_worker(task, by=by)
        case "blocked":
            inbox.hand_to_person(task, by=by)
        case "rejected":
            inbox.stop_task(task, by=by)
        case "completed":
            (inbox.finish_by_hand if task.awaits_person else complete_for_agent)(task, by=by)
    return one_task(task)


@tools.tool(destructive=True)
def stop_task(agent: Agent, task_id: TaskId) -> OneTask:
    """Cancel an unfinished task, and stop its worker. retryTask brings it back."""
    task = task_of(agent, task_id)
    inbox.stop_task(task, by=agent.actor)
    return one_task(task)


@tools.tool()
def retry_task(agent: Agent, task_id: TaskId) -> OneTask:
    """Put a failed or cancelled task back in the queue, or let one go on past its limit of tokens."""
    task = task_of(agent, task_id)
    inbox.retry_task(task, by=agent.actor)
    return one_task(task)


class Retried(Wire):
    count: int


@tools.tool()
def retry_failed_tasks(agent: Agent, workspace_id: InWorkspace = "") -> Retried:
    """Put every failed task back in the queue, in one workspace or in all."""
    tasks = workspace_of(agent, workspace_id).tasks.all() if workspace_id else Task.objects.all()
    return Retried(count=inbox.retry_failed_tasks(tasks, until=timezone.now(), by=agent.actor))


@tools.tool()
def update_task_order(
    agent: Agent, task_id: TaskId, sort_order: float, workspace_id: InWorkspace = ""
) -> OneTask:
    """Move a task in its queue. Among tasks of one priority, the lowest sortOrder goes first."""
    task = task_of(agent, task_id, workspace_id)
    inbox.set_sort_order(task, sort_order, by=agent.actor)
    return one_task(task)


@tools.tool()
def update_task_priority(agent: Agent, task_id: TaskId, priority: PriorityName) -> OneTask:
    """Change how soon a queued task starts."""
    task = task_of(agent, task_id)
    inbox.set_priority(task, Priority[priority.upper()], by=agent.actor)
    return one_task(task)


@tools.tool(destructive=True)
def update_task_assignee(
    agent: Agent, task_id: TaskId, assignee: Assignee, workspace_id: InWorkspace = ""
) -> OneTask:
    """Give an unfinished task to the worker's queue, or take it from the worker for a person."""
    task = task_of(agent, task_id, workspace_id)
    if task.is_for_person != (assignee == "human"):
        (inbox.hand_to_worker if task.is_for_person else inbox.hand_to_person)(task, by=agent.actor)
    return one_task(task)


@tools.tool(destructive=True)
def update_task_allow_all(
    agent: Agent, task_id: TaskId, allow_all: bool, workspace_id: InWorkspace = ""
) -> OneTask:
    """Allow, without asking, the worker's further permission requests for this one task."""
    task = task_of(agent, task_id, workspace_id)
    inbox.allow_all_tools(task, allow_all, by=agent.actor)
    return one_task(task)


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


def _refuse_as_verdict(task: Task) -> None:
    if task.awaits_verdict:
        raise Refused("This task's output is waiting for a verdict. Use reviewTask.")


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
