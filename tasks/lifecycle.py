"""The steps from which every operation on a task is made: lock it, move it, write to its transcript."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Expression, Max
from django.db.models.functions import Now
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.database.leases import from_now
from foundation.errors import Refused
from foundation.observability.genai import agent_attributes
from foundation.observability.spans import Attributes, Span, is_observed
from foundation.signals import Topic, announce, wake
from tasks import queries
from tasks.external.models import Permission
from tasks.external.pushes import close_run, settle_permission
from tasks.models import Event, Output, Run, Task
from tasks.states import AWAITING_DRAW, JUDGED, UNFINISHED, Move, State
from workspaces.models import Workspace, lock_workspace
from workspaces.needs.models import Need
from workspaces.rollups.models import Recount
from workspaces.rollups.queries import recount

AWAITING_JUDGE = "This output is waiting for the supervisor's review."
_NOW = Now()
_INTERVENTIONS = (
    *(Move.HOLD, Move.REDIRECT, Move.STOP, Move.WITHDRAW, Move.SETTLE),
    *(Move.RETRY, Move.UNDO, Move.REOPEN),
)
_NEEDS: dict[tuple[str, str], tuple[Need.Kind, Role]] = {
    (State.IN_REVIEW, ""): (Need.Kind.REVIEW, Role.REVIEWER),
    (State.ESCALATED, ""): (Need.Kind.ESCALATION, Role.ADMIN),
    (State.FAILED, ""): (Need.Kind.FAILURE, Role.REVIEWER),
    (State.WAITING, Task.WaitingFor.ANSWER): (Need.Kind.QUESTION, Role.REVIEWER),
    (State.WAITING, Task.WaitingFor.GO_AHEAD): (Need.Kind.QUESTION, Role.REVIEWER),
    (State.WAITING, Task.WaitingFor.PERSON): (Need.Kind.ASSIGNMENT, Role.REVIEWER),
}


@contextmanager
def changing(task: Task) -> Iterator[None]:
    """Open a transaction in which `task` is up to date and nobody else can change it."""
    with transaction.atomic():
        lock_workspace(task.workspace_id)
        task.refresh_from_db()
        yield


def move(
    task: Task,
    step: Move,
    *,
    note: str = "",
    waiting_for: str = "",
    seconds: float | None = None,
    by_worker: bool = False,
    run: Run | None = None,
) -> None:
    """Change the task's state, end its run and keep "Needs you" in step.

    With `seconds`, it resumes after that long. `run` is its live run, if the caller has that in hand.
    """
    if task.is_withdrawn:
        raise Refused(f"This task is no longer wanted. {task.state_note}")
    step.check(task.state)
    if task.is_called_off and step in (Move.REVISE, Move.REDIRECT):
        raise Refused("No more work is wanted on this task. You can still approve, edit or reject it.")
    if step != Move.START and (run := run or queries.live_run(task)):
        end_run(
            run, interruption="" if by_worker else note or f"The task is now {step.target.label.lower()}."
        )
    if step in _INTERVENTIONS and task.state in UNFINISHED:
        _withdraw_permissions(task)
    if step == Move.UNDO:
        task.turns = task.tokens = 0
    if step.target == State.QUEUED or waiting_for == Task.WaitingFor.PERSON:
        task.is_for_person = step.target != State.QUEUED
    # An approved task with a note may have a push or a posting that waits for a person.
    if (task.state, task.waiting_for) in _NEEDS or (task.state == State.APPROVED and task.state_note):
        Need.objects.filter(subject_id=task.id).delete()
    task.state, task.state_note, task.waiting_for = step.target, note, waiting_for
    task.state_changed_at, task.judge_at, task.is_unreviewed = timezone.now(), None, step == Move.PASS
    task.is_sent = False
    queries.task_row(task.id).update(
        state=task.state,
        state_note=note,
        waiting_for=waiting_for,
        state_changed_at=task.state_changed_at,
        is_for_person=task.is_for_person,
        is_unreviewed=task.is_unreviewed,
        judge_at=None,
        failed_attempts=task.failed_attempts,
        rate_limited_attempts=task.rate_limited_attempts,
        turns=task.turns,
        tokens=task.tokens,
        resume_at=None if seconds is None else from_now(seconds),
        release_at=_release_time(step),
        is_sent=False,
        **{"is_unreported": True} if step != Move.START else {},
        **{"output_id": task.output_id, "last_seq": task.last_seq} if step == Move.SUBMIT else {},
    )
    # Taking a decision back changes the day on which it was made, too.
    is_taken_back = step in (Move.UNDO, Move.REOPEN)
    recount(Recount.Subject.TASKS, task.created_at, task.state_changed_at if is_taken_back else None)
    if step == Move.SUBMIT:
        _find_reviewer(task)
    else:
        _add_need(task)
    if step != Move.START:
        announce(Topic.TASK, task.id)


def hand_in(run: Run, output: Output, **facts: Any) -> Event:
    """Send a run's output to review. The caller is `writing`, and the move saves the task."""
    task, by = run.task, run.worker
    output.run, output.shape_kind = run, run.workspace.shape_kind
    _store_output(task, output, by)
    task.output = output
    event = insert_event(task, Event.Kind.OUTPUT, by=by, output=output, **facts)
    task.forget_attempts()
    # An outside agent's run may have changed since it was read.
    move(task, Move.SUBMIT, by_worker=True, run=None if run.token_id else run)
    return event


