"""Resumes the tasks that are waiting for a budget, once it has room."""

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.lookups import IsNull

from foundation.llm.models import BudgetWait, ChatModel, ModelCall
from foundation.llm.reservations import review_waits
from foundation.prepared import prepared
from tasks.lifecycle import changing, move
from tasks.models import Task
from tasks.states import Move, State
from workspaces.models import Workspace


def resume_what_has_room() -> bool:
    """False, after one query, if nothing was waiting."""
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
    """A workspace that now has another model or runner may have room, and an archived one needs none."""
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
