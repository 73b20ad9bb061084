"""The Insights pages: the workers side by side, spend, the supervisor, and the lists behind each figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.core.paginator import Paginator
from django.db.models import OuterRef, Subquery
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_safe

from foundation.errors import NotAllowed
from foundation.pages.http import Request, download, number_in, page_of, parameter
from foundation.text import storable
from reviews.comments.queries import or_first_comment
from reviews.models import Verdict
from supervision.insights import comparison as table
from supervision.insights import supervisor
from supervision.insights.comparison import Column, Row, compare_workers
from supervision.insights.figures import Compared, Tally, size_of
from supervision.insights.queries import longest_first, tasks_in
from supervision.insights.reasons import MOST_SHOWN, VERDICTS_READ, reasons_for
from supervision.insights.shortcuts import Cell, Scope, scoped, show_scoped, why_incomplete
from supervision.insights.spending import TURNS_A_PAGE, cost_of_thread, spending_of
from supervision.insights.supervisor import Flow, Flows, decider_label
from supervision.requests.holds import holds_of_requests
from supervision.routing.probabilities import CHAT
from supervision.routing.queries import BANDS, bands_by_model
from tasks.models import Task, TaskQuerySet
from workspaces.models import Workspace
from workspaces.shortcuts import get_workspace

WORKERS_A_PAGE = 25
# A task's times are worked out from its runs and verdicts, so no index can sort by them.
MOST_TIMED = 500
ROWS_A_PAGE = 50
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


@dataclass(frozen=True)
class Heading:
    column: Column
    # As `aria-sort` words it, and the `sort` that a click asks for.
    order: str
    next_sort: str


@require_safe
@scoped
def workers(request: Request, scope: Scope) -> HttpResponse:
    found, total = compare_workers(Workspace.objects.visible_to(request.actor), scope.period)
    groups = [
        ("", [table.VOLUME]),
        (f"Reviewed by {scope.who.label.lower()}", table.RATES[scope.who]),
        ("", [table.ASKED]),
        ("Time for a task", table.TIMES),
        ("", [table.COST]),
        ("Approved by", table.APPROVED),
    ]
    columns = [column for _, group in groups for column in group]
    sort = _sort(request, scope)
    page = Paginator(_arranged(request, found, sort), WORKERS_A_PAGE).get_page(parameter(request, "page"))
    rows = [*([total] if len(found) > 1 else []), *page]
    return show_scoped(
        request,
        "workers",
        scope,
        groups=groups,
        headings=[_heading(column, sort) for column in columns],
        sort=sort,
        page=page,
        worker_count=len(found),
        rows=[(row.workspace, _cells(scope, row, columns)) for row in rows],
    )


@require_safe
@scoped
def export(request: Request, scope: Scope) -> HttpResponse:
    rows, _ = compare_workers(Workspace.objects.visible_to(request.actor), scope.period)
    content = table.as_csv(_arranged(request, rows, _sort(request, scope)), scope.period)
    return download(f"insights-{scope.first_day}-{scope.last_day}.csv", content)


@require_safe
@scoped
def worker(request: Request, scope: Scope, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    _, total = compare_workers(Workspace.objects.filter(pk=workspace.pk), scope.period)
    row = Row(workspace, total.now, total.before)
    groups: list[tuple[str, Sequence[Column]]] = [
        (f"Reviewed by {scope.who.label.lower()}", table.RATES[scope.who]),
        ("Work", [table.VOLUME, table.ASKED, table.COST]),
        ("Time for a task", table.TIMES),
        ("Outcomes", table.APPROVED + table.REJECTED),
    ]
    reasons, is_partial = reasons_for(workspace.id, scope.period, scope.who)
    return show_scoped(
        request,
        "worker",
        scope,
        workspace=workspace,
        groups=[(title, list(zip(group, _cells(scope, row, group), strict=True))) for title, group in groups],
        reasons=[
            (each, scope.link("insights_reason", each.verdict_ids[-1])) for each in reasons[:MOST_SHOWN]
        ],
        verdicts_read=VERDICTS_READ if is_partial else 0,
    )


@require_safe
@scoped
def tasks(request: Request, scope: Scope) -> HttpResponse:
    if (column := table.COLUMNS.get(parameter(request, "figure"))) is None:
        raise Http404
    chosen = parameter(request, "workspace")
    workspace = get_workspace(request, chosen) if chosen else None
    visible = Workspace.objects.visible_to(request.actor).values_list("id", flat=True)
    ids = [chosen] if chosen else list(visible)
    is_sample = bool(column.sample and parameter(request, "sample"))
    found = tasks_in(column.sample if is_sample else column.counted, ids, scope.period)
    found, definition = found.order_by("-created_at", "id"), column.definition
    if column in table.TIMES:
        newest = list(found.values_list("id", flat=True)[: MOST_TIMED + 1])
        found = longest_first(Task.objects.filter(pk__in=newest[:MOST_TIMED]), column.key)
        if len(newest) > MOST_TIMED:
            definition += f" Only the newest {MOST_TIMED} of them are listed, the longest first."
    title = f"{column.label}: the whole sample" if is_sample else column.label
    return _task_list(request, scope, found, workspace=workspace, title=title, definition=definition)


@require_safe
@scoped
def reason(request: Request, scope: Scope, verdict_id: str) -> HttpResponse:
    workspace = get_object_or_404(Verdict.objects.visible_to(request.actor), pk=verdict_id).workspace
    reasons, _ = reasons_for(workspace.id, scope.period, scope.who)
    if (found := next((each for each in reasons if verdict_id in each.verdict_ids), None)) is None:
        raise Http404
    notes = Verdict.objects.filter(task=OuterRef("pk"), pk__in=found.verdict_ids).values_list(
        or_first_comment("note")
    )
    listed = Task.objects.filter(pk__in=found.task_ids).annotate(note=Subquery(notes[:1]))
    definition = f"Tasks that {scope.who.label.lower()} sent back, edited or rejected for this reason."
    listed = listed.order_by("-created_at", "id")
    return _task_list(request, scope, listed, workspace=workspace, title=found.text, definition=definition)


def _task_list(request: Request, scope: Scope, found: TaskQuerySet, **heading: object) -> HttpResponse:
    page = page_of(request, found.briefly().select_related("workspace"), ROWS_A_PAGE, is_sifted=True)
    return show_scoped(request, "tasks", scope, page=page, **heading)


def _sort(request: Request, scope: Scope) -> str:
    """Read the order: a column's key or "name", with a minus for the largest first. A rate follows the chosen
    reviewers."""
    sort = parameter(request, "sort")
    key = sort.removeprefix("-")
    for rates in table.RATES.values():
        for theirs, ours in zip(rates, table.RATES[scope.who], strict=True):
            if key == theirs.key:
                return sort.replace(key, ours.key)
    return sort if key in table.COLUMNS or key == "name" else f"-{table.VOLUME.key}"


def _arranged(request: Request, rows: list[Row], sort: str) -> list[Row]:
    wanted = parameter(request, "q").casefold()
    rows = [row for row in rows if wanted in str(row.workspace).casefold()]
    if column := table.COLUMNS.get(sort.removeprefix("-")):
        return table.sorted_by(rows, column, is_descending=sort.startswith("-"))
    return rows[::-1] if sort.startswith("-") else rows


def _heading(column: Column, sort: str) -> Heading:
    order = {column.key: "ascending", f"-{column.key}": "descending"}.get(sort, "")
    return Heading(column, order, column.key if order == "descending" else f"-{column.key}")


def _cells(scope: Scope, row: Row, columns: Sequence[Column]) -> list[Cell]:
    link = scope.link("insights_tasks", workspace=row.workspace.id if row.workspace else "")
    return [_cell(row, column, f"{link}&figure={column.key}") for column in columns]


def _cell(row: Row, column: Column, link: str) -> Cell:
    remark = why_incomplete(row.now.cost) if column is table.COST else ""
    if column is table.ASKED and (count := row.now.sums["questions"]):
        remark = f"{count:,} question{pluralize(count)}"
    return Cell(row.compared(column), link, remark)


@require_safe
@scoped
def spend(request: Request, scope: Scope) -> HttpResponse:
    workspace = get_workspace(request, chosen) if (chosen := parameter(request, "workspace")) else None
    now = spending_of(request.actor, scope.period, workspace)
    page = Paginator(now.by_worker, WORKERS_A_PAGE).get_page(parameter(request, "page"))
    return show_scoped(
        request,
        "spend",
        scope,
        workspace=workspace,
        spending=now,
        before=spending_of(request.actor, scope.period.before, workspace).total,
        page=page,
        workers=[(each, sums, scope.link("insights_spend", workspace=each.id)) for each, sums in page],
    )


@require_safe
@scoped
def thread_cost(request: Request, scope: Scope, thread_id: str) -> HttpResponse:
    cost = cost_of_thread(thread_id, request.actor, scope.now)
    if not (cost.turns or cost.talk.calls):
        raise Http404
    page = Paginator(cost.turns, TURNS_A_PAGE).get_page(parameter(request, "page"))
    return show_scoped(request, "thread_cost", scope, cost=cost, page=page)


@require_safe
@scoped
def supervisor_overview(request: Request, scope: Scope) -> HttpResponse:
    _require_whole_view(request)
    now, before = supervisor.flows_of(scope.period), supervisor.flows_of(scope.period.before)
    in_plans = sorted(now.planned, key=lambda each: (-now.planned[each], each))
    busiest = Paginator(list(dict.fromkeys([*now.by_workspace, *in_plans])), WORKERS_A_PAGE)
    page = busiest.get_page(parameter(request, "page"))
    return show_scoped(
        request,
        "supervisor",
        scope,
        figures=FIGURES,
        is_empty=not (now.total.sizes["made"] or before.total.sizes["made"]),
        totals=list(zip(FIGURES.values(), _flow_cells(scope, now.total, before.total), strict=False)),
        deciders=[
            (decider_label(key), _flow_cells(scope, flow, before.by_decider.get(key, Flow()), decider=key))
            for key, flow in now.by_decider.items()
        ],
        page=page,
        destinations=_destinations(scope, list(page), now, before),
        models=[
            (
                name.removeprefix(CHAT),
                [(band, scope.link("insights_guesses", model=name, band=band.lowest)) for band in bands],
            )
            for name, bands in bands_by_model(scope.period.start, scope.period.end).items()
        ],
        briefs=[
            (supervisor.FAULT_LABELS[key], Cell(compared, scope.link("insights_briefs", fault=key)))
            for key, compared in supervisor.brief_faults(scope.period).items()
            if size_of(compared.now)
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
    found = supervisor.requests_in(name, scope.period, decider=decider, workspace_id=chosen).briefly()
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
    found = supervisor.guesses_in(scope.period, lowest).filter(made_with=model)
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
    if (fault := parameter(request, "fault")) not in supervisor.FAULT_LABELS:
        raise Http404
    is_sample = bool(parameter(request, "sample"))
    found = supervisor.briefs_in(scope.period, "" if is_sample else fault).select_related("request")
    found = found.only("title", "request__title", "request__created_at")
    title = "Briefs that were tried" if is_sample else supervisor.FAULT_LABELS[fault]
    return _list(request, scope, "brief", found.order_by("-request__created_at", "id"), title, BRIEFS)


def _require_whole_view(request: Request) -> None:
    if request.actor.workspace_ids is not None:
        raise NotAllowed("The supervisor's figures need access to every workspace.")


def _list(
    request: Request, scope: Scope, noun: str, rows: Any, title: str, definition: str, among: str = ""
) -> HttpResponse:
    page = page_of(request, rows, ROWS_A_PAGE, is_sifted=True)
    holds = holds_of_requests(page) if noun == "request" else {}
    heading = {"noun": noun, "title": title, "definition": definition, "among": among}
    return show_scoped(request, "requests", scope, page=page, holds=holds, **heading)


def _flow_cells(scope: Scope, now: Flow, before: Flow, **among: str) -> list[Cell]:
    compared = now.compared(before).items()
    return [Cell(each, scope.link("insights_requests", figure=name, **among)) for name, each in compared]


def _destinations(
    scope: Scope, ids: Sequence[str], now: Flows, before: Flows
) -> list[tuple[Workspace, list[Cell]]]:
    workspaces = Workspace.objects.only("name", "archived_at", "is_temporary").in_bulk(ids)
    rows = []
    for each in filter(workspaces.__contains__, ids):
        flows = now.by_workspace.get(each, Flow()), before.by_workspace.get(each, Flow())
        in_plans = Compared(Tally(now.planned.get(each, 0)), Tally(before.planned.get(each, 0)))
        link = scope.link("insights_requests", figure="planned", workspace=each)
        rows.append((workspaces[each], [*_flow_cells(scope, *flows, workspace=each), Cell(in_plans, link)]))
    return rows
