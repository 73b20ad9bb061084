"""The pages of replays."""

from dataclasses import dataclass
from decimal import Decimal
from math import isclose
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from foundation.accounts.actors import Role
from foundation.differences import differences
from foundation.pages.filters import dollars
from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, is_unchanged, no_news, page_of, parameter, posted, show
from foundation.text import storable
from reviews.replay.forms import USUAL, ReplayForm
from reviews.replay.models import Replay, Trial
from reviews.replay.plans import NO_TASKS, approvals, estimate_of, plan_replay
from reviews.replay.reports import Cell, Measure, progress_of, report_of
from reviews.replay.services import adopt_variant, cancel_replay, start_replay, why_not_adopt
from reviews.replay.statistics import Interval
from workspaces.shortcuts import get_workspace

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
    return show(request, "reviews/replay/list.html", context)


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
                return redirect(start_replay(workspace, form.options(), by=request.actor))
            context["estimate"] = estimate_of(plan_replay(workspace, form.options(), by=request.actor))
            context["has_changed"] = "start" in request.POST
    return show(request, "reviews/replay/new.html", context)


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
        table = [(measure, [_formatted(cell) for cell in cells]) for measure, cells in report.rows]
        offers = [(column, why_not_adopt(column.variant)) for column in report.columns[1:]]
        context |= {"report": report, "table": table, "offers": offers}
    return show(request, "reviews/replay/replay.html", context)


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
    return show(request, "reviews/replay/task.html", context)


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


@dataclass(frozen=True)
class FormattedCell:
    cell: Cell
    value: str = ""
    interval: str = ""
    change: str = ""
    change_interval: str = ""


def _formatted(cell: Cell) -> FormattedCell:
    value = _figures(cell.measure, cell.value, is_change=False) if cell.value else ("", "")
    change = _figures(cell.measure, cell.difference.interval, is_change=True) if cell.difference else ("", "")
    return FormattedCell(cell, *value, *change)


def _figures(measure: Measure, interval: Interval, *, is_change: bool) -> tuple[str, str]:
    def write(number: float) -> str:
        size = _size(measure, abs(number), is_change)
        has_sign = is_change and size != _size(measure, 0, is_change)
        return ("+" if number > 0 else "\N{MINUS SIGN}") * has_sign + size

    unit = " points" if is_change and measure.is_share else ""
    if not interval.is_bounded:
        bounds = "too few for an interval"
    elif isclose(interval.low, interval.high):
        bounds = "no spread"
    else:
        bounds = f"{write(interval.low)} to {write(interval.high)}"
    return write(interval.mean) + unit, bounds


def _size(measure: Measure, number: float, is_change: bool) -> str:
    if measure.is_share:
        return f"{100 * number:.1f}" if is_change else f"{number:.0%}"
    if measure.name == "cost":
        return f"${number:.6f}" if 0 < number < 0.001 else dollars(Decimal(number))
    return f"{number:,.2f} s" if measure.name == "seconds" else f"{number:,.0f}"
