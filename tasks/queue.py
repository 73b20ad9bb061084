"""The database is the queue: which task may start next, and why one may not."""

import time
from datetime import timedelta

from django.db import transaction
from django.db.models import Case, Count, Exists, F, IntegerField, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Coalesce, Now
from django.db.models.lookups import IsNull

from foundation import limits
from foundation.accounts.actors import SYSTEM
from foundation.database.leases import lease_end
from foundation.database.prepared import prepared
from foundation.llm.budgets.reservations import review_waits
from foundation.llm.calls import why_unusable
from foundation.llm.models import BudgetWait, ChatModel, ChatModelQuerySet, ModelCall
from foundation.signals import wake
from tasks.lifecycle import append_event, changing, move
from tasks.models import Event, Run, Task, TaskQuerySet
from tasks.runs import LONGEST_PAUSE_SECONDS
from tasks.states import Move, State
from workspaces.models import Workspace, WorkspaceQuerySet, lock_workspace, note_start

COUNTED_FOR_REVIEW_LIMIT = (State.RUNNING, State.IN_REVIEW)
RELAY_SECONDS = 0.5


def unclaimed_tasks() -> TaskQuerySet:
    """Find the tasks that are queued, and not reserved for an outside agent."""
    return Task.objects.filter(~Exists(Run.objects.live().filter(task=OuterRef("pk"))), state=State.QUEUED)


def workspaces_with_room() -> WorkspaceQuerySet:
    """Find the workspaces that may open another run."""
    runs = _count(Run.objects.live().filter(workspace=OuterRef("pk")))
    in_review = _count(Task.objects.filter(workspace=OuterRef("pk"), state=State.IN_REVIEW))
    usual_slots = Case(When(runner=Workspace.Runner.EXTERNAL, then=limits.RUNS_AT_ONCE), default=1)
    return (
        Workspace.objects.active()
        .alias(slots=Coalesce("runs_at_once", usual_slots, output_field=IntegerField()))
        .filter(Q(review_limit=None) | Q(review_limit__gt=runs + in_review), slots__gt=runs, is_paused=False)
    )


def workspaces_with_work() -> WorkspaceQuerySet:
    return workspaces_with_room().filter(Exists(unclaimed_tasks().filter(workspace=OuterRef("pk"))))


def ready_workspaces() -> WorkspaceQuerySet:
    """Find where the built-in agent could start a task now, the longest wait for a turn first."""
    next_in_line = BudgetWait.objects.holding_up_a_queue().filter(workspace_id=OuterRef("pk"))
    return (
        workspaces_with_work()
        .filter(~Exists(next_in_line), runner=Workspace.Runner.BUILTIN)
        .filter(_has_usable_model())
        .order_by(F("last_started_at").asc(nulls_first=True))
    )


def waiting_needlessly() -> TaskQuerySet:
    """Find the tasks told to wait long by a model that has since passed a test, or has a fallback."""
    served = Workspace.objects.filter(_has_usable_model(), runner=Workspace.Runner.BUILTIN)
    return Task.objects.filter(
        resume_at__gt=Now() + timedelta(seconds=LONGEST_PAUSE_SECONDS), workspace__in=served
    )


def wake_if_ready() -> None:
    if _ready_ids().exists():
        wake("run_tasks")


class ThreadWaker:
    """Lets a thread that has found work wake the next, in whichever process.

    One that only goes from a task to another has freed no room, so this process seldom wakes for those.
    """

    _last_passed_at = 0.0

    def __init__(self) -> None:
        self._is_first = True

    def pass_on(self) -> None:
        if self._is_first or time.monotonic() - ThreadWaker._last_passed_at >= RELAY_SECONDS:
            self._is_first, ThreadWaker._last_passed_at = False, time.monotonic()
            wake_if_ready()


def claim_next_run() -> tuple[Run, ChatModel] | None:
    for workspace_id in _ready_ids():
        with transaction.atomic():
            lock_workspace(workspace_id)
            workspace = _if_ready(workspace_id).first()
            if workspace and (usual := workspace.model_in_use):
                task = _in_turn(workspace_id).get()
                task.workspace = workspace
                move(task, Move.START)
                model = workspace.fallback_if_needed(usual) or usual
                if is_fallback := model != usual:
                    note = f"{usual} is not available, so the fallback, {model}, does the work."
                    append_event(task, Event.Kind.NOTE, note, by=SYSTEM)
                run = open_run(
                    task, workspace, model_name=str(model), is_fallback=is_fallback, lease_until=lease_end()
                )
                return run, model
    return None