def ask_for_review(task: Task, reason: str = "") -> None:
    """Hand a person an output that was waiting for automatic review."""
    task.judge_at, task.state_note, task.is_unreported = None, reason, True
    task.save(update_fields=["judge_at", "state_note", "is_unreported"])
    _add_need(task)
    announce(Topic.TASK, task.id)


def _release_time(step: Move) -> Expression | None:
    if step.target in JUDGED:
        return from_now(settings.UNDO_SECONDS)
    return _NOW if step in (Move.SUBMIT, Move.FAIL, Move.STOP, Move.WITHDRAW, Move.REDIRECT) else None


def _withdraw_permissions(task: Task) -> None:
    """Void the built-in agent's permissions, so that it asks afresh, also for what has not run yet."""
    standing = task.permissions.filter(token=None).exclude(answer=Permission.Answer.DENY)
    unanswered = list(standing.filter(answer=""))
    standing.update(request_id="")
    for permission in unanswered:
        permission.request_id = ""
        settle_permission(permission, Permission.Answer.DENY, "The end of its run")


def _find_reviewer(task: Task) -> None:
    if reviewer_of(task) != Reviewer.PERSON:
        _await_judge(task)
    elif reason := why_not_sampled(task):
        ask_for_review(task, reason)
    else:
        _add_need(task)


def _add_need(task: Task) -> None:
    if need := _NEEDS.get((task.state, task.waiting_for)):
        Need.objects.create(workspace_id=task.workspace_id, subject_id=task.id, kind=need[0], role=need[1])


def _await_judge(task: Task) -> None:
    settles_at = task.output.settles_at if task.output else None
    note = AWAITING_DRAW if reviewer_of(task) == Reviewer.SAMPLE else AWAITING_JUDGE
    Task.objects.filter(pk=task.pk).update(judge_at=settles_at or Now(), judge_attempts=0, state_note=note)
    task.refresh_from_db(fields=["judge_at", "judge_attempts", "state_note"])
    wake("judge_outputs")


def end_run(run: Run, *, interruption: str = "") -> None:
    """End a run. `interruption` says why, unless the worker ended it itself."""
    queries.run_row(run.id).update(ended_at=timezone.now(), draft="", was_interrupted=bool(interruption))
    if run.token_id:
        close_run(run, interruption)
        _trace_outside_run(run, interruption)


def _trace_outside_run(run: Run, interruption: str) -> None:
    """Make the span of an outside agent's run as it ends, since no process is inside such a run."""
    if is_observed():
        span = run_span(run)
        span.error = "interrupted" if interruption else ""
        span.end_on_commit()


def append_event(
    task: Task, kind: Event.Kind, text: str = "", *, by: Actor, output: Output | None = None, **data: Any
) -> Event:
    """Add a line to the task's transcript. The caller holds the workspace's lock."""
    queries.task_row(task.id).update(last_seq=task.last_seq + 1)
    return insert_event(task, kind, text, by=by, output=output, **data)


def insert_event(
    task: Task, kind: Event.Kind, text: str = "", *, by: Actor, output: Output | None = None, **data: Any
) -> Event:
    """Add a line as `append_event` does, for a caller that saves the task's `last_seq` itself."""
    task.last_seq += 1
    return Event.objects.create(
        task=task, seq=task.last_seq, kind=kind, text=text, output=output, data=data, **by.signature
    )


def add_output(task: Task, output: Output, *, by: Actor) -> Output:
    """Make `output` the task's next version."""
    _store_output(task, output, by)
    set_current_output(task, output)
    if task.awaits_judge:
        _await_judge(task)
    elif task.state == State.IN_REVIEW and task.state_note and task.judge_attempts:
        # What the judge said was of the version before.
        task.state_note = ""
        task.save(update_fields=["state_note"])
    return output


def _store_output(task: Task, output: Output, by: Actor) -> None:
    output.task, output.previous_id = task, task.output_id
    output.version = 1 + (task.outputs.aggregate(last=Max("version"))["last"] if task.output_id else 0)
    output.by_kind, output.by_id, output.by_name = by.kind, by.id, by.name
    output.save()


