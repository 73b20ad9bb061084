"""How the supervisor did in a period, and the requests behind each figure."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.views.decorators.http import require_safe

from foundation.errors import NotAllowed
from foundation.pages.http import Request, number_in, page_of, parameter
from foundation.text import storable
from supervision.insights.comparison import Compared
from supervision.insights.figures import Tally
from supervision.insights.supervisor import (
    LABELS,
    Flow,
    Flows,
    bands_by_model,
    brief_faults,
    briefs_in,
    decider_label,
    flows_of,
    guesses_in,
    requests_in,
)
from supervision.insights.views.shared import Cell, Scope, scoped, show_scoped
from supervision.requests.holds import holds_of_requests
from supervision.routing.feedback import BANDS
from supervision.routing.probabilities import CHAT
from workspaces.models import Workspace
from workspaces.shortcuts import get_workspace

ROWS_A_PAGE = 50
WORKERS_A_PAGE = 25
# Each figure's name, its definition, and the set that it is out of.
FIGURES = {
    "made": ("Requests", "Requests that were made in the period.", "made"),
    "needed_a_person": (
        "Needed a person",
        "Of the period's requests that have a decision, those whose first decision was to ask a person, "
        "or was a person's own.",
        "decided",
    ),
    "redirected": (
        "Redirected",
        "Of the period's requests that reached a worker, those of which some work was then moved to another. "
        "Moves by a change to the team, such as a merge, do not count.",
        "handed_over",
    ),
    "planned": (
        "In a plan",
        "The period's requests of which the planner gave this worker a step.",
        "planned",
    ),
}
GUESSES = (
    "A guess is the worker that the embeddings, the routing model or the planner favoured for a request or a "
    "step, even if too unsure to send it there. It counts once somebody has chosen a worker, approved "
    "the work or moved it."
)
BRIEFS = (
    "Of the briefs that the planner wrote for the period's requests, that nobody changed and that a worker "
    "has tried, those that fell short."
)
_NO_FLOW = Flow(Counter())


@require_safe
@scoped
def overview(request: Request, scope: Scope) -> HttpResponse:
    _require_whole_view(request)
    now, before = flows_of(scope.period), flows_of(scope.period.before)
    faults, faults_before = brief_faults(scope.period), brief_faults(scope.period.before)
    in_plans = sorted(now.planned, key=lambda each: (-now.planned[each], each))
    busiest = Paginator(list(dict.fromkeys([*now.by_workspace, *in_plans])), WORKERS_A_PAGE)
    page = busiest.get_page(parameter(request, "page"))
    return show_scoped(
        request,
        "supervisor",
        scope,
        figures=FIGURES,
        is_empty=not (now.total.made or before.total.made),
        totals=list(zip(FIGURES.values(), _cells(scope, now.total, before.total), strict=False)),
        deciders=[
            (decider_label(key), _cells(scope, flow, before.by_decider.get(key, _NO_FLOW), decider=key))
            for key, flow in now.by_decider.items()
        ],
        page=page,
        destinations=_destinations(scope, list(page), now, before),
        models=[
            (
                name.removeprefix(CHAT),
                [(band, scope.link("insights_guesses", model=name, band=band.lowest)) for band in bands],
            )
            for name, bands in bands_by_model(scope.period).items()
        ],
        briefs=[
            (
                label,
                Cell(Compared(faults[key], faults_before[key], -1), scope.link("insights_briefs", fault=key)),
            )
            for key, label in LABELS.items()
            if faults[key].out_of
        ],
        about_guesses=GUESSES,
        about_briefs=BRIEFS,
    )


@require_safe
@scoped
def requests(request: Request, scope: Scope) -> HttpResponse:
    _require_whole_view(request)
    if (name := parameter(request, "figure")) not in FIGURES:
        raise Http404
    title, definition, sample = FIGURES[name]
    decider, chosen = parameter(request, "decider"), parameter(request, "workspace")
    if parameter(request, "sample"):
        name, title = sample, f"{title}: the whole sample"
    found = requests_in(name, scope.period, decider=decider, workspace_id=chosen).briefly()
    among = get_workspace(request, chosen).name if chosen else decider_label(decider)
    return _list(request, scope, "request", found.order_by("-created_at", "id"), title, definition, among)


@require_safe
@scoped
def guesses(request: Request, scope: Scope) -> HttpResponse:
    _require_whole_view(request)
    if (lowest := number_in(parameter(request, "band"))) not in BANDS:
        raise Http404
    # A model's name can be longer than `parameter` allows.
    model = storable(request.GET.get("model", ""))
    found = guesses_in(scope.period, lowest).filter(made_with=model)
    title = f"Guesses at {lowest}\N{EN DASH}{BANDS[lowest]}%"
    order = ("-decision__created_at", "-id")
    if parameter(request, "sample"):
        found = found.order_by("was_right", *order)
    else:
        found, title = found.filter(was_right=True).order_by(*order), f"{title} that were right"
    found = found.select_related("decision__request", "decision__step")
    found = found.defer("decision__request__text", "decision__request__embedding")
    return _list(request, scope, "guess", found, title, GUESSES, model.removeprefix(CHAT))


@require_safe
@scoped
def briefs(request: Request, scope: Scope) -> HttpResponse:
    _require_whole_view(request)
    if (fault := parameter(request, "fault")) not in LABELS:
        raise Http404
    is_sample = bool(parameter(request, "sample"))
    found = briefs_in(scope.period, "" if is_sample else fault).select_related("request")
    found = found.only("title", "request__title", "request__created_at").order_by(
        "-request__created_at", "id"
    )
    return _list(
        request, scope, "brief", found, "Briefs that were tried" if is_sample else LABELS[fault], BRIEFS
    )


def _require_whole_view(request: Request) -> None:
    if request.actor.workspace_ids is not None:
        raise NotAllowed("The supervisor's figures need access to every workspace.")


def _list(
    request: Request, scope: Scope, noun: str, rows: Any, title: str, definition: str, among: str = ""
) -> HttpResponse:
    page = page_of(request, rows, ROWS_A_PAGE, is_sifted=True)
    holds = holds_of_requests(page) if noun == "request" else {}
    return show_scoped(
        request,
        "requests",
        scope,
        holds=holds,
        noun=noun,
        page=page,
        title=title,
        definition=definition,
        among=among,
    )


def _cells(scope: Scope, now: Flow, before: Flow, **among: str) -> list[Cell]:
    compared = {
        "made": Compared(Tally(now.made), Tally(before.made)),
        "needed_a_person": Compared(now.needed_a_person, before.needed_a_person, -1),
        "redirected": Compared(now.redirected, before.redirected, -1),
    }
    return [
        Cell(each, scope.link("insights_requests", figure=name, **among)) for name, each in compared.items()
    ]


def _destinations(
    scope: Scope, ids: Sequence[str], now: Flows, before: Flows
) -> list[tuple[Workspace, list[Cell]]]:
    planned, planned_before = now.planned, before.planned
    workspaces = Workspace.objects.only("name", "archived_at", "is_temporary").in_bulk(ids)
    rows = []
    for each in filter(workspaces.__contains__, ids):
        flows = now.by_workspace.get(each, _NO_FLOW), before.by_workspace.get(each, _NO_FLOW)
        in_plans = Compared(Tally(planned.get(each, 0)), Tally(planned_before.get(each, 0)))
        link = scope.link("insights_requests", figure="planned", workspace=each)
        rows.append((workspaces[each], [*_cells(scope, *flows, workspace=each), Cell(in_plans, link)]))
    return rows
