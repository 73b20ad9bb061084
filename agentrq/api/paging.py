"""Pages, newest first. A cursor is the last row's place, so rows that arrive meanwhile shift nothing."""

import base64
import re
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from django.db.models import Model, Q, QuerySet

from agentrq.api.schemas.common import Paging
from foundation.errors import Refused

M = TypeVar("M", bound=Model)
_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
_PLACE = re.compile(r"(\d{1,17}) ([0-9A-Za-z]{1,11})", re.ASCII)


def page_of(rows: QuerySet[M], paging: Paging) -> tuple[list[M], str | None]:
    if paging.cursor:
        time, key = _place(paging.cursor)
        try:
            rows = rows.filter(Q(created_at__lt=time) | Q(pk__lt=key), created_at__lte=time)
        except ValueError:
            raise _not_ours() from None
    page = list(rows.order_by("-created_at", "-pk")[: paging.limit + 1])
    return page[: paging.limit], _cursor(page[-2]) if len(page) > paging.limit else None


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
