"""Finds the task or the output that a page, a tool or a route names, and reads the filters of lists."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet
from django.dispatch import Signal
from django.http import Http404

from foundation.api.errors import find_row, missing
from foundation.errors import NotFound, Refused
from foundation.pages.http import Request
from tasks import queries
from tasks.models import Output, Task
from tasks.schemas import TaskInfo
from workspaces.models import Workspace
from workspaces.shortcuts import workspace_of
from workspaces.tokens.auth import Call, Kind
from workspaces.tokens.sessions import Agent

ANSWERED_SECONDS = 600
# Asks the app that has schedules for the `ScheduledTask` with an id.
finding_schedule = Signal()
# Asks higher apps whether a task was made from something that the caller submitted.
tracing_submitter = Signal()
_A_SCHEDULE = (
    'This is a schedule, and its status stays "cron". Use updateSchedule, runSchedule or deleteSchedule.'
)
_A_WORKERS_SCHEDULE = (
    'This is a schedule, which makes tasks. You can only end it, with the status "rejected".'
)


@dataclass(frozen=True)
class ScheduledTask:
    """A schedule, which MCP clients know as a task with the status "cron"."""

    info: TaskInfo
    files: QuerySet[Any]
    delete: Callable[[], None]


def get_task(request: Request, task_id: str) -> Task:
    if task := queries.visible_task(task_id, actor=request.actor).first():
        return task
    raise Http404


def other_workspaces(request: Request, task: Task) -> list[tuple[str, str]]:
    """List the id and name of each workspace that the task could be moved to."""
    others = Workspace.objects.visible_to(request.actor).open().exclude(pk=task.workspace_id)
    return list(others.values_list("id", "name"))


def task_of(agent: Agent, task_id: str, workspace_id: str = "") -> Task:
    tasks = Task.objects.visible_to(agent.actor).select_related("workspace", "output")
    if workspace_id:
        tasks = tasks.filter(workspace=workspace_of(agent, workspace_id))
    advice = "Use an id that getTask gave you." if agent.token.workspace_id else "listAllTasks gives the ids."
    try:
        return find_row(tasks, task_id, "task", advice)
    except NotFound:
        if scheduled_task_of(agent, task_id, workspace_id):
            raise Refused(_A_WORKERS_SCHEDULE if agent.token.workspace_id else _A_SCHEDULE) from None
        raise


def scheduled_task_of(agent: Agent, task_id: str, workspace_id: str = "") -> ScheduledTask | None:
    answers: Any = finding_schedule.send(Task, agent=agent, task_id=task_id, workspace_id=workspace_id)
    return next((answer for _, answer in answers if answer), None)


def visible_task(call: Call, task_id: str) -> Task:
    tasks = Task.objects.visible_to(call.actor).select_related("workspace", "output")
    task = find_row(tasks, task_id, "task")
    if not may_read(call, task):
        raise missing("task")
    return task


def visible_output(call: Call, output_id: str) -> Output:
    outputs = Output.objects.filter(call.actor.scope("task__workspace_id")).select_related("task")
    output = find_row(outputs, output_id, "output")
    if not may_read(call, output.task):
        raise missing("output")
    return output


def may_read(call: Call, task: Task) -> bool:
    """Whether a token may read a task. A submit-only one reads only what came of its own submissions."""
    if call.kind != Kind.SUBMIT_ONLY or task.by_id == call.actor.id:
        return True
    return any(answer for _, answer in tracing_submitter.send(Task, call=call, task=task))


def in_states(given: str, known: Collection[str]) -> Q:
    states = set(given.replace(",", " ").split())
    if not states <= set(known):
        raise Refused(f"Each state must be one of: {', '.join(known)}.", field="state")
    return Q(state__in=states) if states else Q()


def with_reference(reference: str) -> Q:
    # The second half lets SQLite use the index, which leaves out the rows that have none.
    return Q(reference=reference.strip()) & ~Q(reference="") if reference else Q()


def note_answered(request: Request, task: Task) -> None:
    """Remember the task that a person has written to, so that their next page can offer it as a lesson."""
    request.session["answered"] = [task.id, time.time() + ANSWERED_SECONDS]


def just_answered(request: Request) -> Task | None:
    task_id, until = request.session.get("answered", ("", 0))
    tasks = Task.objects.visible_to(request.actor).briefly().select_related("workspace")
    return tasks.filter(pk=task_id).first() if time.time() < until else None
