"""The API's description as OpenAPI, and as a page made from that. Neither needs a token."""

from collections.abc import Iterable
from dataclasses import dataclass
from http.client import responses
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from ninja import NinjaAPI, Router
from ninja.openapi.docs import DocsBase
from ninja.openapi.schema import REF_TEMPLATE, OpenAPISchema

from agentrq.api.idempotency import HEADER
from foundation import limits
from foundation.addresses import public_url
from foundation.api.errors import PREFIX, Failure
from foundation.llm.types import Json
from workspaces.tokens.auth import Bearer

_ERRORS = (400, 401, 403, 404, 422, 429)
_WRITING_ERRORS = (409, 413)
_KEY = {
    "in": "header",
    "name": HEADER,
    "description": "For 24 hours, the same call with this key gets its first answer again.",
    "schema": {"type": "string", "pattern": "^[ -~]+$", "maxLength": limits.IDEMPOTENCY_KEY},
}


@dataclass(frozen=True)
class FieldType:
    words: str
    # The object that it is, or is a list of.
    link: str = ""


@dataclass(frozen=True)
class FieldRow:
    name: str
    type: FieldType
    note: str = ""
    description: str = ""


class DocsPage(DocsBase):
    """Shows the description as a page. Ninja's Swagger UI fails the checks of accessibility."""

    def render_page(self, request: HttpRequest, api: NinjaAPI, **kwargs: Any) -> HttpResponse:
        description = api.get_openapi_schema()
        schemas = description["components"]["schemas"]
        routes = [
            _route(method, path, operation, schemas)
            for path, operations in description["paths"].items()
            for method, operation in operations.items()
        ]
        linked = [each for route in routes for each in (route["returns"], *(r.type for r in route["rows"]))]
        context = {
            "routes": routes,
            "objects": sorted(_objects([FieldType("", "Failure"), *linked], schemas, {}).items()),
            "base": public_url(request.build_absolute_uri("/"), PREFIX),
            "calls": settings.API_CALLS_A_MINUTE,
            "body_bytes": limits.REQUEST_BYTES,
        }
        return render(request, "agentrq/api/reference.html", context)


def complete(description: OpenAPISchema, routers: Iterable[Router]) -> None:
    """Add what Ninja cannot see in a route: its errors, its idempotency key and the tokens that it admits."""
    failure = Failure.model_json_schema(ref_template=REF_TEMPLATE, mode="serialization")
    description["components"]["schemas"] |= failure.pop("$defs") | {"Failure": failure}
    content = {"application/json": {"schema": {"$ref": REF_TEMPLATE.format(model="Failure")}}}
    for path, view in (each for router in routers for each in router.path_operations.items()):
        for operation in view.operations:
            (method,) = operation.methods
            described = description["paths"][description.path_prefix.rstrip("/") + path][method.lower()]
            bearer = operation.auth_param if isinstance(operation.auth_param, Bearer) else Bearer()
            described["x-tokens"] = bearer.admitted(method)
            described["summary"] = described["summary"].capitalize().removesuffix(" route")
            described["parameters"] += [_KEY] if method == "POST" else []
            for status in _ERRORS + (() if method == "GET" else _WRITING_ERRORS):
                described["responses"][status] = {"description": responses[status], "content": content}


def _route(method: str, path: str, operation: Json, schemas: Json) -> Json:
    rows = [_row(each["name"], each["schema"]) for each in operation["parameters"] if each["in"] == "query"]
    if body := operation.get("requestBody"):
        schema = schemas[_type(body["content"]["application/json"]["schema"]).link]
        required = schema.get("required", ())
        rows += [_row(name, field, name in required) for name, field in schema["properties"].items()]
    status = min(operation["responses"])
    answer = operation["responses"][status]["content"].get("application/json")
    return operation | {
        "method": method.upper(),
        "path": path.removeprefix(PREFIX),
        "topic": operation["tags"][0],
        "tokens": operation["x-tokens"],
        "rows": sorted(rows, key=lambda row: row.note != "required"),
        "status": status,
        "returns": _type(answer["schema"]) if answer else FieldType("the file"),
    }


def _objects(
    types: list[FieldType], schemas: Json, known: dict[str, list[FieldRow]]
) -> dict[str, list[FieldRow]]:
    for name in (each.link for each in types if each.link):
        if name not in known:
            fields = schemas[name]["properties"].items()
            known[name] = [
                FieldRow(key, _type(field), "", field.get("description", "")) for key, field in fields
            ]
            _objects([row.type for row in known[name]], schemas, known)
    return known


def _row(name: str, field: Json, is_required: bool = False) -> FieldRow:
    default = str(field["default"]).lower() if field.get("default") not in (None, "", []) else ""
    note = "required" if is_required else default and f"{default} by default"
    field = field.get("anyOf", [{}])[0] | {key: value for key, value in field.items() if key != "anyOf"}
    return FieldRow(name, _type(field), note, field.get("description", ""))


def _type(schema: Json) -> FieldType:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return FieldType(name, name)
    if "anyOf" in schema:
        kinds = [_type(each) for each in schema["anyOf"]]
        return FieldType(" or ".join(kind.words for kind in kinds), kinds[0].link)
    if "items" in schema:
        item = _type(schema["items"])
        return FieldType(f"list of {item.words}", item.link)
    if "enum" in schema:
        return FieldType(", ".join(schema["enum"]))
    return FieldType("time" if schema.get("format") == "date-time" else schema["type"])
