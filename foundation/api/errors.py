"""How tools and routes refuse: for an id that the caller cannot see, and in the REST API's form."""

import json
import re
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Annotated, ParamSpec, TypeVar

from django.db.models import Model, QuerySet
from pydantic import Field

from foundation import limits
from foundation.api.schemas import Schema
from foundation.errors import NotFound, Refused
from foundation.ids import ID_PATTERN

M = TypeVar("M", bound=Model)
P = ParamSpec("P")
R = TypeVar("R")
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


def find_row(rows: QuerySet[M], row_id: str, noun: str, advice: str = "") -> M:
    """Return the row with an id, or refuse. A tool's `advice` tells a model where to get the ids."""
    if row := re.fullmatch(ID_PATTERN, row_id) and rows.filter(pk=row_id).first():
        return row
    raise NotFound(f"{noun} not found. {advice}") if advice else missing(noun)


def missing(noun: str) -> NotFound:
    """Word a refusal that is the same whether the row does not exist or the caller may not see it."""
    return NotFound(f"There is no such {noun}, or this token cannot see it.")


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
