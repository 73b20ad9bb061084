"""What a person or the supervisor can do to tasks, short of judging them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Sum
from django.db.models.functions import Length

from foundation import limits
from foundation.accounts.actors import SYSTEM, Actor, ActorKind, Role
from foundation.accounts.models import audit
from foundation.errors import Refused, checked_text
from foundation.ids import new_id
from foundation.llm.models import Budget
from foundation.observability.spans import Span
from foundation.signals import Topic, announce
from foundation.text import one_line
from tasks.external.pushes import push_message
from tasks.files.models import Attachment, StoredFile
from tasks.files.services import File, attach
from tasks.lifecycle import append_event, changing, check_transcript_has_room, check_worker_is_there, move
from tasks.models import Event, Origin, Priority, Task, TaskQuerySet
from tasks.states import JUDGED, UNFINISHED, Move, State
from workspaces.models import Workspace, lock_if_open, lock_workspace

DERIVED_TITLE = 100
OPEN_TASKS_BY_WORKERS = 1000
Kind = Event.Kind
_PRUNED = "The prompts, reasoning, log and tool calls above were pruned."
# So that no workspace is locked for long.
TASKS_AT_ONCE = 200
_WORKINGS = (Kind.PROMPT, Kind.REASONING, Kind.PROGRESS, Kind.TOOL_START, Kind.TOOL_RESULT, Kind.LONG_RESULT)


@dataclass(frozen=True)
class NewTask:
    brief: str
    # Without one, the start of the brief serves.
    title: str = ""
    criteria: str = ""
    priority: Priority = Priority.NORMAL
    files: Sequence[File | StoredFile] = ()
    is_for_person: bool = False
    parent: Task | None = None
    needs_thread: bool = False
    review: Task.Review = Task.Review.USUAL
    budget: Budget | None = None
    origin: Origin = field(default_factory=Origin)


@transaction.atomic
def create_task(workspace: Workspace, new: NewTask, *, by: Actor) -> Task:
    """Put a task in a workspace's inbox. A worker may add tasks to its own workspace."""
    by.require(Role.VIEWER if by.kind == ActorKind.WORKER else Role.REVIEWER, workspace.id)
    brief = checked_text(new.brief, "brief", limits.BRIEF)
    title = checked_text(new.title, "title", limits.TITLE, required=False)
    criteria = checked_text(new.criteria, "criteria", limits.CRITERIA, required=False)
    if not lock_if_open(workspace.id):
        lock_workspace(workspace.id)
        workspace.refresh_from_db()
        if workspace.why_closed:
            raise Refused(workspace.why_closed)
    if by.kind == ActorKind.WORKER and _open_by_workers(workspace) >= OPEN_TASKS_BY_WORKERS:
        raise Refused(
            f"Workers have {OPEN_TASKS_BY_WORKERS:,} unfinished tasks of their own. Finish some first."
        )
    task_id, follows = new_id(), new.parent.trace if new.parent else ""
    task = Task.objects.create(
        workspace=workspace,
        id=task_id,
        trace=Span("create_task", trace=follows, workspace_id=workspace.id, task_id=task_id).end_on_commit(),
        title=" ".join(title.split()) or one_line(brief.partition("\n")[0], DERIVED_TITLE),
        brief=brief,
        criteria=criteria,
        priority=new.priority,
        parent=new.parent,
        needs_thread=new.needs_thread,
        review=new.review,
        budget=new.budget,
        last_seq=1,
        **new.origin.checked_fields(),
        **by.signature,
    )
    attach(Event.objects.create(task=task, seq=1, kind=Event.Kind.CREATED, **by.signature), new.files)
    if new.is_for_person:
        move(task, Move.HOLD, waiting_for=Task.WaitingFor.PERSON)
    audit(by, "create_task", task.id)
    announce(Topic.NEW_TASK, task.id)
    return task


