"""What MCP tools and REST routes share: base schemas, errors, and finding a row by its id."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial, wraps
from operator import attrgetter
from types import UnionType
from typing import Annotated, Any, ParamSpec, Self, TypeVar, Union, get_args, get_origin

from django.db.models import Model, QuerySet
from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from foundation import limits
from foundation.errors import NotFound, Refused
from foundation.ids import ID_PATTERN
from foundation.llm.types import Json
from foundation.text import did_you_mean, one_line

P = ParamSpec("P")
R = TypeVar("R")
# The `openapi_extra` of a route that answers with a file.
DOWNLOAD = {
    "responses": {
        200: {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
    }
}
PREFIX = "/api/v1"
CODES = {
    400: "bad_request",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "too_large",
    422: "invalid",
    429: "rate_limited",
    500: "server_error",
    503: "unavailable",
}
Link = Annotated[str, Field(description="Its page, for a person who can log in.")]
Version = Annotated[int, Field(ge=0, le=2**31 - 1)]
M = TypeVar("M", bound=Model)


class Wire(BaseModel):
    """JSON in camelCase, in which null is left out."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, allow_inf_nan=False)

    def as_json(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


@dataclass(frozen=True)
class From:
    """Annotates a `Schema`'s field with the attribute that it is read from, such as "current.text".

    An optional field is null where a step on the way is None.
    """

    path: str


class Schema(Wire):
    """A resource as MCP and REST return it, read from an object's attributes.

    MCP leaves out what is null, and REST has every field. A subclass adds what only one door or only a
    supervisor gets, so what a worker may see belongs in the base.
    """

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    @classmethod
    def read(cls, row: object, **given: Any) -> Self:
        """Read each field that is not given from `row`. An optional one that is an empty text is null."""
        values = dict(given)
        for name, get, is_optional in _readers(cls):
            if name not in given:
                value = get(row)
                values[name] = None if is_optional and value == "" else value
        return cls(**values)

    @model_validator(mode="before")
    @classmethod
    def _read_nested(cls, value: Any) -> Any:
        """Let a field that holds a schema, or a list of them, be given the rows themselves."""
        return value if isinstance(value, dict | cls) else dict(cls.read(value))


def renamed(**names: str) -> ConfigDict:
    """Make the `model_config` of a subclass whose door has other names for these fields."""
    return ConfigDict(alias_generator=lambda name: names.get(name) or to_camel(name))


@cache
def _readers(schema: type[Schema]) -> list[tuple[str, Callable[[object], Any], bool]]:
    readers: list[tuple[str, Callable[[object], Any], bool]] = []
    for name, each in schema.model_fields.items():
        path = next((note.path for note in each.metadata if isinstance(note, From)), name)
        is_optional = type(None) in get_args(each.annotation)
        get = partial(_follow, path.split(".")) if is_optional and "." in path else attrgetter(path)
        readers.append((name, get, is_optional))
    return readers


def _follow(names: list[str], row: object) -> Any:
    for name in names:
        row = None if row is None else getattr(row, name)
    return row


def refuse_unknown(schema: Any, given: object, noun: str, place: str = "") -> None:
    """Check every name in `given` against a pydantic model or a type that holds some, at any depth and
    whatever its value. `noun` is what the door calls a name."""
    kind, parts = get_origin(schema), get_args(schema)
    if kind in (Annotated, Union, UnionType):
        for each in parts:
            refuse_unknown(each, given, noun, place)
    elif kind in (list, tuple, Sequence) and isinstance(given, list):
        for index, value in enumerate(given):
            refuse_unknown(parts[0], value, noun, f"{place}{index}.")
    elif kind is dict and isinstance(given, dict):
        for key, value in given.items():
            refuse_unknown(parts[1], value, noun, f"{place}{one_line(key, 40)}.")
    elif isinstance(schema, type(BaseModel)) and isinstance(given, dict):
        fields = {field.alias or name: field for name, field in schema.model_fields.items()}
        for name, value in given.items():
            if name not in fields:
                raise unknown_name(name, fields, noun, place)
            refuse_unknown(fields[name].annotation, value, noun, f"{place}{name}.")


def unknown_name(name: str, known: Collection[str], noun: str, place: str = "") -> Refused:
    path = place + one_line(name, 40)
    advice = f"{did_you_mean(name, known)} It takes: {', '.join(known) or 'none'}."
    return Refused(f"There is no {noun} “{path}”.{advice}", field=path or noun)


def without_nulls(body: Json) -> Json:
    """Drop a body's nulls, which mean the same as leaving the field out."""
    return {name: value for name, value in body.items() if value is not None}


class Input(BaseModel):
    """A body, or the parameters of an address. It refuses a name that it does not have."""

    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _check_names(cls, given: Any) -> Any:
        refuse_unknown(cls, given, "field")
        return without_nulls(given) if isinstance(given, dict) else given


def field_names(names: Mapping[str, str]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Make a refusal name the route's own field, where the service knows it by another name."""

    def decorate(route: Callable[P, R]) -> Callable[P, R]:
        @wraps(route)
        def renaming(*arguments: P.args, **options: P.kwargs) -> R:
            try:
                return route(*arguments, **options)
            except Refused as refusal:
                refusal.field = names.get(refusal.field or "", refusal.field)
                raise

        return renaming

    return decorate


class ApiError(Exception):
    """An error of the REST API, with its status and the field at fault."""

    def __init__(self, status: int, message: str, field: str | None = None, **headers: str) -> None:
        super().__init__(message)
        self.status, self.field = status, field
        self.headers = {name.replace("_", "-"): value for name, value in headers.items()}

    @property
    def body(self) -> bytes:
        error = {"code": CODES[self.status], "message": str(self), "field": self.field}
        return json.dumps({"error": error}).encode()


def too_large() -> ApiError:
    return ApiError(413, f"The body is over the limit of {limits.REQUEST_BYTES:,} bytes.")


def is_api(path: str) -> bool:
    return f"{path}/".startswith(f"{PREFIX}/")


class Problem(Schema):
    code: Annotated[str, Field(description=f"One of: {', '.join(CODES.values())}.")]
    message: str
    field: Annotated[str | None, Field(description="The input at fault, if one is.")]


class Failure(Schema):
    error: Problem


def found(rows: QuerySet[M], row_id: str, noun: str, advice: str) -> M:
    """Return the row with an id, or refuse in words that are the same for every id that the caller may not
    see."""
    if row := re.fullmatch(ID_PATTERN, row_id) and rows.filter(pk=row_id).first():
        return row
    raise NotFound(f"{noun} not found. {advice}")


def visible_row(rows: QuerySet[M], row_id: str, noun: str) -> M:
    if row := re.fullmatch(ID_PATTERN, row_id) and rows.filter(pk=row_id).first():
        return row
    raise missing(noun)


def missing(noun: str) -> NotFound:
    return NotFound(f"There is no such {noun}, or this token cannot see it.")


class Done(Wire):
    done: bool = True
