"""Follows the tasks that have moved. The worker tier, which knows no supervisor, only flags them."""

import logging

from django.db import InterfaceError, OperationalError

from supervision.plans.engine import advance, retire_examples
from supervision.plans.lessons import learn_from_piece
from supervision.plans.models import Piece
from supervision.proposals.changes.memory import unlearn_in_splits
from supervision.requests import queries
from supervision.requests.lifecycle import CRASHED, changing, lock_workspaces, set_state
from supervision.requests.models import Request
from supervision.routing.queries import may_teach
from supervision.routing.services import learn_from_task
from tasks.models import Task
from tasks.states import AWAITING_VERDICT, UNFINISHED, State
from workspaces.models import Workspace

logger = logging.getLogger(__name__)


def read_reports() -> bool:
    """Follow a batch of flagged tasks. It can be repeated, and a task that moved again stays flagged."""
    if not (tasks := list(queries.unreported_tasks())):
        return False
    telling = {task.id for task in tasks if may_teach(task)}
    if telling:
        unlearn_in_splits(list(telling))
    advanced: set[str] = set()
    for task in tasks:
        piece = queries.piece_of_task(task.id).first()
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
        queries.unmoved_task(task.id, task.state_changed_at).update(is_unreported=False)
    return True


def report_stranded() -> None:
    """Advance the requests with tasks in an archived workspace, since archiving moves no task."""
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
    request = queries.request_briefly(piece.step.request_id).get()
    with changing(request):
        learn_from_piece(piece)
        if request.id not in advanced:
            advance(request)
        if piece.replaced_at and piece.task.state == State.APPROVED:
            lock_workspaces(request)
            retire_examples(piece.task)  # It was approved again, or kept by an earlier version.
    advanced.add(request.id)


def _hand_to_person(request_id: str) -> None:
    """Mark a request as stuck after a crash. Whatever the person then does advances it."""
    request = queries.request_briefly(request_id).get()
    with changing(request):
        if request.state == Request.State.RUNNING:
            set_state(request, Request.State.RUNNING, CRASHED)
