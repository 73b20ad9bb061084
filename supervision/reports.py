"""How the supervisor hears of the worker tier, which knows nothing of it: a task that moves is flagged."""

import logging
from datetime import datetime

from django.db import InterfaceError, OperationalError
from django.db.models import QuerySet

from foundation.database.prepared import prepared
from supervision.plans.briefs import learn_from_piece
from supervision.plans.engine import advance, retire_examples
from supervision.plans.models import Piece
from supervision.proposals.changes.memory import unlearn_in_splits
from supervision.requests.lifecycle import CRASHED, changing, lock_workspaces, set_state
from supervision.requests.models import Request
from supervision.routing.feedback import learn_from_task, may_teach
from tasks.models import Task
from tasks.states import AWAITING_VERDICT, UNFINISHED, State
from workspaces.models import Workspace

logger = logging.getLogger(__name__)

BATCH = 100


def read_reports() -> bool:
    """All of this can be done twice. A flag is cleared last, and only if the task has not moved again."""
    if not (tasks := list(_unreported())):
        return False
    telling = {task.id for task in tasks if may_teach(task)}
    if telling:
        unlearn_in_splits(list(telling))
    advanced: set[str] = set()
    for task in tasks:
        piece = _piece_for(task.id).first()
        try:
            if piece:
                piece.task = task
                _read_piece(piece, advanced)
            if task.id in telling:
                learn_from_task(task)
        except (InterfaceError, OperationalError):
            raise
        except Exception:  # Left flagged, it would stand in the way of every other report.
            logger.exception("The supervisor could not follow task %s", task.id)
            if piece and piece.step.request_id not in advanced:
                _hand_to_person(piece.step.request_id)
        _unmoved(task.id, task.state_changed_at).update(is_unreported=False)
    return True


def is_any_unread() -> bool:
    return _unreported().exists()


def holds_up_a_request(task_id: str) -> bool:
    return _unreported_piece(task_id).exists()


def report_stranded() -> None:
    """Archiving a workspace moves none of its tasks, yet their requests now need a person."""
    archived = Workspace.objects.exclude(archived_at=None)
    tasks = Task.objects.filter(workspace__in=archived, state__in=(*UNFINISHED, *AWAITING_VERDICT))
    if not tasks.exists():
        return
    stranded = Piece.objects.filter(
        task__in=tasks,
        replaced_at=None,
        is_skipped=False,
        step__request__state=Request.State.RUNNING,
        step__request__state_note="",
    )
    for request in Request.objects.filter(pk__in=stranded.values("step__request")).briefly():
        with changing(request):
            advance(request)


def _read_piece(piece: Piece, advanced: set[str]) -> None:
    request = _briefly(piece.step.request_id).get()
    with changing(request):
        learn_from_piece(piece)
        if request.id not in advanced:
            advance(request)
        if piece.replaced_at and piece.task.state == State.APPROVED:
            lock_workspaces(request)
            retire_examples(piece.task)  # It was approved again, or kept by an earlier version.
    advanced.add(request.id)


def _hand_to_person(request_id: str) -> None:
    """Nothing else would move it on. Whatever the person then does advances it."""
    request = _briefly(request_id).get()
    with changing(request):
        if request.state == Request.State.RUNNING:
            set_state(request, Request.State.RUNNING, CRASHED)


@prepared
def _unreported() -> QuerySet[Task]:
    tasks = Task.objects.filter(is_unreported=True).order_by("state_changed_at")
    return tasks.briefly().select_related("workspace")[:BATCH]


@prepared
def _unreported_piece(task_id: str) -> QuerySet[Piece]:
    return Piece.objects.filter(task=task_id, task__is_unreported=True)


@prepared
def _piece_for(task_id: str) -> QuerySet[Piece]:
    return Piece.objects.filter(task=task_id).select_related("step")


@prepared
def _briefly(request_id: str) -> QuerySet[Request]:
    return Request.objects.briefly().filter(pk=request_id)


@prepared
def _unmoved(task_id: str, since: datetime) -> QuerySet[Task]:
    return Task.objects.filter(pk=task_id, state_changed_at=since)
