"""Refuses the names that a call's schema does not have. Ignoring a misspelt one would do something else."""

from collections.abc import Collection, Iterator
from typing import Any, get_args

from pydantic import BaseModel

from foundation.errors import Refused
from foundation.text import did_you_mean, one_line


def refuse_unknown(schema: type[BaseModel], given: object, noun: str, place: str = "") -> None:
    """Check every name in `given`, at any depth and whatever its value. `noun` is what the door calls one."""
    if isinstance(given, list):
        for index, each in enumerate(given):
            refuse_unknown(schema, each, noun, f"{place}{index}.")
    elif isinstance(given, dict):
        fields = {field.alias or name: field for name, field in schema.model_fields.items()}
        for name, value in given.items():
            if name not in fields:
                raise unknown_name(name, fields, noun, place)
            for inner in _schemas_in(fields[name].annotation):
                refuse_unknown(inner, value, noun, f"{place}{name}.")


def unknown_name(name: str, known: Collection[str], noun: str, place: str = "") -> Refused:
    path = place + one_line(name, 40)
    advice = f"{did_you_mean(name, known)} It takes: {', '.join(known) or 'none'}."
    return Refused(f"There is no {noun} “{path}”.{advice}", field=path or noun)


def _schemas_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for each in arguments:
            yield from _schemas_in(each)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
