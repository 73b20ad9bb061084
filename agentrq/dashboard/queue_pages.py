"""What the pages that show the queue share: its filters, and a cursor that notices the passing of time."""

from datetime import timedelta

from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlencode

from agentrq.dashboard.http import Request, is_poll, parameter
from reviews.queue.waiting import WaitLimits
from workspaces.models import Needs, Workspace

FILTERS = ("workspace", "overdue")


def filtered(request: Request, needs: Needs, limits: WaitLimits) -> Needs:
    if workspace_id := parameter(request, "workspace"):
        needs = needs.filter(workspace_id=workspace_id)
    return limits.overdue(needs) if parameter(request, "overdue") else needs


def filter_workspace(request: Request) -> Workspace | None:
    """The one that the queue is limited to."""
    workspace_id = parameter(request, "workspace")
    return (
        Workspace.objects.visible_to(request.actor).filter(pk=workspace_id).first() if workspace_id else None
    )


def url_within(request: Request, route: str, *arguments: str, **query: object) -> str:
    """Keeps this page's filters."""
    kept = {name: parameter(request, name) for name in FILTERS} | query
    encoded = urlencode({name: str(value) for name, value in kept.items() if value})
    return reverse(route, args=arguments) + (f"?{encoded}" if encoded else "")


def timed_cursor(request: Request, cursor: str, limits: WaitLimits) -> str:
    """No pulse rises when a reservation ends or a task becomes overdue, so the cursor says when one will."""
    until = min(filter(None, [limits.next_change(request.actor), limits.now + timedelta(days=1)]))
    return f"{cursor}~{int(until.timestamp()) + 1}"


def is_still_current(request: Request, cursor: str) -> bool:
    seen, _, until = request.headers.get("X-Live-Cursor", "").partition("~")
    is_in_time = until.isdecimal() and len(until) < 20 and timezone.now().timestamp() < int(until)
    return is_poll(request) and seen == cursor and is_in_time
