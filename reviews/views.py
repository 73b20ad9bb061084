"""The review page, and undoing a verdict."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from foundation.differences import differences
from foundation.errors import Refused
from foundation.ids import new_id
from foundation.pages import http
from foundation.pages.http import Request, parameter
from reviews import services, shortcuts
from reviews.diffs.shortcuts import comments_seen, screen_beside
from reviews.forms import VerdictForm
from reviews.judge.queries import unconfirmed_approvals
from reviews.learning.services import discard_taught, usual_notes
from reviews.models import Verdict
from reviews.queue.queries import Marks, WaitLimits, marks_of
from reviews.queue.services import next_for, open_to, place_in_queue, queue_of, reserve, reserve_next
from reviews.shortcuts import url_within
from tasks.files.models import Attachment
from tasks.files.services import files_of_output, without_dropped
from tasks.files.text import by_label, input_files
from tasks.files.views import previews_of
from tasks.models import Event, Output, Task
from tasks.queries import workspaces_cursor
from tasks.shortcuts import get_task, other_workspaces
from tasks.states import State
from workspaces.memory.models import MemoryItem, MemoryVersion
from workspaces.needs.models import Need

QUEUE_SHOWN = 40


def next_review(request: Request) -> HttpResponse:
    cursor = workspaces_cursor(actor=request.actor)
    if shortcuts.is_still_current(request, cursor):
        return http.no_news()
    limits = WaitLimits.seen_by(request.actor)
    queue = shortcuts.filtered(request, queue_of(request.actor), limits)
    # What has just been skipped is left for the others, even if it is the last.
    skipped_id = parameter(request, "skipped")
    rest = queue.exclude(subject_id=skipped_id) if skipped_id else queue
    place = {name: http.number_in(parameter(request, name)) for name in ("after", "before")}
    if not request.htmx and (need := reserve_next(rest, by=request.actor, **place)):
        return redirect(url_within(request, "review", need.subject_id))
    is_ready = next_for(rest, request.actor) is not None
    is_skipped_free = queue.free_for(request.actor).filter(subject_id=skipped_id).exists()
    taken = list(queue.reserved().exclude(reserved_by_id=request.actor.id)[:QUEUE_SHOWN])
    tasks = Task.objects.visible_to(request.actor).filter(workspace__archived_at=None)
    only = shortcuts.filter_workspace(request)
    if parameter(request, "workspace"):
        tasks = tasks.filter(workspace=only)
    context = {
        "only": only,
        "elsewhere": queue_of(request.actor).exclude(workspace=only).count() if only else 0,
        "cursor": shortcuts.timed_cursor(request, cursor, limits),
        "next_url": url_within(request, "next_review") if is_ready else "",
        "skipped_url": url_within(request, "review", skipped_id) if is_skipped_free else "",
        "taken": _listed(request, taken, marks_of(taken, request.actor, limits)),
        "coming": tasks.filter(state__in=(State.QUEUED, State.RUNNING)).count(),
        "with_judge": tasks.filter(judge_at__isnull=False).count(),
        "can_spot_check": unconfirmed_approvals(request.actor, parameter(request, "workspace")).exists(),
        "last": shortcuts.last_verdict(request.actor),
    }
    return http.show(request, "reviews/empty.html", context)


def review(request: Request, task_id: str) -> HttpResponse:
    page_id = new_id()
    if request.method == "GET" and not request.htmx:
        reserve(task_id, by=request.actor, page_id=page_id)
    cursor = workspaces_cursor(actor=request.actor)
    if shortcuts.is_still_current(request, cursor):
        return http.no_news()
    task = get_task(request, task_id)
    output = _output_seen(request, task)
    if output is None:
        return redirect(task)
    output.task = task
    own = place_in_queue(task.id, request.actor)
    form = VerdictForm(http.posted(request))
    status, has_warned = 422, False
    if form.is_valid():
        try:
            services.record_verdict(
                output,
                form.judgement(),
                by=request.actor,
                overrules=form.cleaned_data["overrule"],
                stops_at_drafts=not form.cleaned_data["despite_drafts"],
            )
            return http.back(request, _url_after(request, own))
        except Refused as refusal:
            form.add_error(None, str(refusal))
            status = 409 if isinstance(refusal, services.TooLate) else 422
            has_warned = isinstance(refusal, services.HasDrafts)
            task.refresh_from_db()
    limits, verdicts = WaitLimits.seen_by(request.actor), services.standing_verdicts(task)
    context = {
        "cursor": shortcuts.timed_cursor(request, cursor, limits),
        "page_id": page_id,
        "place": output.id,
        "task": task,
        "output": output,
        "form": form,
        "has_warned": has_warned,
        "opened": request.POST.get("kind") or parameter(request, "do"),
        "standing": verdicts[0] if verdicts else None,
        "is_open": task.awaits_verdict and task.output_id == output.id,
        "can_overrule": services.can_overrule(task, output, verdicts),
        "overruled": services.decision_on(output, verdicts),
        "other_workspaces": other_workspaces(request, task) if task.can_move else None,
        "last": shortcuts.last_verdict(request.actor),
        **_queue_context(request, own, limits),
        **({} if http.is_poll(request) else _output_context(request, task, output, verdicts)),
    }
    return http.show(request, "reviews/review.html", context, status=status)


@require_POST
def undo(request: Request, verdict_id: str) -> HttpResponse:
    verdict = _get_verdict(request, verdict_id)
    services.undo_verdict(verdict, by=request.actor)
    messages.success(request, "Undone, with whatever it taught.")
    return redirect(url_within(request, "review", verdict.task_id))


@require_POST
def discard(request: Request, verdict_id: str, item_id: str) -> HttpResponse:
    verdict = _get_verdict(request, verdict_id)
    item = get_object_or_404(MemoryItem, workspace=verdict.workspace_id, pk=item_id)
    discard_taught(verdict, item, by=request.actor)
    return http.back(request)


def _output_seen(request: Request, task: Task) -> Output | None:
    if seen_id := request.POST.get("output_id", "").replace("\0", "") or http.place_of(request):
        return task.output if seen_id == task.output_id else get_object_or_404(task.outputs, pk=seen_id)
    if version := parameter(request, "version"):
        return get_object_or_404(task.outputs, version=int(version) if version.isdecimal() else 0)
    return task.output


def _get_verdict(request: Request, verdict_id: str) -> Verdict:
    return get_object_or_404(Verdict.objects.visible_to(request.actor), pk=verdict_id)


def _url_after(request: Request, own: Need | None) -> str:
    if parameter(request, "spot_check"):
        return url_within(request, "spot_check")
    return url_within(request, "next_review", after=own and own.id)


def _queue_context(request: Request, own: Need | None, limits: WaitLimits) -> dict[str, Any]:
    queue = shortcuts.filtered(request, queue_of(request.actor), limits)
    place = own.id if own else 0
    before = list(queue.filter(id__lt=place).reverse()[: QUEUE_SHOWN // 4])[::-1]
    shown = [*before, *queue.filter(id__gte=place)[: QUEUE_SHOWN - len(before)]]
    marks = marks_of([*shown, own] if own else shown, request.actor, limits)
    listed = _listed(request, shown, marks)
    free = {task.id for task, _, mark in listed if not (mark.taken_by or mark.is_skipped)}
    places = [need.id for need in shown if need.subject_id in free]

    def is_any_free(**beyond: int) -> bool:
        return open_to(queue, request.actor).filter(**beyond).exists()

    has_previous = bool(before) and (min(places, default=place) < place or is_any_free(id__lt=place))
    has_next = not own or max(places, default=place) > place or is_any_free(id__gt=place)
    # These name a place, not a task: which output is free there is settled when the key is pressed.
    previous_url = url_within(request, "next_review", before=place)
    next_url = url_within(request, "next_review", after=place)
    return {
        "queue": listed,
        "only": shortcuts.filter_workspace(request),
        "own_marks": marks[own.subject_id] if own else None,
        "queue_url": url_within(request, "next_review"),
        "list_url": url_within(request, "review_list"),
        "overdue_url": url_within(request, "next_review", overdue=1),
        "all_url": url_within(request, "next_review", overdue=""),
        "queue_length": queue.count(),
        "overdue_count": limits.overdue(queue).count(),
        "previous_url": previous_url if has_previous else "",
        "next_url": next_url if has_next else "",
    }


def _listed(request: Request, needs: list[Need], marks: dict[str, Marks]) -> list[tuple[Any, str, Marks]]:
    rows = Task.objects.filter(pk__in=[need.subject_id for need in needs])
    columns = ("id", "title", "state", "state_changed_at", "workspace__name")
    tasks = {task.id: task for task in rows.values_list(*columns, named=True)}
    shown = [tasks[need.subject_id] for need in needs if need.subject_id in tasks]
    return [(task, url_within(request, "review", task.id), marks[task.id]) for task in shown]


def _output_context(request: Request, task: Task, output: Output, verdicts: list[Verdict]) -> dict[str, Any]:
    versions = MemoryVersion.objects.select_related("item").defer("embedding").order_by("id")
    recalled = list(versions.filter(runs=output.run_id)) if output.run_id else []
    revisions = (each for each in verdicts if each.kind == Verdict.Kind.REVISE)
    asked = next((each for each in revisions if each.output.version < output.version), None)
    # An outside agent can hand in several versions in a row; the reviewer's note was on an earlier one.
    previous = asked.output if asked else output.previous
    files = list(Attachment.objects.filter(task=task.id).select_related("event"))
    talk = Event.objects.filter(task=task.id, kind__in=(Event.Kind.QUESTION, Event.Kind.MESSAGE))
    comments = comments_seen(request, output)
    is_compared = previous and previous.text and not output.change_id
    return {
        "comments": comments,
        "diff": screen_beside(request, output, comments, input_files(files)),
        "spans": differences(previous.text, output.text) if previous and is_compared else None,
        "previous": previous,
        "usual_notes": usual_notes(task.workspace_id),
        "asked": asked,
        "previews": previews_of(files_of_output(output) if files else []),
        "files": without_dropped(files, output),
        "given_files": by_label(input_files(files)),
        "talk": list(talk.order_by("-seq")[:10])[::-1],
        "lessons": [version for version in recalled if version.item.is_lesson],
        "examples": [version for version in recalled if not version.item.is_lesson],
    }
