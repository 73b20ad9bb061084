"""The error pages."""

import sys

from django.core.exceptions import DisallowedHost, RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views import defaults

from agentrq.http import TOO_LARGE
from foundation.api.errors import ApiError, is_api
from foundation.database.outages import explain
from foundation.pages.http import is_in_place


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        advice = "This address is unknown. Set AGENTRQ_URL to it, or add its host to AGENTRQ_ALLOWED_HOSTS."
        if is_api(request.path_info):
            return HttpResponse(ApiError(400, advice).body, "application/json", 400)
        return _plain(advice, 400)
    if isinstance(exception, RequestDataTooBig):
        return _plain(TOO_LARGE, 413)
    return _error(request, 400, "Bad request", "The request could not be read.")


def not_allowed(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _error(request, 403, "Not allowed", str(exception) or "Your role does not allow this.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _error(
        request, 404, "Not found", "There is nothing here, or it is in a workspace that you cannot see."
    )


def server_error(request: HttpRequest) -> HttpResponse:
    error = sys.exception()
    if not isinstance(error, InterfaceError | OperationalError):
        return defaults.server_error(request)
    if is_in_place(request):
        return _plain(explain(error), 503)
    # Without the request, since the page's header would read the database.
    page = render_to_string(
        "agentrq/dashboard/error.html", {"title": "Not available", "advice": explain(error)}
    )
    return HttpResponse(page, status=503)


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    advice = "Go back, reload the page and send it again."
    if "Origin" in reason or "Referer" in reason:
        advice = "It came from another address. Behind a proxy, set AGENTRQ_URL to the public address."
    return _error(request, 403, "The form was not accepted", advice)


def _error(request: HttpRequest, status: int, title: str, advice: str) -> HttpResponse:
    if is_in_place(request):
        return _plain(f"{title}. {advice}", status)
    return render(request, "agentrq/dashboard/error.html", {"title": title, "advice": advice}, status=status)


def _plain(text: str, status: int) -> HttpResponse:
    return HttpResponse(text, status=status, content_type="text/plain; charset=utf-8")
