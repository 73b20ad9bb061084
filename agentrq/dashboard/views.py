"""The pages that span apps: "Needs you", the control room and the welcome page."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from agentrq.dashboard.needs import need_cards
from agentrq.starters import add_starters, starters
from foundation.accounts.actors import Role
from foundation.errors import NotAllowed
from foundation.limits import FILE_BYTES_A_MESSAGE
from foundation.llm.views import page_with_models
from foundation.pages.http import Request, back, no_news, page_of, parameter, show
from reviews.queue.queries import WaitLimits, marks_of
from reviews.scorecards.queries import Card, cards_of
from reviews.shortcuts import FILTERS, filtered, is_still_current, last_verdict, timed_cursor
from tasks.models import Task
from tasks.queries import live_text_cursor, needs_cursor
from tasks.views import Transcript, transcript_of
from workspaces.models import Workspace
from workspaces.needs.models import Need
from workspaces.services import set_all_paused

PAGE_SIZE = 25
NOTICES = (Need.Kind.MODEL, Need.Kind.BUDGET)
EVENTS_SHOWN = 8
CARDS_A_PAGE = 18
OVERDUE_NAMED = 10


def needs_you(request: Request) -> HttpResponse:
    cursor = needs_cursor(actor=request.actor)
    if is_still_current(request, cursor):
        return no_news()
    active = Workspace.objects.visible_to(request.actor).active()
    workspaces = list(active.values_list("id", "name", "is_temporary", "closed_at"))
    limits = WaitLimits.seen_by(request.actor)
    needs = filtered(request, Need.objects.visible_to(request.actor), limits)
    if kind := parameter(request, "kind"):
        needs = needs.filter(kind=kind)
    # These hold up other work, so they come first however new they are.
    notices = list(needs.filter(kind__in=NOTICES))
    page = page_of(request, needs.exclude(kind__in=NOTICES), PAGE_SIZE)
    is_filtered = bool(kind) or any(parameter(request, name) for name in FILTERS)
    context = {
        "cursor": timed_cursor(request, cursor, limits),
        "marks": marks_of(list(page), request.actor, limits),
        "overdue_count": limits.overdue(needs).count(),
        "review_count": needs.to_review().count(),
        "failures": _failures(request) if kind in ("", Need.Kind.FAILURE) else None,
        "page": page,
        "cards": need_cards([*notices, *page], request.actor),
        "workspaces": [(pk, name) for pk, name, *_ in workspaces],
        "lasting": [
            (pk, name) for pk, name, is_temporary, closed_at in workspaces if not (is_temporary or closed_at)
        ],
        "most_bytes": FILE_BYTES_A_MESSAGE,
        "kinds": Need.Kind.choices,
        "is_filtered": is_filtered,
        "matching_count": needs.count() if is_filtered else 0,
        "last": last_verdict(request.actor),
    }
    return show(request, "agentrq/dashboard/home.html", context)


def _failures(request: Request) -> dict[str, object]:
    tasks = Task.objects.visible_to(request.actor)
    workspace_id = parameter(request, "workspace")
    return (tasks.filter(workspace=workspace_id) if workspace_id else tasks).count_failures()


def control_room(request: Request) -> HttpResponse:
    cursor = live_text_cursor(actor=request.actor)
    if is_still_current(request, cursor):
        return no_news()
    visible = Workspace.objects.visible_to(request.actor)
    limits, needs = WaitLimits.seen_by(request.actor), Need.objects.visible_to(request.actor)
    overdue = dict(limits.overdue(needs).order_by().values_list("workspace_id").annotate(count=Count("*")))
    active: list[Any] = list(
        visible.active().values_list("id", "name", "is_paused", "was_paused_with_all", named=True)
    )
    late = [workspace for workspace in active if workspace.id in overdue]
    latest = sorted(late, key=lambda workspace: -overdue[workspace.id])[:OVERDUE_NAMED]
    shown = late if parameter(request, "overdue") else active
    page = Paginator(shown, CARDS_A_PAGE).get_page(_page_with_opened(request, shown))
    cards = cards_of(visible.filter(pk__in=[workspace.id for workspace in page]))
    opened = next((card for card in cards if card.workspace.id == parameter(request, "open")), None)
    on_cards = needs.filter(subject_id__in=[card.to_review.id for card in cards if card.to_review])
    context = {
        "cursor": timed_cursor(request, cursor, limits),
        "has_workspaces": bool(active),
        "page": page,
        "cards": cards,
        "overdue": [(workspace, overdue[workspace.id]) for workspace in latest],
        "other_overdue": len(late) - len(latest),
        "overdue_count": sum(overdue.values()),
        "marks": marks_of(list(on_cards), request.actor, limits),
        "opened": opened,
        "transcript": _current_transcript(opened) if opened else None,
        "can_pause": not all(workspace.is_paused for workspace in active),
        "can_resume": any(workspace.was_paused_with_all for workspace in active),
        "archived": visible.exclude(archived_at=None).only("name"),
        "last": last_verdict(request.actor),
    }
    return show(request, "agentrq/dashboard/control_room.html", context)


@require_POST
def pause_all(request: Request) -> HttpResponse:
    if not request.actor.has_role(Role.ADMIN):
        raise NotAllowed("Only an admin can pause workspaces.")
    set_all_paused("resume" not in request.POST, by=request.actor)
    paused = Workspace.objects.visible_to(request.actor).active().filter(is_paused=True)
    if "resume" in request.POST and (left := paused.count()):
        messages.info(request, f"Workspaces that were paused one by one stay paused: {left:,}.")
    return back(request, "control_room")


def _page_with_opened(request: Request, shown: list[Any]) -> int | str:
    """Return the page that was asked for, or else the one with the opened card."""
    place = next((n for n, each in enumerate(shown) if each.id == parameter(request, "open")), 0)
    return parameter(request, "page") or place // CARDS_A_PAGE + 1


def _current_transcript(card: Card) -> Transcript | None:
    run = card.run or card.workspace.runs.order_by("-started_at").first()
    return transcript_of(run.task, count=EVENTS_SHOWN) if run else None


def welcome(request: Request) -> HttpResponse:
    if "starters" in request.POST:
        add_starters(request.POST.getlist("starter"), by=request.actor)
        return redirect("control_room")
    taken = Workspace.objects.active().values_list("name", flat=True)
    return page_with_models(
        request, "agentrq/dashboard/welcome.html", {"starters": starters(), "taken": taken}
    )
