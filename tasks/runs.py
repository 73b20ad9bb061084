"""What a run can do to its task. A run that has lost its lease can do none of it."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import F

from foundation.accounts.actors import SYSTEM
from foundation.leases import lease_end
from tasks.lifecycle import add_output, append_event, changing, move
from tasks.models import Event, Output, Run, Task
from tasks.states import Move

MAX_ATTEMPTS = 5
DRAFT_CHARACTERS = 4000


class RunLost(Exception):
    """The run was stopped, or its lease ran out."""


def renew(run: Run) -> bool:
    return bool(Run.objects.held().filter(pk=run.pk).update(lease_until=lease_end()))


@contextmanager
def writing(run: Run) -> Iterator[Task]:
    with changing(run.task):
        if not renew(run):
            raise RunLost
        yield run.task


def show_draft(run: Run, text: str, *, is_reasoning: bool = False) -> None:
    changes = {"draft": text[-DRAFT_CHARACTERS:], "draft_is_reasoning": is_reasoning}
    if not Run.objects.held().filter(pk=run.pk).update(draft_ticks=F("draft_ticks") + 1, **changes):
        raise RunLost


def submit_output(run: Run, output: Output) -> Output:
    with writing(run) as task:
        output.run, output.shape_kind = run, run.workspace.shape_kind
        add_output(task, output, by=run.worker)
        append_event(task, Event.Kind.OUTPUT, by=run.worker, output=output)
        task.failed_attempts = 0
        move(task, Move.SUBMIT)
    return output


def ask_question(run: Run, question: str) -> None:
    with writing(run) as task:
        append_event(task, Event.Kind.QUESTION, question, by=run.worker)
        task.failed_attempts = 0
        move(task, Move.WAIT, note=question, waiting_for=Task.WaitingFor.ANSWER)


def fail_run(run: Run, reason: str) -> None:
    with writing(run) as task:
        _fail(task, reason)


def hand_back(run: Run, reason: str) -> None:
    """Back to the queue, through no fault of the task."""
    with writing(run) as task:
        append_event(task, Event.Kind.PROBLEM, reason, by=SYSTEM)
        move(task, Move.REQUEUE)


def try_later(run: Run, reason: str, *, seconds: float | None, max_attempts: int = MAX_ATTEMPTS) -> None:
    """Wait without a thread: as long as the server asked, or else longer after each attempt."""
    with writing(run) as task:
        if _has_attempts_left(task, reason, max_attempts):
            seconds = min(2 * 3 ** (task.failed_attempts - 1), 300) if seconds is None else seconds
            append_event(task, Event.Kind.PROBLEM, f"{reason} Trying again in {seconds:.0f} s.", by=SYSTEM)
            move(task, Move.WAIT, note=reason, waiting_for=Task.WaitingFor.MODEL, seconds=seconds)


def take_over(run: Run) -> None:
    """Put back in the queue the task of a run whose lease has run out."""
    with changing(run.task):
        is_live = Run.objects.live().filter(pk=run.pk).exists()
        if not is_live or renew(run):
            return
        reason = "The process that was running this task stopped."
        if _has_attempts_left(run.task, reason, MAX_ATTEMPTS):
            append_event(run.task, Event.Kind.PROBLEM, f"{reason} Starting again.", by=SYSTEM)
            move(run.task, Move.REQUEUE)


def _has_attempts_left(task: Task, reason: str, max_attempts: int) -> bool:
    task.failed_attempts += 1
    if task.failed_attempts < max_attempts:
        return True
    _fail(task, f"{reason} Gave up after {task.failed_attempts} attempts.")
    return False


def _fail(task: Task, reason: str) -> None:
    append_event(task, Event.Kind.PROBLEM, reason, by=SYSTEM)
    move(task, Move.FAIL, note=reason)
