"""What the pages with verdict buttons share: the last verdict's strip, and the queue's filters and cursor."""

from dataclasses import dataclass
from datetime import timedelta

from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlencode

from foundation.accounts.actors import Actor
from foundation.pages.http import Request, is_poll, parameter
from reviews.learning.comments import count_not_kept
from reviews.learning.overruling import rested_by
from reviews.learning.services import Taught, is_one_off, refined_by, taught_by
from reviews.models import Verdict
from reviews.queue.queries import WaitLimits
from reviews.services import standing_verdicts, why_not_undo
from workspaces.memory.models import MemoryItem
from workspaces.models import Workspace
from workspaces.needs.models import NeedQuerySet

SHOWN_FOR = timedelta(minutes=10)
FILTERS = ("workspace", "overdue")


@dataclass(frozen=True)
class LastVerdict:
    """What the strip shows of a reviewer's last verdict, with its offer to undo it."""

    verdict: Verdict
    taught: list[Taught]
    rested: list[MemoryItem]
    why_not_undo: str
    # False once a later one has been undone, so that a second press of the key does not undo this one too.
    is_latest: bool
    is_one_off: bool
    comments_not_kept: int


def last_verdict(actor: Actor) -> LastVerdict | None:
    given = Verdict.objects.visible_to(actor).filter(
        by_id=actor.id, created_at__gt=timezone.now() - SHOWN_FOR
    )
    verdict = given.standing().select_related("task__output", "workspace").first()
    if verdict is None or verdict.task.erased_at:
        return None
    standing, taught = standing_verdicts(verdict.task), taught_by(verdict)
    return LastVerdict(
        verdict,
        taught + refined_by(verdict, besides=taught),
        rested_by(verdict),
        why_not_undo=why_not_undo(verdict, verdict.task, standing),
        is_latest=not given.filter(created_at__gt=verdict.created_at).exists(),
        is_one_off=verdict.approves and is_one_off(standing),
        comments_not_kept=count_not_kept(verdict),
    )


def filtered(request: Request, needs: NeedQuerySet, limits: WaitLimits) -> NeedQuerySet:
    if workspace_id := parameter(request, "workspace"):
        needs = needs.filter(workspace_id=workspace_id)
    return limits.overdue(needs) if parameter(request, "overdue") else needs


def filter_workspace(request: Request) -> Workspace | None:
    """Return the workspace that the queue is limited to."""
    if workspace_id := parameter(request, "workspace"):
        return Workspace.objects.visible_to(request.actor).filter(pk=workspace_id).first()
    return None


def url_within(request: Request, route: str, *arguments: str, **query: object) -> str:
    """Build an address that keeps this page's filters."""
    kept = {name: parameter(request, name) for name in FILTERS} | query
    encoded = urlencode({name: str(value) for name, value in kept.items() if value})
    return reverse(route, args=arguments) + (f"?{encoded}" if encoded else "")


def timed_cursor(request: Request, cursor: str, limits: WaitLimits) -> str:
    """Add an expiry to a cursor, since no pulse rises when a reservation ends or a task becomes overdue."""
    until = min(filter(None, [limits.next_change(request.actor), limits.now + timedelta(days=1)]))
    return f"{cursor}~{int(until.timestamp()) + 1}"


def is_still_current(request: Request, cursor: str) -> bool:
    seen, _, until = request.headers.get("X-Live-Cursor", "").partition("~")
    is_in_time = until.isdecimal() and len(until) < 20 and timezone.now().timestamp() < int(until)
    return is_poll(request) and seen == cursor and is_in_time
