"""Calls are counted on the token's row, so that the limit holds across processes."""

import math
from datetime import datetime, timedelta
from typing import cast

from django.conf import settings
from django.db.models import F, QuerySet
from django.http import HttpRequest
from django.utils import timezone
from ninja.throttling import BaseThrottle

from agentrq.api.access import Call, Kind
from agentrq.api.errors import ApiError
from foundation.prepared import prepared
from workspaces.models import Token

WINDOW = timedelta(minutes=1)


class TokenThrottle(BaseThrottle):
    def allow_request(self, request: HttpRequest) -> bool:
        """Count the call. It refuses by raising, since all threads share this object and its `wait`."""
        _count_call(cast(Call, request).token)
        return True


def _count_call(token: Token) -> None:
    now, limit = timezone.now(), settings.API_CALLS_A_MINUTE
    # For a worker, that time decides when its leases are renewed, which a call here does not do.
    seen = {} if Kind.of(token) == Kind.WORKER else {"last_seen_at": now}
    is_spent = token.calls >= limit and token.calls_reset_at > now
    if is_spent or not (
        _past_its_minute(token.id, now).update(calls=1, calls_reset_at=now + WINDOW, **seen)
        or _below(token.id, limit).update(calls=F("calls") + 1, **seen)
    ):
        reset_at = Token.objects.values_list("calls_reset_at", flat=True).get(pk=token.pk)
        seconds = max(math.ceil((reset_at - timezone.now()).total_seconds()), 1)
        message = f"This token has made its {limit:,} calls for the minute. Try again in {seconds} s."
        raise ApiError(429, message, Retry_After=str(seconds))


@prepared
def _past_its_minute(token_id: str, now: datetime) -> QuerySet[Token]:
    return Token.objects.filter(pk=token_id, calls_reset_at__lte=now)


@prepared
def _below(token_id: str, limit: int) -> QuerySet[Token]:
    return Token.objects.filter(pk=token_id, calls__lt=limit)
