"""The supervisor's MCP tools and the REST routes for tasks and their outputs.

Adding a task, and listing tasks over MCP, also involve schedules and requests: see `integrations/intake/`.
"""

from typing import Literal

from django.db import transaction
from django.http import HttpResponse
from django.utils import timezone
from ninja import Query, Router

from foundation.accounts.actors import ActorKind
from foundation.api.errors import field_names
from foundation.api.paging import Paging, page_after
from foundation.api.schemas import DOWNLOAD, JsonModel
from foundation.api.tools import Toolbox
from foundation.errors import Refused
from foundation.pages.http import download
from tasks import models, services
from tasks.external.services import complete_for_agent
from tasks.models import Priority
from tasks.schemas import (
    STATUSES,
    Assignee,
    InWorkspace,
    NewMessage,
    OneTask,
    Output,
    Outputs,
    Status,
    Task,
    TaskFilters,
    TaskId,
    Tasks,
    TaskSummary,
    Uploads,
    files_of,
    one_task,
)
from tasks.shortcuts import (
    in_states,
    scheduled_task_of,
    task_of,
    visible_output,
    visible_task,
    with_reference,
)
from tasks.states import State
from workspaces.schemas import PriorityName
from workspaces.shapes import ShapeKind
from workspaces.shortcuts import in_workspace, workspace_of
from workspaces.tokens.auth import Bearer, Call, Kind
from workspaces.tokens.sessions import Agent

tools = Toolbox("tasks")
router = Router(tags=["Tasks"], by_alias=True)


@tools.tool(read_only=True)
def get_task(agent: Agent, task_id: TaskId, workspace_id: InWorkspace = "") -> OneTask:
    """Read a task with its state, its latest output and its latest messages."""
    if (schedule := scheduled_task_of(agent, task_id, workspace_id)) and schedule.info.workspace_id:
        return OneTask(task=schedule.info)
    return one_task(task_of(agent, task_id, workspace_id))


@router.get("/tasks", response=Tasks, auth=Bearer(Kind.SUBMIT_ONLY))
def list_tasks(request: Call, filters: Query[TaskFilters]) -> Tasks:
    """Newest first, without their briefs and outputs."""
    tasks = models.Task.objects.visible_to(request.actor).filter(
        in_workspace(request, filters.workspace),
        in_states(filters.state, State.values),
        with_reference(filters.reference),
    )
    if request.kind == Kind.SUBMIT_ONLY:
        tasks = tasks.filter(by_kind=ActorKind.SUBMITTER, by_id=request.actor.id)
    page, cursor = page_after(tasks.defer("brief", "criteria"), filters)
    return Tasks(items=[TaskSummary.of(request, task) for task in page], next_cursor=cursor)


@router.get("/tasks/{id}", response=Task, auth=Bearer(Kind.WORKER, Kind.SUBMIT_ONLY))
def get_task_route(request: Call, id: str) -> Task:
    """To wait for a result, poll this until it has an output or an outcome, and follow movedToId."""
    return Task.of(request, visible_task(request, id))


@tools.tool()
def reply_to_task(
    agent: Agent, task_id: TaskId, text: str, workspace_id: InWorkspace = "", attachments: Uploads = ()
) -> OneTask:
    """Message the task's worker, or answer its question. To change a finished output, use reviewTask."""
    task = task_of(agent, task_id, workspace_id)
    services.send_message(task, text, by=agent.actor, files=files_of(attachments), even_if_done=True)
    return one_task(task)


@router.post("/tasks/{id}/messages", response=Task)
@field_names({"message": "text"})
def send_message(request: Call, id: str, body: NewMessage) -> Task:
    """Tell the worker of an unfinished task something, or answer its question."""
    services.send_message(visible_task(request, id), body.text, by=request.actor, files=body.files())
    return get_task_route(request, id)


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
    services.send_message(task, text, by=agent.actor, action=action, even_if_done=True)
    if action in ("reject", "deny"):
        services.stop_task(task, by=agent.actor)
    elif action != "text" and task.state != State.RUNNING:
        services.hand_to_worker(task, by=agent.actor)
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
            services.hand_to_worker(task, by=by)
        case "blocked":
            services.hand_to_person(task, by=by)
        case "rejected":
            services.stop_task(task, by=by)
        case "completed":
            (services.finish_by_hand if task.awaits_person else complete_for_agent)(task, by=by)
    return one_task(task)


