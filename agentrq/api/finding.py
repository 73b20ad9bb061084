"""The rows that ids and names stand for. What a token may not see is missing, like what does not exist."""

import re
from typing import TypeVar

from django.db.models import Model, QuerySet
from django.dispatch import Signal, receiver

from agentrq.api.access import Call, Kind
from foundation.accounts.actors import ActorKind
from foundation.errors import NotFound
from foundation.ids import ID_PATTERN
from supervision.models import Piece, Redirect, Request
from supervision.models.requests import Requests
from tasks.models import Output, Task
from tasks.models.tasks import Tasks
from workspaces.models import Workspace
from workspaces.naming import workspace_named

M = TypeVar("M", bound=Model)


def found(rows: QuerySet[M], row_id: str, noun: str) -> M:
    if row := re.fullmatch(ID_PATTERN, row_id) and rows.filter(pk=row_id).first():
        return row
    raise missing(noun)


def missing(noun: str) -> NotFound:
    return NotFound(f"There is no such {noun}, or this token cannot see it.")


def workspace_of(call: Call, name: str) -> Workspace:
    if workspace := workspace_named(name, call.actor):
        return workspace
    raise missing("workspace")


def requests_of(call: Call) -> Requests:
    requests = Request.objects.visible_to(call.actor)
    return requests.filter(by_id=call.actor.id) if call.kind == Kind.SUBMIT_ONLY else requests


def request_of(call: Call, request_id: str) -> Request:
    return found(requests_of(call).defer("embedding"), request_id, "request")


def tasks_of(call: Call) -> Tasks:
    tasks = Task.objects.visible_to(call.actor)
    if call.kind == Kind.SUBMIT_ONLY:
        return tasks.filter(by_kind=ActorKind.SUBMITTER, by_id=call.actor.id)
    return tasks


def task_of(call: Call, task_id: str) -> Task:
    task = found(Task.objects.visible_to(call.actor).select_related("workspace", "output"), task_id, "task")
    if not may_read(call, task):
        raise missing("task")
    return task


def output_of(call: Call, output_id: str) -> Output:
    outputs = Output.objects.filter(call.actor.scope("task__workspace_id")).select_related("task")
    output = found(outputs, output_id, "output")
    if not may_read(call, output.task):
        raise missing("output")
    return output


# Asks higher apps whether a task was made from something that the caller submitted.
tracing_submitter = Signal()


def may_read(call: Call, task: Task) -> bool:
    """Of the tasks in its workspaces, a submit-only token reads its own, what they were moved to, and those
    that work on its requests."""
    if call.kind != Kind.SUBMIT_ONLY or task.by_id == call.actor.id:
        return True
    return any(answer for _, answer in tracing_submitter.send(Task, call=call, task=task))


@receiver(tracing_submitter)
def _follows_from_own_work(call: Call, task: Task, **kwargs: object) -> bool:
    if Piece.objects.filter(task=task, step__request__in=requests_of(call)).exists():
        return True
    redirect = Redirect.objects.filter(target=task).select_related("source").first()
    return redirect is not None and may_read(call, redirect.source)
