from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Count
from django.http import HttpResponse
from django.views.decorators.http import require_POST

from agentrq.cards import Card, cards_of
from agentrq.dashboard import cursors
from agentrq.dashboard.http import Request, back, no_news, parameter, show
from agentrq.dashboard.last_verdict import last_verdict
from agentrq.dashboard.queue_pages import is_still_current, timed_cursor
from agentrq.dashboard.transcripts import Transcript, transcript_of
from foundation.accounts.actors import Role
from foundation.errors import NotAllowed
from reviews.queue.marks import marks_of
from reviews.queue.waiting import WaitLimits
from workspaces import administration
from workspaces.models import Need, Workspace

EVENTS_SHOWN = 8
CARDS_A_PAGE = 18
OVERDUE_NAMED = 10


def control_room(request: Request) -> HttpResponse:
    cursor = cursors.of_live_text(request.actor)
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
    return show(request, "control_room.html", context)


@require_POST
def pause_all(request: Request) -> HttpResponse:
    if not request.actor.has_role(Role.ADMIN):
        raise NotAllowed("Only an admin can pause workspaces.")
    (administration.resume_all if "resume" in request.POST else administration.pause_all)(by=request.actor)
    paused = Workspace.objects.visible_to(request.actor).active().filter(is_paused=True)
    if "resume" in request.POST and (left := paused.count()):
        messages.info(request, f"Workspaces that were paused one by one stay paused: {left:,}.")
    return back(request, "control_room")


def _page_with_opened(request: Request, shown: list[Any]) -> int | str:
    """Unless a page is asked for."""
    place = next((n for n, each in enumerate(shown) if each.id == parameter(request, "open")), 0)
    return parameter(request, "page") or place // CARDS_A_PAGE + 1


def _current_transcript(card: Card) -> Transcript | None:
    run = card.run or card.workspace.runs.order_by("-started_at").first()
    return transcript_of(run.task, count=EVENTS_SHOWN) if run else None
