"""What a run can do to its task. A run that has lost its lease can do none of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Expression, F
from django.db.models.functions import Now

from foundation.accounts.actors import SYSTEM
from foundation.database.leases import from_now, lease_end
from tasks import queries
from tasks.checks.rounds import hand_in_best_try
from tasks.lifecycle import append_event, changing, end_run, hand_in, insert_event, move
from tasks.models import Event, Output, Run, Task
from tasks.states import Move, State
from workspaces.models import lock_workspace
from workspaces.tokens.sessions import back_off

MAX_ATTEMPTS = 5
MAX_RATE_LIMITED_ATTEMPTS = 20
MAX_REFUSED_ATTEMPTS = 3
MAX_OFFERS = 10
LONGEST_PAUSE_SECONDS = 45
DRAFT_CHARACTERS = 4000


class RunLost(Exception):
    """The run was stopped, or its lease ran out."""


def renew(run: Run) -> bool:
    until = agent_lease_end() if run.token_id else lease_end()
    return bool(queries.held_run(run.id).update(lease_until=until))


def agent_lease_end() -> Expression:
    return from_now(settings.AGENT_TIMEOUT_SECONDS)


@contextmanager
def writing(run: Run) -> Iterator[Task]:
    """Open a transaction as `changing` does, if the run still holds its lease."""
    with _under_lease(run):
        # Every task comes this way, and `refresh_from_db` takes several times as long.
        vars(run.task).update(vars(queries.task_with_workspace(run.task_id).get()))
        yield run.task


def write_event(run: Run, kind: Event.Kind, text: str, /, **data: Any) -> Event:
    """Add a line of the worker's to the transcript. The task is read only if somebody else has added one."""
    task = run.task
    with _under_lease(run):
        if not queries.task_at(task.id, task.last_seq).update(last_seq=task.last_seq + 1):
            task.last_seq = queries.last_seq(task.id).get()
            return append_event(task, kind, text, by=run.worker, **data)
        return insert_event(task, kind, text, by=run.worker, **data)


@contextmanager
def _under_lease(run: Run) -> Iterator[None]:
    with transaction.atomic():
        lock_workspace(run.workspace_id)
        if not renew(run):
            raise RunLost
        yield


def show_draft(run: Run, text: str, *, is_reasoning: bool = False) -> None:
    changes = {"draft": text[-DRAFT_CHARACTERS:], "draft_is_reasoning": is_reasoning}
    if not queries.held_run(run.id).update(draft_ticks=F("draft_ticks") + 1, **changes):
        raise RunLost


def submit_output(run: Run, output: Output, **facts: Any) -> Event:
    with writing(run):
        return hand_in(run, output, **facts)


def ask_question(run: Run, question: str) -> None:
    with writing(run) as task:
        append_event(task, Event.Kind.QUESTION, question, by=run.worker)
        task.forget_attempts()
        move(task, Move.WAIT, note=question, waiting_for=Task.WaitingFor.ANSWER, by_worker=True)


def wait_for_permission(run: Run, note: str) -> None:
    with writing(run) as task:
        task.failed_attempts = task.rate_limited_attempts = 0
        move(task, Move.WAIT, note=note, waiting_for=Task.WaitingFor.PERMISSION, by_worker=True)


def ask_to_go_on(run: Run, reason: str) -> None:
    """Stop spending until a person says to go on. Nothing that was done is lost."""
    with writing(run) as task:
        append_event(task, Event.Kind.PROBLEM, reason, by=SYSTEM)
        move(task, Move.WAIT, note=reason, waiting_for=Task.WaitingFor.GO_AHEAD, by_worker=True)


def fail_run(run: Run, reason: str) -> None:
    with writing(run) as task:
        if not hand_in_best_try(run, f"The worker could not try again. {reason}"):
            _fail(task, reason, by_worker=True)


def hand_back(run: Run, reason: str) -> None:
    """Put the task back in the queue, without counting an attempt."""
    with writing(run) as task:
        _requeue(task, reason)


def wait_for_repair(run: Run, reason: str) -> None:
    """Queue the task until its model works. After a few refusals it fails, so as not to hold the model up."""
    with writing(run) as task:
        if _has_attempts_left(task, reason, MAX_REFUSED_ATTEMPTS):
            _requeue(task, f"{reason} The task waits until the model works again.")


def try_later(run: Run, reason: str, *, seconds: float | None) -> None:
    with writing(run) as task:
        if _has_attempts_left(task, reason, MAX_ATTEMPTS):
            _wait(task, reason, seconds, task.failed_attempts)


