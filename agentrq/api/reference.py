"""The API's description as OpenAPI, and as a page made from that. Neither needs a token."""

from dataclasses import dataclass
from functools import cache

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render

from agentrq.addresses import public_url
from agentrq.api.errors import PREFIX
from agentrq.api.routes import api
from foundation import limits
from foundation.llm.types import Json


@dataclass(frozen=True)
class Type:
    words: str
    # The object that it is, or is a list of.
    link: str = ""


@dataclass(frozen=True)
class Row:
    name: str
    type: Type
    note: str = ""
    description: str = ""


def openapi(request: HttpRequest) -> HttpResponse:
    return JsonResponse(_description() | {"servers": [{"url": _origin(request)}]})


def page(request: HttpRequest) -> HttpResponse:
    routes = [
        _route(method, path, operation)
        for path, operations in _description()["paths"].items()
        for method, operation in operations.items()
    ]
    linked = [each for route in routes for each in (route["returns"], *(row.type for row in route["rows"]))]
    context = {
        "routes": routes,
        "objects": sorted(_objects([Type("", "Failure"), *linked], {}).items()),
        "base": _origin(request) + PREFIX,
        "calls": settings.API_CALLS_A_MINUTE,
        "body_bytes": limits.REQUEST_BYTES,
    }
    return render(request, "api/reference.html", context)


@cache
def _description() -> Json:
    return dict(api.get_openapi_schema(path_prefix=f"{PREFIX}/"))


def _origin(request: HttpRequest) -> str:
    return public_url(request.build_absolute_uri("/"), "")


def _route(method: str, path: str, operation: Json) -> Json:
    rows = [_row(each["name"], each["schema"]) for each in operation["parameters"] if each["in"] == "query"]
    if body := operation.get("requestBody"):
        schema = _schema(_type(body["content"]["application/json"]["schema"]).link)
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
        "returns": _type(answer["schema"]) if answer else Type("the file"),
    }


def _objects(types: list[Type], known: dict[str, list[Row]]) -> dict[str, list[Row]]:
    for name in (each.link for each in types if each.link):
        if name not in known:
            fields = _schema(name)["properties"].items()
            known[name] = [Row(key, _type(field), "", field.get("description", "")) for key, field in fields]
            _objects([row.type for row in known[name]], known)
    return known


def _schema(name: str) -> Json:
    return dict(_description()["components"]["schemas"][name])


def _row(name: str, field: Json, is_required: bool = False) -> Row:
    default = str(field["default"]).lower() if field.get("default") not in (None, "", []) else ""
    note = "required" if is_required else default and f"{default} by default"
    field = field.get("anyOf", [{}])[0] | {key: value for key, value in field.items() if key != "anyOf"}
    return Row(name, _type(field), note, field.get("description", ""))


def _type(schema: Json) -> Type:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return Type(name, name)
    if "anyOf" in schema:
        kinds = [_type(each) for each in schema["anyOf"]]
        return Type(" or ".join(kind.words for kind in kinds), kinds[0].link)
    if "items" in schema:
        item = _type(schema["items"])
        return Type(f"list of {item.words}", item.link)
    if "enum" in schema:
        return Type(", ".join(schema["enum"]))
    return Type("time" if schema.get("format") == "date-time" else schema["type"])
