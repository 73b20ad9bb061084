"""The pages of a workspace's memory."""

from typing import Any, get_args

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Prefetch
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from foundation.accounts.actors import Role
from foundation.errors import Refused
from foundation.llm.similarity.embeddings import lacks_runtime, unavailable_reason
from foundation.pages import http
from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, back, parameter, posted, show
from reviews.learning import records
from reviews.models import Verdict
from tasks.checks.examples import breaks
from tasks.models import Task
from tasks.privacy.masked_memory import identifiers_of, masked_wording
from workspaces.forms import ExampleForm, LessonForm
from workspaces.memory import conflicts, services
from workspaces.memory.conflicts import repeats_of
from workspaces.memory.history import may_approve
from workspaces.memory.models import MemoryItem
from workspaces.memory.recall import is_too_long
from workspaces.shortcuts import get_workspace

PAGE_SIZE = 50
# With more lessons, the page does not wait for the offers of retirement to be counted.
FEW_LESSONS = 50


def memory(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    if http.is_unchanged(request, str(workspace.pulse)):
        return http.no_news()
    shows_examples = parameter(request, "kind") == MemoryItem.Kind.EXAMPLE
    form = (ExampleForm if shows_examples else LessonForm)(posted(request))
    if form.is_valid():
        with refusals_in(form):
            data = form.cleaned_data
            if shows_examples:
                services.add_example(workspace, data["task"], data["output"], by=request.actor)
            elif services.add_lesson(workspace, data["lesson"], by=request.actor).item.is_suggested:
                messages.success(request, "The lesson waits for an admin's approval.")
            return redirect(f"{request.path}?kind={'example' if shows_examples else 'lesson'}")
    items = workspace.memory.examples() if shows_examples else workspace.memory.lessons()
    status = parameter(request, "retired")
    items = items.filter(is_active=not status, is_suggested=status == "waiting", joined_to=None)
    items = items.mentioning(parameter(request, "q"))
    items = items.select_related("current").order_by("-is_pinned", "-created_at")
    page = http.page_of(request, items, PAGE_SIZE)
    tasks = Task.objects.visible_to(request.actor).briefly().in_bulk([item.source_task_id for item in page])
    repeated = repeats_of(list(page))
    lessons = workspace.memory.lessons()
    waiting = lessons.filter(is_active=False, is_suggested=True)
    counts_offers = not shows_examples and lessons.active().count() <= FEW_LESSONS
    context = {
        "workspace": workspace,
        "cursor": str(workspace.pulse),
        "form": form,
        "shows_examples": shows_examples,
        "page": page,
        "rows": [
            (item, tasks.get(item.source_task_id), is_too_long(item), repeated[item.id]) for item in page
        ],
        # A missing runtime is no passing fault, and the server has said so as it started.
        "recall_problem": "" if lacks_runtime() else unavailable_reason(),
        "offer_count": len(records.offers_in(workspace)) if counts_offers else None,
        "waiting_count": 0 if shows_examples or status else waiting.count(),
    }
    return show(request, "reviews/learning/memory.html", context)


def item_page(request: Request, item_id: str) -> HttpResponse:
    item = _get_item(request, item_id)
    form = (LessonForm if item.is_lesson else ExampleForm)(posted(request), saved=lambda: _words_of(item))
    if form.is_valid():
        with refusals_in(form):
            data = form.cleaned_data
            text, output = data.get("lesson") or data["task"], data.get("output")
            services.amend(item, text=text, output=output, by=request.actor, check=form.check_version)
            messages.success(request, f"Saved the {item.kind}.")
            return back(request, item)
    context: dict[str, Any] = {
        "workspace": item.workspace,
        "item": item,
        "identifiers": identifiers_of(item),
        "masked_wording": masked_wording(item),
        "breaks": breaks(item),
        "form": form,
        "task": Task.objects.visible_to(request.actor).briefly().filter(pk=item.source_task_id).first(),
        "run_count": records.count_runs(item),
        "shows_runs": parameter(request, "show") == "runs",
        "window": records.WINDOW,
        "can_reword": _can_reword(request, item),
    }
    if item.is_lesson:
        context["conflicts"] = conflicts.conflicts_of([item])[item.id]
        context["repeated"] = repeats_of([item])[item.id]
        evidence = records.evidence_in(item.workspace)
        context["comparison"] = evidence.compare(item)
        context["offer"] = records.offer_for(item, evidence)
    if context["shows_runs"]:
        context["page"] = http.page_of(request, records.runs_of(item), PAGE_SIZE)
        context["uses"] = records.uses_in(list(context["page"]), item)
    else:
        verdicts = Verdict.objects.select_related("task").defer("task__brief", "task__criteria")
        history = item.changes.select_related("version", "other__current").order_by("-id")
        history = history.prefetch_related(Prefetch("verdicts", verdicts))
        context["page"] = http.page_of(request, history, PAGE_SIZE)
    return show(request, "reviews/learning/memory_item.html", context)


def offers(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    page = Paginator(records.offers_in(workspace), PAGE_SIZE).get_page(parameter(request, "page"))
    context = {
        "workspace": workspace,
        "page": page,
    }
    return show(request, "reviews/learning/retirement_offers.html", context)


def offer_count(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    context = {"workspace": workspace, "offer_count": records.count_offers(workspace)}
    return show(request, "reviews/learning/_memory_offer_count.html", context)


@require_POST
def settle_conflict(request: Request, item_id: str) -> HttpResponse:
    item = _get_item(request, item_id)
    request.actor.require(Role.REVIEWER, item.workspace_id)
    keep = next((choice for choice in get_args(conflicts.Keep) if choice in request.POST), None)
    if keep is None:
        raise Refused("Choose the newer lesson, the older one or both.")
    conflicts.settle(item, keep, by=request.actor, version_id=http.number_in(request.POST[keep]))
    kept = {"new": "the newer lesson", "both": "both lessons", "old": "the older lesson"}
    messages.success(request, f"Kept {kept[keep]}.")
    return back(request, item)


@require_POST
def answer_offer(request: Request, item_id: str) -> HttpResponse:
    item = _get_item(request, item_id)
    if "retire" in request.POST:
        records.accept_offer(item, by=request.actor)
        messages.success(request, "Retired the lesson.")
    else:
        records.dismiss_offer(item, by=request.actor)
        messages.success(request, "Kept the lesson. Only new evidence brings the offer back.")
    return back(request, item)


@require_POST
def pin(request: Request, item_id: str) -> HttpResponse:
    item = _get_item(request, item_id)
    services.set_pinned(item, "unpin" not in request.POST, by=request.actor)
    return back(request, item)


@require_POST
def retire(request: Request, item_id: str) -> HttpResponse:
    item = _get_item(request, item_id)
    services.set_active(item, "restore" in request.POST, by=request.actor)
    done = f"{'Restored' if item.is_active else 'Retired'} the {item.kind}."
    messages.success(request, "The lesson waits for an admin's approval." if item.is_suggested else done)
    return back(request, item)


@require_POST
def decide(request: Request, item_id: str) -> HttpResponse:
    item = _get_item(request, item_id)
    seen = http.number_in(request.POST.get("accept", ""))
    services.decide_suggestion(item, "accept" in request.POST, by=request.actor, version_id=seen)
    return back(request, item)


@require_POST
def undo(request: Request, item_id: str, change_id: str) -> HttpResponse:
    item = _get_item(request, item_id)
    services.undo_change(get_object_or_404(item.changes, pk=change_id), by=request.actor)
    return redirect(item)


def _words_of(item: MemoryItem) -> dict[str, str]:
    words = item.current
    return {"lesson": words.text} if item.is_lesson else {"task": words.text, "output": words.output}


def _can_reword(request: Request, item: MemoryItem) -> bool:
    has_right = not services.is_approved(item) or may_approve(item.workspace_id, request.actor)
    return request.actor.is_reviewer and has_right and not item.is_erased


def _get_item(request: Request, item_id: str) -> MemoryItem:
    items = MemoryItem.objects.filter(request.actor.scope()).select_related("workspace", "current")
    return get_object_or_404(items, pk=item_id)