def set_current_output(task: Task, output: Output) -> None:
    task.output = output
    task.save(update_fields=["output"])


def check_transcript_has_room(task: Task) -> None:
    """Refuse more talk in a full transcript. An agent in a loop is stopped, but can still hand in."""
    if task.last_seq >= limits.EVENTS_A_TASK:
        raise Refused(f"This task's transcript is full, at {limits.EVENTS_A_TASK:,} lines. Finish the task.")


def check_worker_is_there(task: Task) -> None:
    if task.workspace.archived_at:
        raise Refused(f"{task.workspace} is archived, so nobody would do this. Restore it, or move the task.")


class Reviewer(Enum):
    """Who reviews a task's output, by its workspace's policy and its own."""

    PERSON = auto()
    JUDGE_THEN_PERSON = auto()
    JUDGE = auto()
    NOBODY = auto()
    # A person if the task is unfamiliar or drawn, and otherwise nobody.
    SAMPLE = auto()
    JUDGE_THEN_SAMPLE = auto()

    @property
    def needs_judge(self) -> bool:
        return self in (Reviewer.JUDGE, Reviewer.JUDGE_THEN_PERSON, Reviewer.JUDGE_THEN_SAMPLE)

    @property
    def is_sampled(self) -> bool:
        return self in (Reviewer.SAMPLE, Reviewer.JUDGE_THEN_SAMPLE)


_Policy, _Review = Workspace.ReviewPolicy, Task.Review
_REVIEWERS: dict[tuple[str, str], Reviewer] = {
    (_Policy.PERSON, _Review.USUAL): Reviewer.PERSON,
    (_Policy.PERSON, _Review.PERSON): Reviewer.PERSON,
    (_Policy.PERSON, _Review.UNATTENDED): Reviewer.NOBODY,
    (_Policy.SUPERVISOR_FIRST, _Review.USUAL): Reviewer.JUDGE_THEN_PERSON,
    (_Policy.SUPERVISOR_FIRST, _Review.PERSON): Reviewer.JUDGE_THEN_PERSON,
    (_Policy.SUPERVISOR_FIRST, _Review.UNATTENDED): Reviewer.JUDGE,
    (_Policy.SUPERVISOR, _Review.USUAL): Reviewer.JUDGE,
    (_Policy.SUPERVISOR, _Review.PERSON): Reviewer.JUDGE_THEN_PERSON,
    (_Policy.SUPERVISOR, _Review.UNATTENDED): Reviewer.JUDGE,
}
_SAMPLED = {Reviewer.PERSON: Reviewer.SAMPLE, Reviewer.JUDGE_THEN_PERSON: Reviewer.JUDGE_THEN_SAMPLE}
# Says what "if needed" comes to in a workspace, which only higher layers know. `agentrq/apps.py` sets it.
needed_review: Callable[[Workspace], Task.Review] = lambda workspace: _Review.PERSON  # noqa: E731


def reviewer_under(policy: str, review: str) -> Reviewer:
    return _REVIEWERS[policy, review]


def reviewer_of(task: Task) -> Reviewer:
    review = needed_review(task.workspace) if task.review == _Review.IF_NEEDED else task.review
    reviewer = reviewer_under(task.workspace.review_policy, review)
    if task.workspace.review_sample and review != _Review.PERSON and not why_not_sampled(task):
        reviewer = _SAMPLED.get(reviewer, reviewer)
    if (
        reviewer == Reviewer.PERSON
        or task.workspace.archived_at
        or Event.objects.filter(task=task.id, kind=Event.Kind.REVISION, by_kind=ActorKind.PERSON).exists()
    ):
        return Reviewer.PERSON
    return reviewer


def why_not_sampled(task: Task) -> str:
    """Say why sampled review has no say in this task; empty if it has, or is off."""
    if not task.workspace.review_sample:
        return ""
    if task.review == _Review.PERSON:
        return "A person must look: this step stops for a person's approval."
    if task.events.filter(kind=Event.Kind.REVISION).exists():
        return "A person must look: this is a revision that a reviewer asked for."
    if task.output and task.output.run and task.output.run.is_fallback:
        return "A person must look: the fallback model wrote this."
    return ""


def task_span(name: str, task: Task, attributes: Attributes | None = None) -> Span:
    return Span(name, attributes, trace=task.trace, workspace_id=task.workspace_id, task_id=task.id)


def run_span(run: Run) -> Span:
    name = run.workspace.name
    return Span(
        f"invoke_agent {name}",
        agent_attributes(run.workspace_id, name, run.task_id),
        trace=run.task.trace,
        since=run.started_at,
        workspace_id=run.workspace_id,
        task_id=run.task_id,
        run_id=run.id,
    )
