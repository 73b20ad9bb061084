"""What a route needs beside Ninja's own options: strict input, its fields' names, and downloads."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from pydantic import BaseModel, ConfigDict, model_validator
from pydantic.alias_generators import to_camel

from agentrq.unknown_names import refuse_unknown
from foundation.errors import Refused
from foundation.llm.types import Json

P = ParamSpec("P")
R = TypeVar("R")
# The `openapi_extra` of a route that answers with a file.
DOWNLOAD = {
    "responses": {
        200: {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
    }
}


def without_nulls(body: Json) -> Json:
    """A null is the same as leaving the field out."""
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
