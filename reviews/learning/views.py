"""The pages of a workspace's memory."""

from itertools import zip_longest
from typing import Any, get_args

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count, Prefetch, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from foundation.accounts.actors import Role
from foundation.errors import Refused
from foundation.llm.similarity.embeddings import lacks_runtime, unavailable_reason
from foundation.pages import http
from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, back, parameter, posted, show
from reviews.learning import records, splitting, stated_checks
from reviews.learning.forms import LessonForm
from reviews.models import Verdict
from reviews.notes.points import Point
from tasks.checks.examples import breaks
from tasks.checks.models import CheckResult
from tasks.models import Task
from tasks.privacy.masked_memory import identifiers_of, masked_wording
from workspaces.forms import ExampleForm
from workspaces.memory import conflicts, parts, services
from workspaces.memory.checks import Check
from workspaces.memory.conflicts import repeats_of
from workspaces.memory.history import may_approve
from workspaces.memory.models import LIKE_ITS_TASKS, MemoryChange, MemoryItem
from workspaces.memory.recall import is_too_long
from workspaces.models import Workspace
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
            if isinstance(form, LessonForm):
                _teach(request, workspace, form)
            else:
                services.add_example(workspace, data["task"], data["output"], by=request.actor)
            return redirect(f"{request.path}?kind={'example' if shows_examples else 'lesson'}")
    items = workspace.memory.examples() if shows_examples else workspace.memory.lessons()
    status = parameter(request, "retired")
    items = items.filter(is_active=not status, is_suggested=status == "waiting", joined_to=None)
    items = items.mentioning(parameter(request, "q"))
    items = items.select_related("current").order_by("-is_pinned", "-created_at")
    page = http.page_of(request, items, PAGE_SIZE)
    tasks = Task.objects.visible_to(request.actor).briefly().in_bulk([item.source_task_id for item in page])
    repeated = repeats_of(list(page))
    splits = _splits_for(request, workspace, list(page))
    checks = _checks_for(request, workspace, list(page))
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
            (
                item,
                tasks.get(item.source_task_id),
                is_too_long(item),
                repeated[item.id],
                splits.get(item.id),
                checks.get(item.id),
            )
            for item in page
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
            services.amend(
                item,
                text=data.get("lesson") or data["task"],
                output=data.get("output"),
                when=data.get("when") if "when" in request.POST else None,
                lesson_check=getattr(form, "lesson_check", ...),
                by=request.actor,
                check=form.check_version,
            )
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
        context["points"] = _splits_for(request, item.workspace, [item]).get(item.id)
        context["stated"] = _checks_for(request, item.workspace, [item]).get(item.id)
        context["is_lost"] = _has_lost_its_tasks(item)
        context["checked"] = _record_of_check(item)
        context["parts"] = [] if item.is_active else _parts_of(item)
        evidence = records.evidence_in(item.workspace)
        context["comparison"] = evidence.compare(item)
        context["offer"] = records.offer_for(item, evidence)
    if context["shows_runs"]:
        context["page"] = http.page_of(request, records.runs_of(item), PAGE_SIZE)
        context["uses"] = records.uses_in(list(context["page"]), item)
    else:
        verdicts = Verdict.objects.select_related("task").defer("task__brief", "task__criteria")
        history = item.changes.select_related("version", "previous", "other__current").order_by("-id")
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
def drop_check(request: Request, item_id: str) -> HttpResponse:
    item, seen = _get_item(request, item_id), http.number_in(request.POST.get("version", ""))
    services.amend(item, text=None, output=None, lesson_check=None, by=request.actor, version_id=seen)
    messages.success(request, "Dropped the check. The lesson stays.")
    return back(request, item)


@require_POST
def accept_check(request: Request, item_id: str) -> HttpResponse:
    item, seen = _get_item(request, item_id), http.number_in(request.POST.get("version", ""))
    stated_checks.accept_check(item, by=request.actor, version_id=seen)
    messages.success(request, "Added the check.")
    return back(request, item)


@require_POST
def split_lesson(request: Request, item_id: str) -> HttpResponse:
    item, seen = _get_item(request, item_id), http.number_in(request.POST.get("version", ""))
    if "keep" in request.POST:
        parts.keep_whole(item, by=request.actor)
        return back(request, item)
    typed = zip_longest(request.POST.getlist("part"), request.POST.getlist("part_when"), fillvalue="")
    points = [Point(text, when) for text, when in typed if text.strip()]
    splitting.split_lesson(item, points, by=request.actor, version_id=seen)
    messages.success(request, f"Split it into {len(points)} lessons. To undo that, restore the old one.")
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


def _teach(request: Request, workspace: Workspace, form: LessonForm) -> None:
    data, check = form.cleaned_data, form.lesson_check if isinstance(form.lesson_check, Check) else None
    item = services.teach(workspace, data["lesson"], when=data["when"], check=check, by=request.actor)
    if item.is_suggested:
        messages.success(request, "The lesson waits for an admin's approval.")
    elif item.times_taught > 1:
        messages.success(request, "A lesson has that check already, so it counts as taught again.")


def _splits_for(request: Request, workspace: Workspace, items: list[MemoryItem]) -> dict[str, list[Point]]:
    return splitting.offered_splits(items) if _may_change_lessons(request, workspace) else {}


def _checks_for(
    request: Request, workspace: Workspace, items: list[MemoryItem]
) -> dict[str, tuple[Check, str]]:
    return stated_checks.offered_checks(items) if _may_change_lessons(request, workspace) else {}


def _may_change_lessons(request: Request, workspace: Workspace) -> bool:
    return request.actor.is_admin or (request.actor.is_reviewer and not workspace.lessons_need_approval)


def _parts_of(item: MemoryItem) -> list[MemoryItem]:
    made = MemoryChange.objects.filter(other=item, action=MemoryChange.Action.PART, undone_at=None)
    return [change.item for change in made.select_related("item__current")]


def _has_lost_its_tasks(item: MemoryItem) -> bool:
    if item.current.when != LIKE_ITS_TASKS or item.is_pinned or not item.is_active:
        return False
    ids = [item.source_task_id, *item.joined.values_list("source_task_id", flat=True)]
    return not Task.objects.filter(pk__in=ids, erased_at=None).exists()


def _record_of_check(item: MemoryItem) -> dict[str, int] | None:
    """Count how outputs fared under the checks of all of a lesson's versions. None if it never had one."""
    if not (ids := list(item.versions.exclude(check_json="").values_list("id", flat=True))):
        return None
    return CheckResult.objects.filter(lesson__in=ids).aggregate(
        caught=Count("id", filter=Q(was_caught=True) | Q(was_mended=True)),
        failed=Count("id", filter=Q(passed=False)),
        overruled=Count("id", filter=Q(is_overruled=True)),
    )


def _words_of(item: MemoryItem) -> dict[str, Any]:
    words = item.current
    return LessonForm.values_of(words) if item.is_lesson else {"task": words.text, "output": words.output}


def _can_reword(request: Request, item: MemoryItem) -> bool:
    has_right = not services.is_approved(item) or may_approve(item.workspace_id, request.actor)
    return request.actor.is_reviewer and has_right and not item.is_erased


def _get_item(request: Request, item_id: str) -> MemoryItem:
    items = MemoryItem.objects.filter(request.actor.scope()).select_related("workspace", "current")
    return get_object_or_404(items, pk=item_id)
