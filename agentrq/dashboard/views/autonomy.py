from datetime import UTC, datetime

from django.contrib import messages
from django.http import HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from agentrq.dashboard.http import Request, back, get_workspace, number_in, page_of, parameter, show
from foundation.accounts.actors import Role
from foundation.errors import Refused
from foundation.pages.forms import VERSION_FIELD
from foundation.versions import Stale, changed_since, version_of
from reviews import autonomy
from reviews.curve_marks import memory_changes

PAGE_SIZE = 50


@require_POST
def decide(request: Request, workspace_id: str) -> HttpResponse:
    workspace, by = get_workspace(request, workspace_id), request.actor
    by.require(Role.ADMIN, workspace.id)

    def check() -> None:
        workspace.refresh_from_db(fields=["review_sample"])
        saved = {"share": workspace.review_sample, "threshold": autonomy.autonomy_of(workspace).threshold}
        if changed_since(request.POST.get(VERSION_FIELD, ""), saved):
            share = f"on, with a share of {saved['share']}%" if saved["share"] else "off"
            change = f"Sampled review is now {share}, and its threshold is {saved['threshold']}%."
            raise Stale([change], version_of(saved))

    match request.POST.get("do"):
        case "start":
            share = _number(request, "share")
            autonomy.start_sampling(workspace, share, by=by, check=check)
            messages.success(request, f"People now review unfamiliar tasks, and {share}% of the others.")
        case "stop":
            autonomy.stop_sampling(workspace, by=by)
            messages.success(request, "Full review is back.")
        case "decline":
            autonomy.decline_offer(workspace, by=by)
            messages.success(request, "You will not be asked again. The offer stays on the scorecard.")
        case "dismiss":
            autonomy.dismiss_notice(workspace, by=by)
        case "threshold":
            autonomy.set_threshold(workspace, _number(request, "threshold"), by=by, check=check)
            messages.success(request, "Saved.")
        case _:
            raise Refused("Choose what to do about sampled review.")
    return back(request, reverse("scorecard", args=[workspace.id]))


def changes(request: Request, workspace_id: str) -> HttpResponse:
    """What a mark on the learning curve stands for."""
    workspace = get_workspace(request, workspace_id)
    since, until = _moment(request, "since"), _moment(request, "until")
    rows = (
        memory_changes(workspace.id, since, until)
        .select_related("item", "version")
        .defer("version__embedding")
    )
    context = {
        "workspace": workspace,
        "since": since,
        "until": until,
        "page": page_of(request, rows, PAGE_SIZE),
    }
    return show(request, "autonomy/memory_changes.html", context)


def _number(request: Request, name: str) -> int:
    return number_in(request.POST.get(name, "").strip())


def _moment(request: Request, name: str) -> datetime | None:
    try:
        return datetime.fromisoformat(parameter(request, name)).astimezone(UTC)
    except (ValueError, OverflowError):
        return None
