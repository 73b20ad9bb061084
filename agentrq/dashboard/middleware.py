from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils.cache import add_never_cache_headers

from agentrq.api.errors import is_api
from agentrq.dashboard.http import back, refusal_in_place
from foundation.accounts.models import User
from foundation.errors import Refused
from foundation.observing.spans import annotate
from foundation.versions import Stale
from workspaces.members import actor_for


class DashboardMiddleware(LoginRequiredMiddleware):
    """Every view needs a login unless it says otherwise, knows its actor, and may let a refusal rise."""

    def process_view(self, request: HttpRequest, view: Callable[..., Any], *arguments: Any) -> Any:
        if request.resolver_match and not is_api(request.path):
            annotate({"http.route": f"/{request.resolver_match.route}"})
        if isinstance(request.user, User):
            request.actor = actor_for(request.user)  # type: ignore[attr-defined]
        to_login = super().process_view(request, view, *arguments)
        return HttpResponse(status=401) if to_login and "HX-Request" in request.headers else to_login

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, Refused):
            return None
        if "HX-Request" in request.headers:
            return refusal_in_place(str(error), 409, error.version if isinstance(error, Stale) else "")
        messages.error(request, str(error))
        return back(request)

    def process_response(self, request: HttpRequest, response: HttpResponseBase) -> HttpResponseBase:
        add_never_cache_headers(response)
        return response
