"""The database is the queue: which task may start next, and why one may not."""

from django.db import transaction
from django.db.models import Count, Exists, F, IntegerField, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.utils import timezone

from foundation.leases import lease_end
from foundation.llm.models import ChatModel
from tasks.lifecycle import move
from tasks.models import Run, Task
from tasks.states import Move, State
from workspaces.models import Workspace, Workspaces, lock_workspace

COUNTED_FOR_REVIEW_LIMIT = (State.RUNNING, State.IN_REVIEW)


def ready_workspaces() -> Workspaces:
    """Those that could start a task now, the one that has waited longest for its turn first."""
    tasks = Task.objects.filter(workspace=OuterRef("pk"))
    usable = ChatModel.objects.usable()
    return (
        Workspace.objects.active()
        .filter(Exists(tasks.filter(state=State.QUEUED)), is_paused=False)
        .filter(Q(model__in=usable) | Q(Exists(usable.filter(is_default=True)), model=None))
        .filter(runs_at_once__gt=_count(Run.objects.live().filter(workspace=OuterRef("pk"))))
        .filter(
            Q(review_limit=None)
            | Q(review_limit__gt=_count(tasks.filter(state__in=COUNTED_FOR_REVIEW_LIMIT)))
        )
        .order_by(F("last_started_at").asc(nulls_first=True))
    )


def claim_next_run() -> tuple[Run, ChatModel] | None:
    for workspace_id in list(ready_workspaces().values_list("id", flat=True)):
        with transaction.atomic():
            lock_workspace(workspace_id)
            workspace = ready_workspaces().filter(pk=workspace_id).first()
            if workspace and (model := workspace.model_in_use):
                task = workspace.tasks.filter(state=State.QUEUED).order_by("-priority", "created_at")[0]
                return start_run(task, workspace, str(model)), model
    return None


def start_run(task: Task, workspace: Workspace, model_name: str) -> Run:
    """The caller holds the workspace's lock."""
    taken = set(workspace.runs.filter(ended_at=None).values_list("slot", flat=True))
    move(task, Move.START)
    Workspace.objects.filter(pk=workspace.pk).update(last_started_at=timezone.now())
    return task.runs.create(
        workspace=workspace,
        slot=min(set(range(len(taken) + 1)) - taken),
        mission=workspace.mission,
        model_name=model_name,
        lease_until=lease_end(),
    )


def why_held(workspace: Workspace, model: ChatModel | None, unreviewed: int) -> str:
    """Why the workspace starts nothing even with a free slot, or "" if nothing holds it."""
    if workspace.archived_at:
        return "The workspace is archived."
    if workspace.is_paused:
        return "The workspace is paused until an admin resumes it."
    if workspace.review_limit and unreviewed >= workspace.review_limit:
        return f"Waiting for a reviewer: it works at most {workspace.review_limit} ahead of review."
    return _why_model_is_unusable(model)


def _why_model_is_unusable(model: ChatModel | None) -> str:
    if model is None:
        return "Waiting for an admin to choose a model."
    if model.state == ChatModel.State.DOWNLOADING:
        return f"Waiting for {model} to download."
    if model.state == ChatModel.State.CHECKING:
        return f"Waiting for {model} to answer a test call."
    if model.state == ChatModel.State.FAULTY:
        return f"Waiting for an admin to fix {model}. {model.state_note}"
    if model.busy_until and model.busy_until > timezone.now():
        return f"Waiting out the rate limit of {model}."
    return ""


def _count(rows: QuerySet[Task] | QuerySet[Run]) -> Coalesce:
    counts = rows.order_by().values("workspace").annotate(count=Count("*")).values("count")
    return Coalesce(Subquery(counts, output_field=IntegerField()), 0)
