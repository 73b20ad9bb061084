from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.views.decorators.http import require_POST

from agentrq.dashboard.forms.tasks import BatchForm
from agentrq.dashboard.http import Request, back, parameter, posted, show
from agentrq.dashboard.last_verdict import SHOWN_FOR
from agentrq.dashboard.queue_pages import filtered, url_within
from foundation.accounts.actors import Actor
from foundation.errors import NotAllowed, Refused
from foundation.text import one_line, storable
from reviews.learning import taught_by
from reviews.models import Verdict
from reviews.models.batches import Batch
from reviews.notes import usual_notes
from reviews.queue import batches
from reviews.queue.marks import marks_of
from reviews.queue.reserving import queue_of
from reviews.queue.waiting import WaitLimits
from tasks.models import Output, Task
from tasks.states import AWAITING_VERDICT
from workspaces.models import Need, Workspace

KEPT_NAMED = 3


def review_list(request: Request) -> HttpResponse:
    """Not a live page: rows must not change or move under a selection."""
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
    return show(request, "review/list.html", context)


@require_POST
def undo(request: Request, batch_id: str) -> HttpResponse:
    batch = get_object_or_404(batches.batches_of(request.actor), pk=batch_id)
    undone = batches.undo_batch(batch, by=request.actor)
    if undone.kept:
        named = [f"“{one_line(verdict.task.title, 40)}”: {why}" for verdict, why in undone.kept[:KEPT_NAMED]]
        messages.error(request, f"{undone.count} undone, {len(undone.kept)} not. {' '.join(named)}")
    else:
        messages.success(request, f"{undone.count} undone, with whatever they taught.")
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
    queue = filtered(request, queue_of(request.actor), limits)
    if words := parameter(request, "q"):
        waiting = Task.objects.visible_to(request.actor).filter(state__in=AWAITING_VERDICT)
        queue = queue.filter(subject_id__in=waiting.mentioning(words).values("id"))
    page = Paginator(queue, batches.MOST_A_BATCH).get_page(parameter(request, "page"))
    needs: list[Need] = list(page)
    tasks = Task.objects.select_related("workspace", "output__assessment")
    found = tasks.in_bulk([need.subject_id for need in needs])
    shown = [task for need in needs if (task := found.get(need.subject_id))]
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
    teaching = [each for each in standing if each.kind == Verdict.Kind.REJECT and not each.this_task_only]
    return {
        "batch": batch,
        "standing_count": len(standing),
        "left_out": [(tasks[each.task_id], each.explanation) for each in left_out if each.task_id in tasks],
        "lessons": [taught.item for verdict in teaching for taught in taught_by(verdict)],
    }
