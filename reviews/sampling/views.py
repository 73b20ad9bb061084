"""The form with which an admin starts and ends sampled review."""

from django.contrib import messages
from django.http import HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from foundation.accounts.actors import Role
from foundation.database.versions import Stale, changed_since, version_of
from foundation.errors import Refused
from foundation.pages.forms import VERSION_FIELD
from foundation.pages.http import Request, back, number_in
from reviews.sampling import services
from workspaces.shortcuts import get_workspace


@require_POST
def decide(request: Request, workspace_id: str) -> HttpResponse:
    workspace, by = get_workspace(request, workspace_id), request.actor
    by.require(Role.ADMIN, workspace.id)

    def check() -> None:
        workspace.refresh_from_db(fields=["review_sample"])
        saved = {"share": workspace.review_sample, "threshold": services.autonomy_of(workspace).threshold}
        if changed_since(request.POST.get(VERSION_FIELD, ""), saved):
            share = f"on, with a share of {saved['share']}%" if saved["share"] else "off"
            change = f"Sampled review is now {share}, and its threshold is {saved['threshold']}%."
            raise Stale([change], version_of(saved))

    match request.POST.get("do"):
        case "start":
            share = _number(request, "share")
            services.start_sampling(workspace, share, by=by, check=check)
            messages.success(request, f"People now review unfamiliar tasks, and {share}% of the others.")
        case "stop":
            services.stop_sampling(workspace, by=by)
            messages.success(request, "Full review is back.")
        case "decline":
            services.decline_offer(workspace, by=by)
            messages.success(request, "You will not be asked again. The offer stays on the scorecard.")
        case "dismiss":
            services.dismiss_notice(workspace, by=by)
        case "threshold":
            services.set_threshold(workspace, _number(request, "threshold"), by=by, check=check)
            messages.success(request, "Saved.")
        case _:
            raise Refused("Choose what to do about sampled review.")
    return back(request, reverse("scorecard", args=[workspace.id]))


def _number(request: Request, name: str) -> int:
    return number_in(request.POST.get(name, "").strip())
