"""Finds the task that a page or a tool names, and the cursors that live pages poll."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from django.db.models import (
    BigIntegerField,
    Count,
    Func,
    IntegerField,
    Max,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Sum,
)
from django.dispatch import Signal
from django.http import Http404

from foundation.accounts.actors import Actor
from foundation.api.schemas import found, missing, visible_row
from foundation.database.prepared import Rows, prepared, totals
from foundation.errors import NotFound, Refused
from foundation.pages.http import Request
from tasks.models import Output, Run, Task
from tasks.schemas import TaskInfo
from workspaces.models import Need, Workspace
from workspaces.shortcuts import workspace_of
from workspaces.tokens.auth import Call, Kind
from workspaces.tokens.sessions import Agent

Numbers = QuerySet[Any, tuple[Any, ...]]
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
    if task := _visible_task(task_id, actor=request.actor).first():
        return task
    raise Http404


@prepared
def _visible_task(task_id: str, *, actor: Actor) -> QuerySet[Task]:
    return Task.objects.visible_to(actor).select_related("workspace", "output").filter(pk=task_id)


def other_workspaces(request: Request, task: Task) -> list[tuple[str, str]]:
    """The id and name of each that the task could be moved to."""
    others = Workspace.objects.visible_to(request.actor).open().exclude(pk=task.workspace_id)
    return list(others.values_list("id", "name"))


# Values that change whenever a live page would. Every open page asks for one each second.


def of_workspaces(actor: Actor) -> str:
    return _joined(_pulses(actor=actor))


def of_needs(actor: Actor) -> str:
    return _joined(_pulses_and_needs(actor=actor))


def of_live_text(actor: Actor) -> str:
    return _joined(_pulses_and_drafts(actor=actor))


def of_task(actor: Actor, task_id: str) -> str:
    return _joined(_pulse_and_draft(task_id, actor=actor))


def _joined(numbers: Rows[tuple[Any, ...]]) -> str:
    if (row := numbers.first()) is None:
        raise Http404
    return ".".join(map(str, row))


@prepared
def _pulses(*, actor: Actor) -> Numbers:
    return totals(Workspace.objects.visible_to(actor), Count("id"), Sum("pulse"))


@prepared
def _pulses_and_needs(*, actor: Actor) -> Numbers:
    """Needs of no workspace raise no pulse. Their ids only rise, so their count and sum tell of a change."""
    rows = Need.objects.filter(workspace=None).order_by()
    of_ids = (
        Max(Subquery(rows.values_list(Func("id", function=name, output_field=BigIntegerField()))))
        for name in ("COUNT", "SUM")
    )
    return totals(Workspace.objects.visible_to(actor).active(), Count("id"), Sum("pulse"), *of_ids)


@prepared
def _pulses_and_drafts(*, actor: Actor) -> Numbers:
    ticks = Max(draft_ticks(Run.objects.filter(actor.scope())))
    return totals(Workspace.objects.visible_to(actor), Count("id"), Sum("pulse"), ticks)


@prepared
def _pulse_and_draft(task_id: str, *, actor: Actor) -> Numbers:
    ticks = draft_ticks(Run.objects.filter(task=OuterRef("pk")))
    return Task.objects.visible_to(actor).filter(pk=task_id).values_list("workspace__pulse", ticks)


def draft_ticks(runs: QuerySet[Run]) -> Subquery:
    """For a cursor: it rises whenever one of these runs streams more text."""
    total = Func("draft_ticks", function="SUM")
    return Subquery(runs.filter(ended_at=None).annotate(total=total).values("total"), IntegerField())


def task_of(agent: Agent, task_id: str, workspace_id: str = "") -> Task:
    tasks = Task.objects.visible_to(agent.actor).select_related("workspace", "output")
    if workspace_id:
        tasks = tasks.filter(workspace=workspace_of(agent, workspace_id))
    advice = "Use an id that getTask gave you." if agent.token.workspace_id else "listAllTasks gives the ids."
    try:
        return found(tasks, task_id, "task", advice)
    except NotFound:
        if scheduled_task_of(agent, task_id, workspace_id):
            raise Refused(_A_WORKERS_SCHEDULE if agent.token.workspace_id else _A_SCHEDULE) from None
        raise


def scheduled_task_of(agent: Agent, task_id: str, workspace_id: str = "") -> ScheduledTask | None:
    answers = finding_schedule.send(Task, agent=agent, task_id=task_id, workspace_id=workspace_id)
    return next((answer for _, answer in answers if answer), None)


def visible_task(call: Call, task_id: str) -> Task:
    task = visible_row(
        Task.objects.visible_to(call.actor).select_related("workspace", "output"), task_id, "task"
    )
    if not may_read(call, task):
        raise missing("task")
    return task


def visible_output(call: Call, output_id: str) -> Output:
    outputs = Output.objects.filter(call.actor.scope("task__workspace_id")).select_related("task")
    output = visible_row(outputs, output_id, "output")
    if not may_read(call, output.task):
        raise missing("output")
    return output


def may_read(call: Call, task: Task) -> bool:
    """Of the tasks in its workspaces, a submit-only token reads its own, what they were moved to, and those
    that work on its requests."""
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
