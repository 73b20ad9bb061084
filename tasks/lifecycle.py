"""The steps from which every operation on a task is made: lock it, move it, write to its transcript."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from foundation.accounts.actors import Actor, Role
from foundation.leases import from_now
from foundation.news import Topic, announce
from tasks.models import Event, Output, Task
from tasks.states import Move, State
from workspaces.models import Need, lock_workspace

_NEEDS: dict[tuple[str, str], tuple[Need.Kind, Role]] = {
    (State.IN_REVIEW, ""): (Need.Kind.REVIEW, Role.REVIEWER),
    (State.ESCALATED, ""): (Need.Kind.ESCALATION, Role.ADMIN),
    (State.FAILED, ""): (Need.Kind.FAILURE, Role.REVIEWER),
    (State.WAITING, Task.WaitingFor.ANSWER): (Need.Kind.QUESTION, Role.REVIEWER),
}


@contextmanager
def changing(task: Task) -> Iterator[None]:
    """A transaction in which `task` is up to date and nobody else can change it."""
    with transaction.atomic():
        lock_workspace(task.workspace_id)
        task.refresh_from_db()
        yield


def move(
    task: Task, step: Move, *, note: str = "", waiting_for: str = "", seconds: float | None = None
) -> None:
    """Also ends the task's run and keeps "Needs you" in step. With `seconds`, it resumes after that long."""
    step.check(task.state)
    if task.state == State.RUNNING:
        task.runs.filter(ended_at=None).update(ended_at=timezone.now(), draft="")
    if (task.state, task.waiting_for) in _NEEDS:
        Need.objects.filter(subject_id=task.id).delete()
    task.state, task.state_note, task.waiting_for = step.target, note, waiting_for
    task.state_changed_at = timezone.now()
    Task.objects.filter(pk=task.pk).update(
        state=task.state,
        state_note=note,
        waiting_for=waiting_for,
        state_changed_at=task.state_changed_at,
        failed_attempts=task.failed_attempts,
        resume_at=None if seconds is None else from_now(seconds),
    )
    if need := _NEEDS.get((task.state, waiting_for)):
        Need.objects.create(workspace_id=task.workspace_id, subject_id=task.id, kind=need[0], role=need[1])
    announce(Topic.TASK, task.id)


def append_event(
    task: Task, kind: Event.Kind, text: str = "", *, by: Actor, output: Output | None = None, **data: Any
) -> Event:
    task.last_seq += 1
    task.save(update_fields=["last_seq"])
    return task.events.create(
        seq=task.last_seq, kind=kind, text=text, output=output, data=data, **by.signature
    )


def add_output(task: Task, output: Output, *, by: Actor) -> Output:
    """Make `output` the task's next version."""
    output.task, output.previous_id = task, task.output_id
    output.version = task.outputs.aggregate(last=Max("version", default=0))["last"] + 1
    output.by_kind, output.by_id, output.by_name = by.kind, by.id, by.name
    output.save(force_insert=True)
    set_current_output(task, output)
    return output


def set_current_output(task: Task, output: Output) -> None:
    task.output = output
    task.save(update_fields=["output"])
