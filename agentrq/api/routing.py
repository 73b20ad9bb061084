"""Turns a typed function into a route: its signature gives the schemas, its docstring the description."""

import json
from collections.abc import Callable, Collection, Mapping
from functools import partial, wraps
from typing import Any, TypeVar, get_type_hints

from django.http import HttpResponse
from ninja import Router
from pydantic.alias_generators import to_camel

from agentrq.api.access import Bearer, Call, Kind
from agentrq.api.idempotency import HEADER, once
from agentrq.api.schemas.common import Failure, Filters, Input
from agentrq.unknown_names import refuse_unknown, unknown_name
from foundation import limits
from foundation.errors import Refused

F = TypeVar("F", bound=Callable[..., Any])
_ERRORS = (400, 401, 403, 404, 422, 429)
_WRITING_ERRORS = (409, 413)
_KEY = {
    "in": "header",
    "name": HEADER,
    "description": "For 24 hours, the same call with this key gets its first answer again.",
    "schema": {"type": "string", "pattern": "^[ -~]+$", "maxLength": limits.IDEMPOTENCY_KEY},
}
_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


class Routes:
    def __init__(self, topic: str) -> None:
        self.router = Router(tags=[topic], by_alias=True)
        self.get = partial(self._route, "GET")
        self.post = partial(self._route, "POST")
        self.patch = partial(self._route, "PATCH")

    def _route(
        self,
        method: str,
        path: str,
        *,
        status: int = 200,
        also: Collection[Kind] = (),
        renamed: Mapping[str, str] | None = None,
    ) -> Callable[[F], F]:
        """A supervisor's token is admitted, a read-only one to read, and the kinds in `also`.
        `renamed` has our name for each field that the operation knows by another."""
        is_reading = method == "GET"
        admitted = [Kind.SUPERVISOR, *([Kind.READ_ONLY] if is_reading else []), *also]

        def register(function: F) -> F:
            hints = get_type_hints(function)
            is_download = hints["return"] is HttpResponse
            errors = sorted(_ERRORS + (() if is_reading else _WRITING_ERRORS))
            extra: dict[str, Any] = {"x-tokens": admitted}
            if method == "POST":
                extra["parameters"] = [_KEY]
            if is_download:
                extra["responses"] = {200: _BYTES}
            self.router.add_api_operation(
                path,
                [method],
                _guarded(function, status, hints, renamed or {}),
                auth=Bearer(admitted),
                response={status: None if is_download else hints["return"]} | dict.fromkeys(errors, Failure),
                operation_id=to_camel(function.__name__),
                summary=function.__name__.replace("_", " ").capitalize(),
                description=" ".join((function.__doc__ or "").split()),
                openapi_extra=extra,
            )
            return function

        return register


def _guarded(
    function: F, status: int, hints: Mapping[str, Any], renamed: Mapping[str, str]
) -> Callable[..., Any]:
    known = [field.alias or name for name, field in hints.get("filters", Filters).model_fields.items()]

    def run(call: Call, arguments: dict[str, Any]) -> HttpResponse:
        try:
            result = function(call, **arguments)
        except Refused as refusal:
            if refusal.field:
                refusal.field = renamed.get(refusal.field) or to_camel(refusal.field)
            raise
        if isinstance(result, HttpResponse):
            return result
        return HttpResponse(result.model_dump_json(by_alias=True), "application/json", status)

    @wraps(function)
    def guarded(request: Call, **arguments: Any) -> HttpResponse:
        _check_parameters(request, known)
        if "body" not in hints:
            refuse_unknown(Input, json.loads(request.body), "field")
        action = partial(run, request, arguments)
        return once(request, action) if request.method == "POST" else action()

    return guarded


def _check_parameters(call: Call, known: Collection[str]) -> None:
    """A misspelt or repeated filter must not be silently ignored."""
    for name, values in call.GET.lists():
        if name not in known:
            raise unknown_name(name, known, "parameter")
        if len(values) > 1:
            advice = " Join the states with commas." if name == "state" else ""
            raise Refused(f"The parameter “{name}” is given more than once.{advice}", field=name)
