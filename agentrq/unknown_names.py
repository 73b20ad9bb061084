"""Refuses the names that a call's schema does not have. Ignoring a misspelt one would do something else."""

from collections.abc import Collection, Sequence
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel

from foundation.errors import Refused
from foundation.text import did_you_mean, one_line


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
