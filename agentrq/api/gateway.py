"""The one NinjaAPI: its routers, its tokens and rate limit, and the wording of its errors."""

import logging
from collections.abc import Callable, Collection
from functools import cache, wraps
from importlib import import_module
from typing import Any

import pydantic_core
from django.conf import settings
from django.core.exceptions import PermissionDenied, SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import path, resolve
from django.utils.cache import set_response_etag
from django.views.decorators.http import require_safe
from ninja import NinjaAPI, Router
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.openapi.schema import OpenAPISchema
from ninja.operation import Operation
from ninja.renderers import JSONRenderer
from pydantic.alias_generators import to_camel

from agentrq.api import reference
from agentrq.api.bodies import BodyParser, body_of, receive_body
from agentrq.api.idempotency import once
from foundation.api.errors import PREFIX, ApiError
from foundation.api.schemas import Input, refuse_unknown, unknown_name
from foundation.database.outages import explain
from foundation.errors import NotFound, Refused
from foundation.observability.spans import annotate
from foundation.text import one_line
from integrations.intake import api as intake  # noqa: F401 (It adds routes to other features' routers.)
from workspaces.tokens.auth import Bearer, Call, TokenThrottle

logger = logging.getLogger(__name__)
PROBLEMS_SHOWN = 5
_MODULES = (
    "supervision.requests.api",
    "supervision.threads.api",
    "tasks.api",
    "reviews.api",
    "workspaces.api",
    "tasks.code.api",
    "workspaces.memory.api",
    "reviews.scorecards.api",
)
ROUTERS: list[Router] = [import_module(module).router for module in _MODULES]


class _Renderer(JSONRenderer):
    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> bytes:
        """Write JSON as pydantic does. Ninja's encoder would cut times to milliseconds."""
        return pydantic_core.to_json(data, by_alias=True)


class _Api(NinjaAPI):
    def get_content_type(self) -> str:
        return "application/json"

    def get_openapi_operation_id(self, operation: Operation) -> str:
        """Name a route after its function, which ends in `_route` where an MCP tool has the same name."""
        return to_camel(operation.view_func.__name__.removesuffix("_route"))

    def get_openapi_schema(self, *, path_prefix: str | None = None, path_params: Any = None) -> OpenAPISchema:
        return _description(f"{PREFIX}/" if path_prefix is None else path_prefix)


@cache
def _description(prefix: str) -> OpenAPISchema:
    description = OpenAPISchema(api, prefix)
    reference.complete(description, ROUTERS)
    return description


def answer(request: HttpRequest) -> HttpResponse:
    """Hand a call to its Ninja view, and give our shape to the errors that Ninja has no handler for."""
    try:
        values = [value for _, values in request.GET.lists() for value in values]
        if any("\x00" in text for text in (request.path_info, *request.GET, *values)):
            raise ApiError(400, "The address holds a NUL character.")
        route = resolve(request.path_info.removesuffix("/"), urlconf=__name__)
        annotate({"http.route": f"/{route.route}"})
        receive_body(request)
        response: HttpResponse = route.func(request, **route.kwargs)
        if response.status_code == 405:
            raise ApiError(405, f"This address takes {response['Allow']}.", Allow=response["Allow"])
    except Exception as error:
        return api.on_exception(request, error)
    is_read = request.method == "GET" and response.status_code == 200
    return _unless_unchanged(request, response) if is_read else response


def _unless_unchanged(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    set_response_etag(response)
    if (tag := response.get("ETag")) and tag in request.headers.get("If-None-Match", ""):
        return HttpResponse(status=304, headers={"ETag": tag})
    return response


def _guarded(route: Any) -> Callable[..., Any]:
    """Refuse the names that Ninja would ignore, and do a POST once for each idempotency key."""
    (status,) = route._ninja_operation.response_models

    @wraps(route)
    def guarded(request: Call, **arguments: Any) -> Any:
        filters = type(arguments["filters"]).model_fields if "filters" in arguments else {}
        _check_parameters(request, [field.alias or name for name, field in filters.items()])
        if "body" not in arguments:
            refuse_unknown(Input, body_of(request), "field")

        def run() -> Any:
            try:
                return route(request, **arguments)
            except Refused as refusal:
                refusal.field = refusal.field and ".".join(map(to_camel, refusal.field.split(".")))
                raise

        if request.method != "POST":
            return run()
        return once(request, lambda: api.create_response(request, run(), status=status))

    return guarded


def _check_parameters(call: Call, known: Collection[str]) -> None:
    for name, values in call.GET.lists():
        if name not in known:
            raise unknown_name(name, known, "parameter")
        if len(values) > 1:
            advice = " Join the states with commas." if name == "state" else ""
            raise Refused(f"The parameter “{name}” is given more than once.{advice}", field=name)


def _error_response(request: HttpRequest, exception: Any) -> HttpResponse:
    # Ninja wraps what the parser raises.
    error = _as_error(exception.__cause__ if type(exception) is HttpError else exception)
    return HttpResponse(error.body, "application/json", error.status, headers=error.headers)


def _as_error(error: BaseException | None) -> ApiError:
    match error:
        case ApiError():
            return error
        case AuthenticationError():
            advice = "Send a token that is in force, as Authorization: Bearer TOKEN."
            return ApiError(401, advice, WWW_Authenticate="Bearer")
        case Http404():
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


api = _Api(
    title="AgentRQ",
    version="1",
    servers=[{"url": settings.PUBLIC_URL or "/"}],
    auth=Bearer(),
    throttle=TokenThrottle(),
    parser=BodyParser(),
    renderer=_Renderer(),
    docs=reference.DocsPage(),
    docs_decorator=require_safe,
)
api.add_decorator(_guarded)
for kind in (Exception, Http404, HttpError, ValidationError):
    api.add_exception_handler(kind, _error_response)
for router in ROUTERS:
    api.add_router("", router)

urlpatterns = [path(f"{PREFIX[1:]}/", api.urls)]
