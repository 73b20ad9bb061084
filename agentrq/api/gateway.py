"""What every call goes through: the route, the token, the rate limit, the body, and errors."""

import logging

from django.core.exceptions import PermissionDenied, SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.urls import Resolver404
from django.urls.resolvers import RegexPattern, URLPattern, URLResolver
from django.utils.cache import set_response_etag
from ninja.errors import ValidationError

from agentrq.api import reference
from agentrq.api.access import Call, authenticate
from agentrq.api.bodies import check_address, read_body
from agentrq.api.errors import PREFIX, ApiError
from agentrq.api.rate_limit import count_call
from agentrq.api.routes import api
from foundation.database.outages import explain
from foundation.errors import NotFound, Refused
from foundation.observing.spans import annotate
from foundation.text import one_line

logger = logging.getLogger(__name__)
PROBLEMS_SHOWN = 5
PUBLIC = {f"{PREFIX}/docs": reference.page, f"{PREFIX}/openapi.json": reference.openapi}
_routes = URLResolver(
    RegexPattern(f"^{PREFIX}/"),
    [each for each in api.urls[0] if isinstance(each, URLPattern) and each.name != "api-root"],
)


def answer(request: HttpRequest) -> HttpResponse:
    try:
        return _answer(request)
    except Exception as exception:
        error = _as_error(exception)
        return HttpResponse(error.body, "application/json", error.status, headers=error.headers)


def _answer(request: HttpRequest) -> HttpResponse:
    check_address(request)
    path = request.path_info.removesuffix("/")
    if show := PUBLIC.get(path):
        if request.method not in ("GET", "HEAD"):
            raise _wrong_method("GET")
        return show(request)
    route = _routes.resolve(path)
    annotate({"http.route": f"{PREFIX}/{route.route}"})
    call = authenticate(request)
    count_call(call.token)
    if call.method in ("GET", "POST", "PATCH"):
        read_body(call)
    response: HttpResponse = route.func(call, **route.kwargs)
    if response.status_code == 405:
        raise _wrong_method(response["Allow"])
    return _unless_unchanged(call, response) if call.method == "GET" else response


def _wrong_method(allowed: str) -> ApiError:
    return ApiError(405, f"This address takes {allowed}.", Allow=allowed)


def _unless_unchanged(call: Call, response: HttpResponse) -> HttpResponse:
    set_response_etag(response)
    if (tag := response.get("ETag")) and tag in call.headers.get("If-None-Match", ""):
        return HttpResponse(status=304, headers={"ETag": tag})
    return response


def _as_error(error: Exception) -> ApiError:
    match error:
        case ApiError():
            return error
        case Resolver404():
            return ApiError(404, f"There is nothing at this address. {PREFIX}/docs lists them all.")
        case NotFound():
            return ApiError(404, str(error), error.field)
        case Refused():
            return ApiError(422 if error.field else 409, str(error), error.field)
        case PermissionDenied():
            return ApiError(403, str(error))
        case ValidationError():
            return _invalid(error)
        case SuspiciousOperation():
            return ApiError(400, "The call has too many fields or files, or cannot be read.")
        case InterfaceError() | OperationalError():
            logger.warning("An API call could not use the database: %s", error)
            return ApiError(503, explain(error), Retry_After="5")
    logger.error("An API call failed.", exc_info=error)
    return ApiError(500, "AgentRQ hit an unexpected error. The server's log has the details.")


def _invalid(error: ValidationError) -> ApiError:
    problems = []
    for each in error.errors[:PROBLEMS_SHOWN]:
        source, *place = each["loc"]
        # In a body, the first step is the name of the route's own argument.
        field = one_line(".".join(map(str, place[1:] if source == "body" else place)), 80)
        problems.append((field or source, each["msg"]))
    return ApiError(422, " ".join(f"{field}: {what}." for field, what in problems), problems[0][0])
