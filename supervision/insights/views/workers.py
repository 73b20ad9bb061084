"""Workers side by side, and the tasks behind each figure."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.core.paginator import Paginator
from django.db.models import OuterRef, Subquery
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_safe

from foundation.pages.http import Request, download, page_of, parameter
from reviews.models import Verdict
from supervision.insights.comparison import (
    APPROVED,
    ASKED,
    COLUMNS,
    COST,
    RATES,
    REJECTED,
    TIMES,
    VOLUME,
    Column,
    Row,
    as_csv,
    compare_workers,
    sorted_by,
)
from supervision.insights.figures import longest_first
from supervision.insights.reasons import VERDICTS_READ, reasons_for
from supervision.insights.selections import tasks_in
from supervision.insights.views.shared import Cell, Scope, scoped, show_scoped, why_incomplete
from tasks.models import Task, TaskQuerySet
from workspaces.models import Workspace
from workspaces.shortcuts import get_workspace

WORKERS_A_PAGE = 25
TASKS_A_PAGE = 50
# A task's times are worked out from its runs and verdicts, so no index can sort by them.
MOST_TIMED = 500


@dataclass(frozen=True)
class Heading:
    column: Column
    # As `aria-sort` words it, and the `sort` that a click asks for.
    order: str
    next_sort: str


@require_safe
@scoped
def workers(request: Request, scope: Scope) -> HttpResponse:
    comparison = compare_workers(Workspace.objects.visible_to(request.actor), scope.period)
    groups = [
        ("", [VOLUME]),
        (f"Reviewed by {scope.who.label.lower()}", RATES[scope.who]),
        ("", [ASKED]),
        ("Time for a task", TIMES),
        ("", [COST]),
        ("Approved by", APPROVED),
    ]
    columns = [column for _, group in groups for column in group]
    sort = _sort(request, scope)
    page = Paginator(_arranged(request, comparison.rows, sort), WORKERS_A_PAGE).get_page(
        parameter(request, "page")
    )
    rows = [*([comparison.total] if len(comparison.rows) > 1 else []), *page]
    return show_scoped(
        request,
        "workers",
        scope,
        groups=groups,
        headings=[_heading(column, sort) for column in columns],
        sort=sort,
        page=page,
        worker_count=len(comparison.rows),
        rows=[(row.workspace, _cells(scope, row, columns)) for row in rows],
    )


@require_safe
@scoped
def export(request: Request, scope: Scope) -> HttpResponse:
    rows = compare_workers(Workspace.objects.visible_to(request.actor), scope.period).rows
    content = as_csv(_arranged(request, rows, _sort(request, scope)), scope.period)
    return download(f"insights-{scope.period.start.date()}-{scope.last_day}.csv", content)


@require_safe
@scoped
def worker(request: Request, scope: Scope, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    total = compare_workers(Workspace.objects.filter(pk=workspace.pk), scope.period).total
    row = Row(workspace, total.now, total.before)
    groups: list[tuple[str, Sequence[Column]]] = [
        (f"Reviewed by {scope.who.label.lower()}", RATES[scope.who]),
        ("Work", [VOLUME, ASKED, COST]),
        ("Time for a task", TIMES),
        ("Outcomes", APPROVED + REJECTED),
    ]
    reasons = reasons_for(workspace.id, scope.period, scope.who)
    return show_scoped(
        request,
        "worker",
        scope,
        workspace=workspace,
        groups=[(title, list(zip(group, _cells(scope, row, group), strict=True))) for title, group in groups],
        reasons=[(each, scope.link("insights_reason", each.verdict_ids[-1])) for each in reasons.commonest],
        verdicts_read=VERDICTS_READ if reasons.is_partial else 0,
    )


@require_safe
@scoped
def tasks(request: Request, scope: Scope) -> HttpResponse:
    if (column := COLUMNS.get(parameter(request, "figure"))) is None:
        raise Http404
    chosen = parameter(request, "workspace")
    workspace = get_workspace(request, chosen) if chosen else None
    ids = (
        [chosen] if chosen else list(Workspace.objects.visible_to(request.actor).values_list("id", flat=True))
    )
    is_sample = bool(column.sample and parameter(request, "sample"))
    found = tasks_in(column.sample if is_sample else column.counted, ids, scope.period)
    found, definition = found.order_by("-created_at", "id"), column.definition
    if column in TIMES:
        newest = list(found.values_list("id", flat=True)[: MOST_TIMED + 1])
        found = longest_first(Task.objects.filter(pk__in=newest[:MOST_TIMED]), column.key)
        if len(newest) > MOST_TIMED:
            definition += f" Only the newest {MOST_TIMED} of them are listed, the longest first."
    title = f"{column.label}: the whole sample" if is_sample else column.label
    return _task_list(request, scope, found, workspace, title, definition)


@require_safe
@scoped
def reason(request: Request, scope: Scope, verdict_id: str) -> HttpResponse:
    workspace = get_object_or_404(Verdict.objects.visible_to(request.actor), pk=verdict_id).workspace
    reasons = reasons_for(workspace.id, scope.period, scope.who).all
    if (found := next((each for each in reasons if verdict_id in each.verdict_ids), None)) is None:
        raise Http404
    notes = Verdict.objects.filter(task=OuterRef("pk"), pk__in=found.verdict_ids).values("note")
    listed = Task.objects.filter(pk__in=found.task_ids).annotate(note=Subquery(notes[:1]))
    definition = f"Tasks that {scope.who.label.lower()} sent back, edited or rejected for this reason."
    return _task_list(request, scope, listed.order_by("-created_at", "id"), workspace, found.text, definition)


def _task_list(
    request: Request,
    scope: Scope,
    found: TaskQuerySet,
    workspace: Workspace | None,
    title: str,
    definition: str,
) -> HttpResponse:
    page = page_of(request, found.briefly().select_related("workspace"), TASKS_A_PAGE, is_sifted=True)
    return show_scoped(
        request, "tasks", scope, page=page, workspace=workspace, title=title, definition=definition
    )


def _sort(request: Request, scope: Scope) -> str:
    """A column's key or "name", with a minus for the largest first. A rate follows the chosen reviewers."""
    sort = parameter(request, "sort")
    key = sort.removeprefix("-")
    for rates in RATES.values():
        for theirs, ours in zip(rates, RATES[scope.who], strict=True):
            if key == theirs.key:
                return sort.replace(key, ours.key)
    return sort if key in COLUMNS or key == "name" else f"-{VOLUME.key}"


def _arranged(request: Request, rows: list[Row], sort: str) -> list[Row]:
    wanted = parameter(request, "q").casefold()
    rows = [row for row in rows if wanted in str(row.workspace).casefold()]
    if column := COLUMNS.get(sort.removeprefix("-")):
        return sorted_by(rows, column, is_descending=sort.startswith("-"))
    return rows[::-1] if sort.startswith("-") else rows


def _heading(column: Column, sort: str) -> Heading:
    order = {column.key: "ascending", f"-{column.key}": "descending"}.get(sort, "")
    return Heading(column, order, column.key if order == "descending" else f"-{column.key}")


def _cells(scope: Scope, row: Row, columns: Sequence[Column]) -> list[Cell]:
    link = scope.link("insights_tasks", workspace=row.workspace.id if row.workspace else "")
    return [_cell(row, column, f"{link}&figure={column.key}") for column in columns]


def _cell(row: Row, column: Column, link: str) -> Cell:
    remark = why_incomplete(row.now.cost) if column is COST else ""
    if column is ASKED and (count := row.now.question_count):
        remark = f"{count:,} question{'s' * (count != 1)}"
    return Cell(row.compared(column), link, remark)
