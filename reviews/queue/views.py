"""The review list, wait limits, and skipping, taking and reserving an output."""

import re
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from foundation.accounts.actors import Actor, Role
from foundation.errors import NotAllowed, Refused
from foundation.ids import ID_PATTERN
from foundation.pages.http import Request, back, no_news, parameter, posted, show
from foundation.text import one_line, storable
from reviews.forms import BatchForm, WaitLimitForm
from reviews.learning.services import usual_notes
from reviews.models import Batch
from reviews.queue import batches, services
from reviews.queue.queries import DEFAULT_MINUTES, WaitLimits, marks_of
from reviews.shortcuts import SHOWN_FOR, filtered, url_within
from tasks.checks.results import load_failures
from tasks.models import Output, Task
from tasks.shortcuts import get_task
from tasks.states import AWAITING_VERDICT
from workspaces.models import Workspace
from workspaces.needs.models import Need
from workspaces.shortcuts import get_workspace, posted_workspace

KEPT_NAMED = 3


def review_list(request: Request) -> HttpResponse:
    """Show the queue, and judge a selection. It is not live: rows must not change under a selection."""
    form = BatchForm(posted(request))
    if form.is_bound and not request.actor.is_reviewer:
        raise NotAllowed(f"This needs the reviewer role, and yours is {request.actor.role}.")
    if form.is_valid():
        try:
            batches.review_batch(_selected(request), form.judgement(), by=request.actor)
            kept = {name: parameter(request, name) for name in ("q", "page")}
            return redirect(url_within(request, "review_list", **kept))
        except Refused as refusal:
            form.add_error(None, str(refusal))
    context = {
        "form": form,
        "opened": request.POST.get("kind"),
        "selected": request.POST.getlist("output_id"),
        "workspaces": Workspace.objects.visible_to(request.actor).active().only("name"),
        "most": batches.MOST_A_BATCH,
        **_rows(request),
        **_last_batch(request.actor),
    }
    return show(request, "reviews/queue/list.html", context)


@require_POST
def undo(request: Request, batch_id: str) -> HttpResponse:
    batch = get_object_or_404(batches.batches_of(request.actor), pk=batch_id)
    count, kept = batches.undo_batch(batch, by=request.actor)
    if kept:
        named = [f"“{one_line(verdict.task.title, 40)}”: {why}" for verdict, why in kept[:KEPT_NAMED]]
        messages.error(request, f"{count} undone, {len(kept)} not. {' '.join(named)}")
    else:
        messages.success(request, f"{count} undone, with whatever they taught.")
    return back(request, "review_list")


def _selected(request: Request) -> list[Output]:
    ids = list(dict.fromkeys(map(storable, request.POST.getlist("output_id"))))
    batches.check_size(len(ids))
    visible = Output.objects.filter(request.actor.scope("task__workspace_id"))
    found = visible.select_related("task").in_bulk(ids)
    if len(found) < len(ids):
        raise Http404
    return [found[output_id] for output_id in ids]


def _rows(request: Request) -> dict[str, Any]:
    limits = WaitLimits.seen_by(request.actor)
    queue = filtered(request, services.queue_of(request.actor), limits)
    if words := parameter(request, "q"):
        waiting = Task.objects.visible_to(request.actor).filter(state__in=AWAITING_VERDICT)
        queue = queue.filter(subject_id__in=waiting.mentioning(words).values("id"))
    page = Paginator(queue, batches.MOST_A_BATCH).get_page(parameter(request, "page"))
    needs: list[Need] = list(page)
    tasks = Task.objects.select_related("workspace", "output__assessment")
    found = tasks.in_bulk([need.subject_id for need in needs])
    shown = [task for need in needs if (task := found.get(need.subject_id))]
    load_failures(task.output for task in shown)
    workspace_ids = {task.workspace_id for task in shown}
    return {
        "page": page,
        "rows": [_row(request, task, task.output) for task in shown if task.output],
        "marks": marks_of(needs, request.actor, limits),
        "overdue_count": limits.overdue(queue).count(),
        "one_by_one_url": url_within(request, "next_review"),
        "usual_notes": usual_notes(workspace_ids.pop()) if len(workspace_ids) == 1 else [],
    }


def _row(request: Request, task: Task, output: Output) -> tuple[Task, str, batches.Reason | None]:
    output.task = task
    return task, url_within(request, "review", task.id), batches.why_not_approve(output)


def _last_batch(actor: Actor) -> dict[str, Any]:
    batch = Batch.objects.filter(by_id=actor.id, created_at__gt=timezone.now() - SHOWN_FOR).first()
    if batch is None:
        return {}
    standing = list(batches.verdicts_of(batch, actor).standing())
    if batch.verdict_ids and not standing:
        return {}
    left_out = batches.left_out_of(batch)
    tasks = Task.objects.visible_to(actor).briefly().in_bulk([each.task_id for each in left_out])
    return {
        "batch": batch,
        "standing_count": len(standing),
        "left_out": [(tasks[each.task_id], each.explanation) for each in left_out if each.task_id in tasks],
        "lessons": batches.lessons_from(standing),
    }


@require_POST
def skip(request: Request, task_id: str) -> HttpResponse:
    try:
        need = services.skip(get_task(request, task_id), by=request.actor)
    except Refused:
        # Somebody has judged it, and moving on is still what was wanted.
        return redirect(url_within(request, "next_review"))
    return redirect(url_within(request, "next_review", after=need.id, skipped=task_id))


@require_POST
def take(request: Request, task_id: str) -> HttpResponse:
    services.take_over(get_task(request, task_id), by=request.actor)
    return redirect(url_within(request, "review", task_id))


@require_POST
def reservation(request: Request, task_id: str) -> HttpResponse:
    """Renew or end a reservation, as the review page's script says that it is in use or being left."""
    task = get_task(request, task_id)
    request.actor.require(Role.REVIEWER, task.workspace_id)
    page_id = request.POST.get("page_id", "")
    if not re.fullmatch(ID_PATTERN, page_id):
        raise Refused("This page is out of date. Load it again.")
    if "leave" in request.POST:
        services.leave(by=request.actor, page_id=page_id)
    else:
        services.reserve(task.id, by=request.actor, page_id=page_id)
    return no_news()


def notes(request: Request, workspace_id: str) -> HttpResponse:
    context = {"usual_notes": usual_notes(get_workspace(request, workspace_id).id)}
    return show(request, "reviews/_usual_notes.html", context)


def wait_limits(request: Request) -> HttpResponse:
    if not request.actor.is_admin:
        raise NotAllowed("Only an admin can set how long a task may wait.")
    if request.method == "POST":
        workspace = posted_workspace(request)
        form = WaitLimitForm(request.POST, saved=lambda: _saved_limit(request, workspace))
        services.set_wait_limit(workspace, form.minutes(), by=request.actor, check=form.check_version)
        messages.success(request, f"Saved for {workspace}.")
        return redirect("wait_limits")
    limits = WaitLimits.seen_by(request.actor)
    workspaces = Workspace.objects.visible_to(request.actor).active().only("name")
    context = {
        "rows": [(each, *WaitLimitForm.in_units(limits.minutes.get(each.id))) for each in workspaces],
        "units": WaitLimitForm.UNITS,
        "default_hours": DEFAULT_MINUTES // 60,
    }
    return show(request, "reviews/queue/limits.html", context)


def _saved_limit(request: Request, workspace: Workspace) -> dict[str, object]:
    amount, unit = WaitLimitForm.in_units(WaitLimits.seen_by(request.actor).minutes.get(workspace.id))
    return {"amount": amount, "unit": unit}
