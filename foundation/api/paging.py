"""Cuts a list into pages. An MCP tool says where a page starts with an offset, and REST with a cursor."""

import base64
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, TypeVar

from django.db.models import Model, Q, QuerySet
from pydantic import Field

from foundation.api.schemas import Input, Schema
from foundation.errors import Refused

M = TypeVar("M", bound=Model)
T = TypeVar("T")
LARGEST_PAGE = 200
Limit = Annotated[int, Field(ge=1, description=f"How many to return, {LARGEST_PAGE} at most.")]
Offset = Annotated[int, Field(ge=0, le=10**9, description="How many to skip.")]
_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_PLACE = re.compile(r"(\d{1,17}) ([0-9A-Za-z]{1,11})", re.ASCII)


class Paged(Schema):
    next_offset: Annotated[int | None, Field(description="The offset of the next page, if there is one.")] = (
        None
    )


class Paging(Input):
    limit: Annotated[int, Field(ge=1, le=LARGEST_PAGE, description="How many to return.")] = 50
    cursor: Annotated[str, Field(description="The nextCursor of the page before.")] = ""


class Page(Schema):
    next_cursor: Annotated[str | None, Field(description="Null on the last page.")]


def page_of(rows: QuerySet[Any, T] | Sequence[T], offset: int, limit: int) -> tuple[list[T], int | None]:
    """Return a page, and the offset of the next if there is one."""
    limit = min(limit, LARGEST_PAGE)
    page = list(rows[offset : offset + limit + 1])
    return page[:limit], offset + limit if len(page) > limit else None


def page_after(rows: QuerySet[M], paging: Paging) -> tuple[list[M], str | None]:
    """Return a page, newest first, and the next cursor: its last row's place, so new rows shift nothing."""
    if paging.cursor:
        time, key = _place(paging.cursor)
        try:
            rows = rows.filter(Q(created_at__lt=time) | Q(pk__lt=key), created_at__lte=time)
        except ValueError:
            raise _not_ours() from None
    page, more = page_of(rows.order_by("-created_at", "-pk"), 0, paging.limit)
    return page, _cursor(page[-1]) if more else None


def _cursor(row: Any) -> str:
    place = f"{(row.created_at - _EPOCH) // _TICK} {row.pk}"
    return base64.urlsafe_b64encode(place.encode()).decode().rstrip("=")


def _place(cursor: str) -> tuple[datetime, str]:
    try:
        place = _PLACE.fullmatch(base64.urlsafe_b64decode(cursor + "==").decode())
    except ValueError:
        place = None
    if place is None:
        raise _not_ours()
    return _EPOCH + int(place[1]) * _TICK, place[2]


def _not_ours() -> Refused:
    return Refused("This is not a nextCursor that this list gave.", field="cursor")