def open_run(task: Task, workspace: Workspace, **details: object) -> Run:
    """Open a run in a free slot. The caller holds the workspace's lock, and has seen that it has room."""
    # The built-in agent has one slot by default, and room means that it is free.
    has_one_slot = workspace.runs_at_once in (None, 1) and "token" not in details
    taken = set() if has_one_slot else set(_taken_slots(workspace.id))
    note_start(workspace.id)
    slot = min(set(range(len(taken) + 1)) - taken)
    return Run.objects.create(task=task, workspace=workspace, slot=slot, mission=workspace.mission, **details)


def why_held(workspace: Workspace, model: ChatModel | None, unreviewed: int, is_connected: bool) -> str:
    """Say why the workspace starts nothing even with a free slot, or "" if nothing holds it."""
    if workspace.archived_at:
        return "The workspace is archived."
    if workspace.is_paused:
        return "The workspace is paused until an admin resumes it."
    if workspace.review_limit and unreviewed >= workspace.review_limit:
        return f"Waiting for a reviewer: it works at most {workspace.review_limit} ahead of review."
    if workspace.is_external:
        return "" if is_connected else "Waiting for an outside agent to connect."
    if model is None:
        return "Waiting for an admin to choose a model."
    return "" if workspace.fallback_if_needed(model) else why_unusable(model)


def _has_usable_model() -> Q:
    usable, away = ChatModel.objects.usable(), ChatModel.objects.away()
    return _has_model_in(usable) | (Q(fallback_model__in=usable) & _has_model_in(away))


def _has_model_in(models: ChatModelQuerySet) -> Q:
    return Q(model__in=models) | Q(Exists(models.filter(is_default=True)), model=None)


def _count(rows: QuerySet[Task] | QuerySet[Run]) -> Coalesce:
    counts = rows.order_by().values("workspace").annotate(count=Count("*")).values("count")
    return Coalesce(Subquery(counts, output_field=IntegerField()), 0)


@prepared
def _ready_ids() -> QuerySet[Workspace, str]:
    return ready_workspaces().values_list("id", flat=True)


@prepared
def _if_ready(workspace_id: str) -> WorkspaceQuerySet:
    return ready_workspaces().filter(pk=workspace_id).select_related("model")


@prepared
def _in_turn(workspace_id: str) -> TaskQuerySet:
    return unclaimed_tasks().filter(workspace=workspace_id).in_turn()


@prepared
def _taken_slots(workspace_id: str) -> QuerySet[Run, int]:
    return Run.objects.live().filter(workspace=workspace_id).values_list("slot", flat=True)


def resume_what_has_room() -> bool:
    """Resume the tasks whose budget has room again. False, after one query, if none was waiting."""
    if not _waits().exists():
        return False
    review_waits()
    waits = BudgetWait.objects.filter(purpose=ModelCall.Purpose.WORK)
    # A task that is still running is about to wait.
    running = Task.objects.filter(pk=OuterRef("task_id"), state=State.RUNNING)
    unchanged = Task.objects.filter(
        pk=OuterRef("task_id"), waiting_for=Task.WaitingFor.BUDGET, state_note=OuterRef("reason")
    )
    changed = waits.filter(~Exists(running)).exclude(Exists(unchanged) & _still_apply())
    for task_id in list(changed.order_by("id").values_list("task_id", flat=True)):
        _follow(task_id, waits.filter(task_id=task_id))
    return True


def _still_apply() -> Q:
    """Match the waits that still hold: the workspace is active, with the same model and runner."""
    is_default = Q(model=None) & Exists(
        ChatModel.objects.filter(is_default=True, pk=OuterRef(OuterRef("model")))
    )
    usual = ChatModel.objects.away().filter(
        Q(pk=OuterRef("model")) | Q(Q(is_default=True), IsNull(OuterRef("model"), True))
    )
    is_fallback = Q(fallback_model=OuterRef("model")) & Exists(usual)
    same = Workspace.objects.active().filter(
        Q(model=OuterRef("model")) | is_default | is_fallback,
        pk=OuterRef("workspace_id"),
        runner=Workspace.Runner.BUILTIN,
    )
    return Q(Exists(same), budget__isnull=False)


def _follow(task_id: str, its_wait: QuerySet[BudgetWait]) -> None:
    task = Task.objects.briefly().filter(pk=task_id).first()
    if task is None:
        its_wait.delete()
        return
    with changing(task):
        is_waiting = task.waiting_for == Task.WaitingFor.BUDGET
        if is_waiting and (wait := its_wait.filter(_still_apply()).first()):
            Task.objects.filter(pk=task_id).update(state_note=wait.reason)
        elif task.state != State.RUNNING:
            its_wait.delete()
            if is_waiting:
                move(task, Move.RESUME)


@prepared
def _waits() -> QuerySet[BudgetWait]:
    return BudgetWait.objects.all()