def wait_out_rate_limit(run: Run, reason: str, *, seconds: float | None) -> None:
    """Wait for a rate limit or an overload. Those say little of the task, so it gets many attempts."""
    with writing(run) as task:
        task.rate_limited_attempts += 1
        # Short waits that have not helped would use up the attempts within a minute.
        if task.rate_limited_attempts >= MAX_ATTEMPTS:
            seconds = max(seconds or 0, LONGEST_PAUSE_SECONDS)
        if task.rate_limited_attempts < MAX_RATE_LIMITED_ATTEMPTS:
            _wait(task, reason, seconds, task.rate_limited_attempts)
        else:
            _fail(task, f"{reason} Gave up after {task.rate_limited_attempts} attempts.")


def wait_for_budget(run: Run, reason: str, *, is_exhausted: bool) -> None:
    """Wait for a budget, at no cost in attempts. Only an exhausted one gets a line in the transcript."""
    with writing(run) as task:
        lines = task.events.filter(kind__in=(Event.Kind.PROMPT, Event.Kind.PROBLEM)).values("text")
        if is_exhausted and lines.last() != {"text": reason}:
            append_event(task, Event.Kind.PROBLEM, reason, by=SYSTEM)
        move(task, Move.WAIT, note=reason, waiting_for=Task.WaitingFor.BUDGET, by_worker=True)


def take_over(run: Run) -> None:
    """Put back in the queue the task of a run whose lease has run out."""
    with changing(run.task):
        if not Run.objects.live().filter(pk=run.pk, lease_until__lte=Now()).exists():
            return
        if run.task.state == State.QUEUED:
            _withdraw_reservation(run)
            return
        reason = (
            f"{run.worker.name} is gone." if run.token else "The process that was running this task stopped."
        )
        # The built-in agent goes on where it stopped, but an outside one may never come back.
        is_last = run.token_id or run.task.failed_attempts + 1 >= MAX_ATTEMPTS
        if is_last and hand_in_best_try(run, reason):
            return
        if _has_attempts_left(run.task, reason, MAX_ATTEMPTS):
            append_event(run.task, Event.Kind.PROBLEM, f"{reason} Starting again.", by=SYSTEM)
            move(run.task, Move.REQUEUE)


def count_repeated_offer(run: Run) -> bool:
    """Count another offer of the task. False once it has failed, which ends a gateway's loop."""
    with writing(run) as task:
        is_still_offered = _has_attempts_left(task, _never_started(run), MAX_OFFERS)
        task.save(update_fields=["failed_attempts"])
        return is_still_offered


def _requeue(task: Task, reason: str) -> None:
    append_event(task, Event.Kind.PROBLEM, reason, by=SYSTEM)
    move(task, Move.REQUEUE, by_worker=True)


def _wait(task: Task, reason: str, seconds: float | None, attempts: int) -> None:
    """Wait without a thread: as long as the server asked, or else longer after each attempt."""
    seconds = min(2 * 3 ** (attempts - 1), LONGEST_PAUSE_SECONDS) if seconds is None else seconds
    append_event(task, Event.Kind.PROBLEM, f"{reason} Trying again in {seconds:.0f} s.", by=SYSTEM)
    move(task, Move.WAIT, note=reason, waiting_for=Task.WaitingFor.MODEL, seconds=seconds)


def _never_started(run: Run) -> str:
    return f"{run.worker.name} was given the task and did not start it."


def _withdraw_reservation(run: Run) -> None:
    reason = _never_started(run)
    if run.was_pushed:
        # Many clients open a stream and ignore what comes down it, which is no fault of the task's.
        back_off(run.given_to)
    elif not _has_attempts_left(run.task, reason, MAX_ATTEMPTS):
        return
    run.task.save(update_fields=["failed_attempts"])
    end_run(run, interruption=reason)
    append_event(run.task, Event.Kind.NOTE, f"{reason} It is back in the inbox.", by=SYSTEM)


def _has_attempts_left(task: Task, reason: str, max_attempts: int) -> bool:
    task.failed_attempts += 1
    if task.failed_attempts < max_attempts:
        return True
    _fail(task, f"{reason} Gave up after {task.failed_attempts} attempts.")
    return False


def _fail(task: Task, reason: str, *, by_worker: bool = False) -> None:
    append_event(task, Event.Kind.PROBLEM, reason, by=SYSTEM)
    move(task, Move.FAIL, note=reason, by_worker=by_worker)