def send_message(
    task: Task,
    text: str,
    *,
    by: Actor,
    files: Sequence[File] = (),
    action: str = "",
    even_if_done: bool = False,
) -> None:
    """Send a message, which the worker reads before it hands anything in. It answers an open question."""
    with _acting_on(task, by, "send_message"):
        text = checked_text(text, "message", limits.MESSAGE, required=not (files or action))
        if task.awaits_verdict and not even_if_done:
            raise Refused("The worker has finished this task. To have it changed, send it back with Revise.")
        if not (task.is_unfinished or task.can_retry or even_if_done):
            raise Refused(f"This task is {task.state}, so its worker reads no more messages.")
        check_transcript_has_room(task)
        event = append_event(task, Event.Kind.MESSAGE, text, by=by, action=action)
        attach(event, files)
        push_message(event)
        if task.awaits_answer or task.awaits_go_ahead:
            task.forget_attempts()
            move(task, Move.RESUME)


def stop_task(task: Task, *, by: Actor) -> None:
    with _acting_on(task, by, "stop_task"):
        move(task, Move.STOP, note=f"Stopped by {by.name}.")
        append_event(task, Event.Kind.NOTE, "Stopped the task.", by=by)


def withdraw_task(task: Task, reason: str, *, by: Actor) -> None:
    """Cancel a task for good, even if its result is written already."""
    with _acting_on(task, by, "withdraw_task"):
        if task.state in Move.WITHDRAW.sources and not task.is_withdrawn:
            move(task, Move.WITHDRAW, note=reason)
            task.is_withdrawn = True
            task.save(update_fields=["is_withdrawn"])
            append_event(task, Event.Kind.NOTE, reason, by=by)


def retry_task(task: Task, *, by: Actor) -> None:
    with _acting_on(task, by, "retry_task"):
        if task.awaits_answer:
            raise Refused("The worker is waiting for an answer. Send it a message.")
        if task.awaits_permission:
            raise Refused("The worker is waiting for permission to use a tool. Allow it, or deny it.")
        check_worker_is_there(task)
        note = "Let the task go on." if task.awaits_go_ahead else "Asked for another try."
        task.forget_attempts()
        move(task, Move.RETRY)
        append_event(task, Event.Kind.NOTE, note, by=by)


def retry_failed_tasks(tasks: TaskQuerySet, *, until: datetime, by: Actor) -> int:
    """Retry the tasks that had failed by the time at which the person looked. Returns how many."""
    failed = tasks.visible_to(by).retriable().filter(state_changed_at__lte=until)
    count = 0
    for task in failed.briefly().order_by("created_at"):
        with changing(task):
            if failed.filter(pk=task.pk).exists():
                retry_task(task, by=by)
                count += 1
    return count


def hand_to_worker(task: Task, *, by: Actor) -> None:
    """Put the task in the queue, from wherever short of review it is."""
    with _acting_on(task, by, "hand_to_worker"):
        if task.state != State.QUEUED:
            check_worker_is_there(task)
            was_for_person = task.is_for_person
            task.forget_attempts()
            move(task, Move.REQUEUE if task.state == State.RUNNING else Move.RETRY)
            append_event(
                task, Event.Kind.NOTE, "Handed the task to the worker.", by=by, reassigned=was_for_person
            )


def hand_to_person(task: Task, *, by: Actor) -> None:
    with _acting_on(task, by, "hand_to_person"):
        if not task.awaits_person:
            move(task, Move.HOLD, waiting_for=Task.WaitingFor.PERSON)
            append_event(task, Event.Kind.NOTE, "Assigned the task to a person.", by=by)


def finish_by_hand(task: Task, *, by: Actor) -> None:
    """Mark a person's task as done. It has no output, so there is no verdict and nothing is learned."""
    with _acting_on(task, by, "finish_by_hand"):
        if not task.awaits_person:
            raise Refused("Only a task that is assigned to a person can be marked as done.")
        move(task, Move.FINISH_BY_HAND, note=f"Done by {by.name}.")
        append_event(task, Event.Kind.NOTE, "Marked the task as done.", by=by)


def set_priority(task: Task, priority: Priority, *, by: Actor) -> None:
    with _acting_on(task, by, "set_priority"):
        task.priority = priority
        task.save(update_fields=["priority"])


