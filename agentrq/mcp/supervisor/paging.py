from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from django.db.models import QuerySet
from pydantic import Field

from agentrq.mcp.toolbox import Wire

T = TypeVar("T")
LARGEST_PAGE = 200
Limit = Annotated[int, Field(ge=1, description=f"How many to return, {LARGEST_PAGE} at most.")]


class Paged(Wire):
    next_offset: Annotated[int | None, Field(description="The offset of the next page, if there is one.")] = (
        None
    )


def page_of(rows: QuerySet[Any, T] | Sequence[T], offset: int, limit: int) -> tuple[list[T], int | None]:
    limit = min(limit, LARGEST_PAGE)
    page = list(rows[offset : offset + limit + 1])
    return page[:limit], offset + limit if len(page) > limit else None
