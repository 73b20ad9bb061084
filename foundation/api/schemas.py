"""The base schemas of what MCP tools and REST routes take and return."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial
from operator import attrgetter
from types import UnionType
from typing import Annotated, Any, Self, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from foundation.errors import Refused
from foundation.llm.types import Json
from foundation.text import did_you_mean, one_line

# The `openapi_extra` of a route that answers with a file.
DOWNLOAD = {
    "responses": {
        200: {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
    }
}
Link = Annotated[str, Field(description="Its page, for a person who can log in.")]
Version = Annotated[int, Field(ge=0, le=2**31 - 1)]


class JsonModel(BaseModel):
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


class Schema(JsonModel):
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
    """Refuse any name in `given`, at any depth, that `schema` lacks. `noun` is what the door calls one."""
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


class Done(JsonModel):
    done: bool = True