def set_sort_order(task: Task, sort_order: float, *, by: Actor) -> None:
    if not math.isfinite(sort_order):
        raise Refused("The order must be a finite number.")
    with _acting_on(task, by, "set_sort_order"):
        task.sort_order = sort_order
        task.save(update_fields=["sort_order"])


def allow_all_tools(task: Task, is_allowed: bool, *, by: Actor) -> None:
    """Set whether further permission requests for this one task are allowed unasked."""
    by.require(Role.ADMIN if is_allowed else Role.REVIEWER, task.workspace_id)
    with _acting_on(task, by, "allow_all_tools" if is_allowed else "ask_for_tools"):
        if task.allows_all_tools != is_allowed:
            task.allows_all_tools = is_allowed
            task.save(update_fields=["allows_all_tools"])
            note = (
                "Allowed every tool for this task." if is_allowed else "The agent must ask for tools again."
            )
            append_event(task, Event.Kind.NOTE, note, by=by)


@contextmanager
def _acting_on(task: Task, by: Actor, action: str) -> Iterator[None]:
    by.require(Role.REVIEWER, task.workspace_id)
    with changing(task):
        if task.erased_at and action != "withdraw_task":
            raise Refused("This task has been erased.")
        yield
        audit(by, action, task.id)


def _open_by_workers(workspace: Workspace) -> int:
    return workspace.tasks.filter(state__in=UNFINISHED, by_kind=ActorKind.WORKER).count()


@dataclass
class Pruned:
    tasks: int = 0
    lines: int = 0
    characters: int = 0


def prune_transcripts(before: datetime, *, by: Actor, is_dry_run: bool = False) -> Pruned:
    """Remove the prompts, reasoning, log and tool calls of the tasks that ended before then.

    Nothing that memory, scorecards or replays read is touched.
    """
    by.require_account_admin()
    pruned = Pruned()
    for workspace_id in Workspace.objects.values_list("pk", flat=True):
        ended = Task.objects.filter(
            workspace=workspace_id,
            state__in=(*JUDGED, State.CANCELLED, State.REDIRECTED),
            state_changed_at__lt=before,
        )
        for ids in _batches(ended.filter(Exists(_workings().filter(task=OuterRef("pk"))))):
            if is_dry_run:
                _count(ids, pruned)
                continue
            with transaction.atomic():
                lock_workspace(workspace_id)
                # One may have been reopened meanwhile.
                still_ended = list(ended.filter(pk__in=ids).values_list("pk", flat=True))
                _count(still_ended, pruned)
                _prune(still_ended)
    if pruned.tasks and not is_dry_run:
        audit(by, "prune_transcripts", "", before=f"{before:%Y-%m-%d %H:%M} UTC", tasks=pruned.tasks)
    return pruned


def _workings() -> QuerySet[Event]:
    has_files = Exists(Attachment.objects.filter(event=OuterRef("pk")))
    return Event.objects.filter(Q(kind__in=_WORKINGS) | Q(kind=Kind.REPLY, data__has_key="calls"), ~has_files)


def _batches(tasks: QuerySet[Task]) -> Iterator[list[str]]:
    ids = list(tasks.values_list("pk", flat=True))
    return (ids[start : start + TASKS_AT_ONCE] for start in range(0, len(ids), TASKS_AT_ONCE))


def _count(task_ids: list[str], pruned: Pruned) -> None:
    found = _workings().filter(task__in=task_ids)
    totals = found.aggregate(lines=Count("pk"), characters=Sum(Length("text"), default=0))
    pruned.tasks += len(task_ids)
    pruned.lines += totals["lines"]
    pruned.characters += totals["characters"]


def _prune(task_ids: list[str]) -> None:
    _workings().filter(task__in=task_ids).only("pk").delete()
    tasks = Task.objects.filter(pk__in=task_ids)
    tasks.update(last_seq=F("last_seq") + 1)
    Event.objects.bulk_create(
        Event(task_id=task_id, seq=seq, kind=Kind.NOTE, text=_PRUNED, **SYSTEM.signature)
        for task_id, seq in tasks.values_list("pk", "last_seq")
    )
