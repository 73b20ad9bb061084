from django.http import HttpResponse

from agentrq.dashboard import cursors
from agentrq.dashboard.http import Request, no_news, page_of, parameter, show
from agentrq.dashboard.last_verdict import last_verdict
from agentrq.dashboard.need_cards import need_cards
from agentrq.dashboard.queue_pages import FILTERS, filtered, is_still_current, timed_cursor
from foundation.limits import FILE_BYTES_A_MESSAGE
from reviews.queue.marks import marks_of
from reviews.queue.waiting import WaitLimits
from tasks.models import Task
from workspaces.models import Need, Workspace

PAGE_SIZE = 25
NOTICES = (Need.Kind.MODEL, Need.Kind.BUDGET)


def needs_you(request: Request) -> HttpResponse:
    cursor = cursors.of_needs(request.actor)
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
        "is_filtered": bool(kind) or any(parameter(request, name) for name in FILTERS),
        "last": last_verdict(request.actor),
    }
    return show(request, "home.html", context)


def _failures(request: Request) -> dict[str, object]:
    tasks = Task.objects.visible_to(request.actor)
    workspace_id = parameter(request, "workspace")
    return (tasks.filter(workspace=workspace_id) if workspace_id else tasks).count_failures()
