from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from agentrq.dashboard.forms.replays import USUAL, ReplayForm
from agentrq.dashboard.http import (
    Request,
    get_workspace,
    is_unchanged,
    no_news,
    page_of,
    parameter,
    posted,
    show,
)
from agentrq.dashboard.replay_figures import table_of
from foundation.accounts.actors import Role
from foundation.pages.forms import refusals_in
from foundation.text import storable
from reviews.differences import differences
from reviews.models.replays import Replay, Trial
from reviews.replay.adopting import adopt_variant, why_not_adopt
from reviews.replay.estimates import estimate_of
from reviews.replay.lifecycle import cancel_replay, start_replay
from reviews.replay.plans import NO_TASKS, plan_replay
from reviews.replay.progress import progress_of
from reviews.replay.reports import report_of
from reviews.replay.sampling import approvals

REPLAYS_A_PAGE = 20
TASKS_A_PAGE = 50


def overview(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    if is_unchanged(request, str(workspace.pulse)):
        return no_news()
    context = {
        "workspace": workspace,
        "cursor": str(workspace.pulse),
        "page": page_of(request, workspace.replays.prefetch_related("variants"), REPLAYS_A_PAGE),
        # Unordered, as by `exists`, the search for one may read every task.
        "why_not": "" if approvals(workspace).first() else NO_TASKS,
    }
    return show(request, "replays/list.html", context)


def new(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    request.actor.require(Role.ADMIN, workspace.id)
    is_from_mission_tab = "based_on" in request.POST
    data = USUAL | {"mission": request.POST.get("mission", "")} if is_from_mission_tab else posted(request)
    form = ReplayForm(workspace, data, parameter(request, "lesson"))
    context: dict[str, Any] = {"workspace": workspace, "form": form}
    if form.is_valid():
        with refusals_in(form):
            if request.POST.get("start") == form.mark():
                return redirect(start_replay(workspace, form.wish(), by=request.actor))
            context["estimate"] = estimate_of(plan_replay(workspace, form.wish(), by=request.actor))
            context["has_changed"] = "start" in request.POST
    return show(request, "replays/new.html", context)


def detail(request: Request, replay_id: str) -> HttpResponse:
    replay = _get_replay(request, replay_id)
    cursor = str(replay.workspace.pulse) if replay.is_running else "ended"
    if is_unchanged(request, cursor):
        return no_news()
    variants = list(replay.variants.select_related("model", "lesson"))
    context: dict[str, Any] = {
        "workspace": replay.workspace,
        "cursor": cursor,
        "replay": replay,
        "variants": variants,
        "progress": progress_of(replay),
        "is_local": any(each and each.is_local for each in (replay.judge, *(v.model for v in variants))),
        "page": Paginator(_by_task(replay), TASKS_A_PAGE).get_page(parameter(request, "page")),
        "draft": next(
            (differences(replay.mission.text, v.draft_mission) for v in variants if v.draft_mission), None
        ),
    }
    if not replay.is_running:
        report = report_of(replay)
        offers = [(column, why_not_adopt(column.variant)) for column in report.columns[1:]]
        context |= {"report": report, "table": table_of(report), "offers": offers}
    return show(request, "replays/replay.html", context)


def outputs(request: Request, replay_id: str, task_id: str) -> HttpResponse:
    replay = _get_replay(request, replay_id)
    related = replay.trials.select_related("task", "approved", "variant__replay")
    trials = list(related.filter(task=task_id).order_by("variant__position"))
    if not trials:
        raise Http404
    task, approved = trials[0].task, trials[0].approved
    context = {
        "workspace": replay.workspace,
        "replay": replay,
        "task": task,
        "approved": approved,
        "trials": [(trial, differences(approved.text, trial.output)) for trial in trials],
    }
    return show(request, "replays/task.html", context)


@require_POST
def cancel(request: Request, replay_id: str) -> HttpResponse:
    replay = _get_replay(request, replay_id)
    cancel_replay(replay, by=request.actor)
    return redirect(replay)


@require_POST
def adopt(request: Request, replay_id: str) -> HttpResponse:
    replay = _get_replay(request, replay_id)
    request.actor.require(Role.ADMIN, replay.workspace_id)
    variant_id = storable(request.POST.get("variant", ""))
    variant = get_object_or_404(replay.variants, pk=variant_id) if variant_id else None
    messages.success(request, adopt_variant(replay, variant, by=request.actor))
    return redirect(replay)


def _get_replay(request: Request, replay_id: str) -> Replay:
    return get_object_or_404(
        Replay.objects.visible_to(request.actor).select_related("workspace"), pk=replay_id
    )


def _by_task(replay: Replay) -> list[list[Trial]]:
    trials = replay.trials.select_related("task").only(
        "replay", "state", "due_at", "closeness", "task__title"
    )
    rows: dict[str, list[Trial]] = {}
    for trial in trials.order_by("variant__position", "id"):
        rows.setdefault(trial.task_id, []).append(trial)
    return list(rows.values())
