"""Gives each page its actor and its navigation."""

from collections.abc import Callable
from functools import cache
from typing import Any

from django.contrib import messages
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers
from django_htmx.http import HttpResponseClientRedirect

from agentrq.models import Heartbeat
from foundation.accounts.models import User
from foundation.api.errors import is_api
from foundation.database.versions import Stale
from foundation.errors import Refused
from foundation.observability.spans import annotate
from foundation.pages.http import back, is_in_place, is_poll, keeps_page, refusal_in_place
from workspaces.members.services import actor_for
from workspaces.needs.models import Need

# Of forms that have no page of their own to come back in.
_TYPED_FIELDS = ("note", "lesson", "share", "threshold")
SUPERVISOR_TABS = ("routing", "briefs", "judging", "specialists", "budgets", "supervisor")


class DashboardMiddleware(LoginRequiredMiddleware):
    """Requires a login unless a view says otherwise, sets the actor, and shows a view's refusal."""

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *arguments: Any) -> Any:
        if request.resolver_match and not is_api(request.path):
            annotate({"http.route": f"/{request.resolver_match.route}"})
        if isinstance(request.user, User):
            request.actor = actor_for(request.user)  # type: ignore[attr-defined]
        to_login = super().process_view(request, view, *arguments)
        return HttpResponse(status=401) if to_login and is_in_place(request) else to_login

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, Refused):
            return None
        if is_in_place(request):
            return refusal_in_place(str(error), 409, error.version if isinstance(error, Stale) else "")
        if typed := [text for name in _TYPED_FIELDS if (text := request.POST.get(name, "").strip())]:
            context = {"title": "That was not accepted", "advice": str(error), "typed": typed}
            return render(
                request,
                "agentrq/dashboard/error.html",
                context | {"back": back(request)["Location"]},
                status=409,
            )
        messages.error(request, str(error))
        return back(request)

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        if keeps_page(request) and response.status_code == 302:
            # If HTMX followed it, that would use up the next page's messages.
            response = HttpResponseClientRedirect(response["Location"])
        add_never_cache_headers(response)
        return response


def navigation(request: HttpRequest) -> dict[str, Any]:
    actor = getattr(request, "actor", None)
    if actor is None:
        return {}
    return {
        "actor": actor,
        "is_poll": is_poll(request),
        "in_supervisor_tabs": getattr(request.resolver_match, "url_name", "") in SUPERVISOR_TABS,
        "in_insights": request.path_info.startswith("/insights/"),
        "here": request.get_full_path(),
        "has_worker": lambda: Heartbeat.objects.living().exists(),
        "need_count": cache(lambda: Need.objects.visible_to(actor).count()),
    }
