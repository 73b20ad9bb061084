"""The MCP tools that steer a task. Those that add and list tasks are in `integrations/intake/`."""

from typing import Literal

from django.db import transaction
from django.utils import timezone

from foundation.api.schemas import Wire
from foundation.api.tools import Toolbox
from foundation.errors import Refused
from tasks import services
from tasks.external.services import complete_for_agent
from tasks.models import Priority, Task
from tasks.schemas import (
    STATUSES,
    Assignee,
    InWorkspace,
    OneTask,
    Status,
    TaskId,
    Uploads,
    files_of,
    one_task,
)
from tasks.shortcuts import task_of
from tasks.states import State
from workspaces.schemas import PriorityName
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("tasks")


@tools.tool()
def reply_to_task(
    agent: Agent, task_id: TaskId, text: str, workspace_id: InWorkspace = "", attachments: Uploads = ()
) -> OneTask:
    """Message the task's worker, or answer its question. To change a finished output, use reviewTask."""
    task = task_of(agent, task_id, workspace_id)
    services.send_message(task, text, by=agent.actor, files=files_of(attachments), even_if_done=True)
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


@tools.tool()
def retry_task(agent: Agent, task_id: TaskId) -> OneTask:
    """Put a failed or cancelled task back in the queue, or let one go on past its limit of tokens."""
    task = task_of(agent, task_id)
    services.retry_task(task, by=agent.actor)
    return one_task(task)


class Retried(Wire):
    count: int


@tools.tool()
def retry_failed_tasks(agent: Agent, workspace_id: InWorkspace = "") -> Retried:
    """Put every failed task back in the queue, in one workspace or in all."""
    tasks = workspace_of(agent, workspace_id).tasks.all() if workspace_id else Task.objects.all()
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


def _refuse_as_verdict(task: Task) -> None:
    if task.awaits_verdict:
        raise Refused("This task's output is waiting for a verdict. Use reviewTask.")
