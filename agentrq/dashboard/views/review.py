from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_POST

from agentrq.dashboard.forms.tasks import VerdictForm
from agentrq.dashboard.http import (
    Request,
    back,
    get_task,
    is_poll,
    is_unchanged,
    no_news,
    other_workspaces,
    parameter,
    place_of,
    posted,
    show,
)
from agentrq.dashboard.last_verdict import last_verdict
from foundation.errors import Refused
from reviews import learning
from reviews.agreement import unconfirmed_approvals
from reviews.differences import differences
from reviews.models import Verdict
from reviews.verdicts import TooLate, can_overrule, decision_on, overrule, record_verdict, undo_verdict
from supervision.requests.links import request_ids_of
from tasks.models import Event, Output, Task
from tasks.states import State
from workspaces.models import MemoryItem, Need, Needs, Workspace

QUEUE_SHOWN = 40


def next_review(request: Request) -> HttpResponse:
    cursor = Workspace.objects.visible_to(request.actor).cursor()
    if is_unchanged(request, cursor):
        return no_news()
    first = _queue(request).first()
    next_url = _url(request, first.subject_id) if first else ""
    if next_url and not request.htmx:
        return redirect(next_url)
    tasks = Task.objects.visible_to(request.actor).filter(workspace__archived_at=None)
    context = {
        "cursor": cursor,
        "next_url": next_url,
        "coming": tasks.filter(state__in=(State.QUEUED, State.RUNNING)).count(),
        "with_judge": tasks.filter(judge_at__isnull=False).count(),
        "can_spot_check": unconfirmed_approvals(request.actor, parameter(request, "workspace")).exists(),
        "last": last_verdict(request.actor),
    }
    return show(request, "review/empty.html", context)


def review(request: Request, task_id: str) -> HttpResponse:
    cursor = Workspace.objects.visible_to(request.actor).cursor()
    if is_unchanged(request, cursor):
        return no_news()
    task = get_task(request, task_id)
    output = _output_seen(request, task)
    if output is None:
        return redirect(task)
    queue = _queue(request)
    own = queue.filter(subject_id=task.id).first()
    following = queue.filter(id__gt=own.id).first() if own else None
    form = VerdictForm(posted(request))
    status = 422
    if form.is_valid():
        try:
            _judge(request, output, form)
            return back(request, _url_after(request, following))
        except Refused as refusal:
            form.add_error(None, str(refusal))
            status = 409 if isinstance(refusal, TooLate) else 422
            task.refresh_from_db()
    context = {
        "cursor": cursor,
        "place": output.id,
        "task": task,
        "output": output,
        "form": form,
        "opened": request.POST.get("kind") or parameter(request, "do"),
        "standing": Verdict.objects.standing().filter(task=task).first(),
        "is_open": task.awaits_verdict and task.output_id == output.id,
        "can_overrule": can_overrule(task, output),
        "request_id": request_ids_of([task.id], request.actor).get(task.id),
        "overruled": decision_on(output),
        "other_workspaces": other_workspaces(request, task) if task.can_move else None,
        "last": last_verdict(request.actor),
        **_queue_context(request, queue, own, following),
        **({} if is_poll(request) else _output_context(task, output)),
    }
    return show(request, "review/review.html", context, status=status)


@require_POST
def undo(request: Request, verdict_id: str) -> HttpResponse:
    verdict = _get_verdict(request, verdict_id)
    undo_verdict(verdict, by=request.actor)
    messages.success(request, "Undone, with whatever it taught.")
    return redirect(_url(request, verdict.task_id))


@require_POST
def discard(request: Request, verdict_id: str, item_id: str) -> HttpResponse:
    verdict = _get_verdict(request, verdict_id)
    item = get_object_or_404(MemoryItem, workspace=verdict.workspace_id, pk=item_id)
    learning.discard(verdict, item, by=request.actor)
    return back(request)


def _output_seen(request: Request, task: Task) -> Output | None:
    if seen_id := request.POST.get("output_id", "").replace("\0", "") or place_of(request):
        return get_object_or_404(task.outputs, pk=seen_id)
    if version := parameter(request, "version"):
        return get_object_or_404(task.outputs, version=int(version) if version.isdecimal() else 0)
    return task.output


def _judge(request: Request, output: Output, form: VerdictForm) -> None:
    """A person never loses a race to the built-in judge, but is told of anybody else who was first."""
    first = decision_on(output)
    is_theirs_to_take = form.cleaned_data["overrule"] or first is None or first.is_automatic
    (overrule if is_theirs_to_take else record_verdict)(output, form.judgement(), by=request.actor)


def _get_verdict(request: Request, verdict_id: str) -> Verdict:
    return get_object_or_404(Verdict.objects.visible_to(request.actor), pk=verdict_id)


def _queue(request: Request) -> Needs:
    queue = Need.objects.visible_to(request.actor).filter(kind__in=(Need.Kind.REVIEW, Need.Kind.ESCALATION))
    workspace_id = parameter(request, "workspace")
    return (queue.filter(workspace_id=workspace_id) if workspace_id else queue).order_by("id")


def _url(request: Request, task_id: str) -> str:
    """Of a task's review, or of the queue's start; either way within the chosen workspace."""
    return _within_workspace(
        request, reverse("review", args=[task_id]) if task_id else reverse("next_review")
    )


def _url_after(request: Request, following: Need | None) -> str:
    if parameter(request, "spot_check"):
        return _within_workspace(request, reverse("spot_check"))
    return _url(request, following.subject_id if following else "")


def _within_workspace(request: Request, path: str) -> str:
    workspace_id = parameter(request, "workspace")
    return f"{path}?{urlencode({'workspace': workspace_id})}" if workspace_id else path


def _queue_context(
    request: Request, queue: Needs, own: Need | None, following: Need | None
) -> dict[str, Any]:
    before = list(queue.filter(id__lt=own.id).reverse()[: QUEUE_SHOWN // 4])[::-1] if own else []
    shown = [*before, *(queue.filter(id__gte=own.id) if own else queue)[: QUEUE_SHOWN - len(before)]]
    tasks = Task.objects.briefly().select_related("workspace").in_bulk([need.subject_id for need in shown])
    return {
        "queue": [(task, _url(request, task.id)) for need in shown if (task := tasks.get(need.subject_id))],
        "queue_url": _url(request, ""),
        "queue_length": queue.count(),
        "previous_url": _url(request, before[-1].subject_id) if before else "",
        "next_url": _url(request, following.subject_id) if following else "" if own else _url(request, ""),
    }


def _output_context(task: Task, output: Output) -> dict[str, Any]:
    recalled = list(output.run.recalled.select_related("item").order_by("id")) if output.run else []
    asked = (
        Verdict.objects.standing()
        .filter(task=task, kind=Verdict.Kind.REVISE, output__version__lt=output.version)
        .first()
    )
    # An outside agent can hand in several versions in a row; the reviewer's note was on an earlier one.
    previous = asked.output if asked else output.previous
    talk = task.events.filter(kind__in=(Event.Kind.QUESTION, Event.Kind.MESSAGE)).order_by("-seq")[:10]
    return {
        "spans": differences(previous.text, output.text) if previous and previous.text else None,
        "previous": previous,
        "asked": asked,
        "files": task.attachments.select_related("event"),
        "talk": list(talk)[::-1],
        "lessons": [version for version in recalled if version.item.is_lesson],
        "examples": [version for version in recalled if not version.item.is_lesson],
    }