@tools.tool(destructive=True)
def stop_task(agent: Agent, task_id: TaskId) -> OneTask:
    """Cancel an unfinished task, and stop its worker. retryTask brings it back."""
    task = task_of(agent, task_id)
    services.stop_task(task, by=agent.actor)
    return one_task(task)


@router.post("/tasks/{id}/stop", response=Task)
def stop_task_route(request: Call, id: str) -> Task:
    """Cancel an unfinished task, and stop its worker."""
    services.stop_task(visible_task(request, id), by=request.actor)
    return get_task_route(request, id)


@tools.tool()
def retry_task(agent: Agent, task_id: TaskId) -> OneTask:
    """Put a failed or cancelled task back in the queue, or let one go on past its limit of tokens."""
    task = task_of(agent, task_id)
    services.retry_task(task, by=agent.actor)
    return one_task(task)


@router.post("/tasks/{id}/retry", response=Task)
def retry_task_route(request: Call, id: str) -> Task:
    """Put a failed or stopped task back in the queue."""
    services.retry_task(visible_task(request, id), by=request.actor)
    return get_task_route(request, id)


class Retried(JsonModel):
    count: int


@tools.tool()
def retry_failed_tasks(agent: Agent, workspace_id: InWorkspace = "") -> Retried:
    """Put every failed task back in the queue, in one workspace or in all."""
    tasks = workspace_of(agent, workspace_id).tasks.all() if workspace_id else models.Task.objects.all()
    return Retried(count=services.retry_failed_tasks(tasks, until=timezone.now(), by=agent.actor))


@tools.tool()
def update_task_order(
    agent: Agent, task_id: TaskId, sort_order: float, workspace_id: InWorkspace = ""
) -> OneTask:
    """Move a task in its queue. Among tasks of one priority, the lowest sortOrder goes first."""
    task = task_of(agent, task_id, workspace_id)
    services.set_sort_order(task, sort_order, by=agent.actor)
    return one_task(task)


@tools.tool()
def update_task_priority(agent: Agent, task_id: TaskId, priority: PriorityName) -> OneTask:
    """Change how soon a queued task starts."""
    task = task_of(agent, task_id)
    services.set_priority(task, Priority[priority.upper()], by=agent.actor)
    return one_task(task)


@tools.tool(destructive=True)
def update_task_assignee(
    agent: Agent, task_id: TaskId, assignee: Assignee, workspace_id: InWorkspace = ""
) -> OneTask:
    """Give an unfinished task to the worker's queue, or take it from the worker for a person."""
    task = task_of(agent, task_id, workspace_id)
    if task.is_for_person != (assignee == "human"):
        (services.hand_to_worker if task.is_for_person else services.hand_to_person)(task, by=agent.actor)
    return one_task(task)


@tools.tool(destructive=True)
def update_task_allow_all(
    agent: Agent, task_id: TaskId, allow_all: bool, workspace_id: InWorkspace = ""
) -> OneTask:
    """Allow, without asking, the worker's further permission requests for this one task."""
    task = task_of(agent, task_id, workspace_id)
    services.allow_all_tools(task, allow_all, by=agent.actor)
    return one_task(task)


@router.get("/tasks/{id}/outputs", response=Outputs, auth=Bearer(Kind.SUBMIT_ONLY), tags=["Outputs"])
def list_outputs(request: Call, id: str, filters: Query[Paging]) -> Outputs:
    """Every version of a task's output, newest first, with its files."""
    page, cursor = page_after(visible_task(request, id).outputs.all(), filters)
    return Outputs(items=Output.of_all(page), next_cursor=cursor)


@router.get("/outputs/{id}", response=Output, auth=Bearer(Kind.SUBMIT_ONLY), tags=["Outputs"])
def get_output(request: Call, id: str) -> Output:
    """One version. Its text never changes, unless its task is erased."""
    return Output.of(visible_output(request, id))


@router.get("/outputs/{id}/download", openapi_extra=DOWNLOAD, auth=Bearer(Kind.SUBMIT_ONLY), tags=["Outputs"])
def download_output(request: Call, id: str) -> HttpResponse:
    """Its text alone, as a file in UTF-8."""
    output = visible_output(request, id)
    ending = "json" if output.shape_kind == ShapeKind.JSON else "md"
    return download(f"{output.task_id}-v{output.version}.{ending}", output.text.encode())


def _refuse_as_verdict(task: models.Task) -> None:
    if task.awaits_verdict:
        raise Refused("This task's output is waiting for a verdict. Use reviewTask.")
