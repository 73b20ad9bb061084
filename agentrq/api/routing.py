"""What a route may need beside Ninja's own options."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import ParamSpec, TypeVar

from foundation.errors import Refused

P, R = ParamSpec("P"), TypeVar("R")
# The `openapi_extra` of a route that answers with a file.
DOWNLOAD = {
    "responses": {
        200: {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
    }
}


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
