"""The prepared queries on the path of every request, and the way from a task up to its request."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from foundation.accounts.actors import Actor
from foundation.database.prepared import prepared
from supervision.models import Redirect
from supervision.plans.models import Piece, Step
from supervision.requests.models import Request, RequestFile
from supervision.routing.models import Decision
from tasks.models import Task
from workspaces.models import Workspace
from workspaces.needs.models import Need

REPORTS_AT_ONCE = 100


def request_ids_of(task_ids: Collection[str], actor: Actor) -> dict[str, str]:
    pieces = Piece.objects.filter(task__in=task_ids)
    if actor.workspace_ids is not None:
        pieces = pieces.filter(step__request__in=Request.objects.visible_to(actor))
    return dict(pieces.values_list("task_id", "step__request_id"))


@prepared
def request_briefly(request_id: str) -> QuerySet[Request]:
    return Request.objects.briefly().filter(pk=request_id)


@prepared
def involved_ids(request_id: str) -> QuerySet[Any, str]:
    return Request.involved.through.objects.filter(request=request_id).values_list("workspace_id", flat=True)


@prepared
def workspaces_to_lock(request_id: str) -> QuerySet[Workspace, tuple[str, bool]]:
    """Find those that it has involved, and those to which a piece was moved since it last advanced."""
    involved = Request.involved.through.objects.filter(request=request_id).values("workspace")
    tasks = Piece.objects.filter(step__request=request_id, replaced_at=None).values("task")
    moved_to = Redirect.objects.filter(source__in=tasks).values("target__workspace")
    return (
        Workspace.objects.filter(Q(pk__in=involved) | Q(pk__in=moved_to))
        .order_by()
        .values_list("id", "is_merged")
    )


@prepared
def needs_of(request_id: str) -> QuerySet[Need]:
    return Need.objects.filter(subject_id=request_id, kind=Need.Kind.REQUEST)


@prepared
def due_requests() -> QuerySet[Request]:
    return Request.objects.filter(think_at__lte=Now()).select_related("budget").order_by("think_at")


@prepared
def workspaces_in(*, scope: tuple[str, ...] | None) -> QuerySet[Workspace]:
    return Request(scope=scope).workspaces.select_related("model")


@prepared
def files_of(request_id: str) -> QuerySet[RequestFile]:
    return RequestFile.objects.filter(request=request_id)


@prepared
def tasks_of_step(step_id: str) -> QuerySet[Task]:
    return Task.objects.filter(pk__in=Piece.objects.filter(step=step_id).values("task"))


@prepared
def current_steps(request_id: str) -> QuerySet[Step]:
    return Step.objects.filter(request=request_id, dropped_at=None).select_related("workspace")


@prepared
def current_pieces(request_id: str) -> QuerySet[Piece]:
    current = Piece.objects.filter(step__request=request_id, replaced_at=None)
    return current.select_related("task__workspace").defer("task__brief", "task__criteria")


@prepared
def decisions_without_task(step_id: str, workspace_id: str) -> QuerySet[Decision]:
    return Decision.objects.filter(step=step_id, task=None, workspace=workspace_id)


@prepared
def replaced_pieces(request_id: str) -> QuerySet[Piece]:
    return Piece.objects.filter(step__request=request_id).exclude(replaced_at=None).select_related("step")


@prepared
def unreported_tasks() -> QuerySet[Task]:
    tasks = Task.objects.filter(is_unreported=True).order_by("state_changed_at")
    return tasks.briefly().select_related("workspace")[:REPORTS_AT_ONCE]


@prepared
def unreported_piece(task_id: str) -> QuerySet[Piece]:
    return Piece.objects.filter(task=task_id, task__is_unreported=True)


@prepared
def piece_of_task(task_id: str) -> QuerySet[Piece]:
    return Piece.objects.filter(task=task_id).select_related("step")


@prepared
def unmoved_task(task_id: str, since: datetime) -> QuerySet[Task]:
    return Task.objects.filter(pk=task_id, state_changed_at=since)
