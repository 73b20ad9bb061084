"""Calls are counted on the token's row, so that the limit holds across processes."""

import math
from datetime import timedelta

from django.conf import settings
from django.db.models import Case, F, Q, Value, When
from django.utils import timezone

from agentrq.api.access import Kind
from agentrq.api.errors import ApiError
from workspaces.models import Token

WINDOW = timedelta(minutes=1)


def count_call(token: Token) -> None:
    now, limit = timezone.now(), settings.API_CALLS_A_MINUTE
    row, is_over = Token.objects.filter(pk=token.pk), Q(calls_reset_at__lte=now)
    # For a worker, that time decides when its leases are renewed, which a call here does not do.
    seen = {} if Kind.of(token) == Kind.WORKER else {"last_seen_at": now}
    is_spent = token.calls >= limit and token.calls_reset_at > now
    if is_spent or not row.filter(is_over | Q(calls__lt=limit)).update(
        calls=Case(When(is_over, then=1), default=F("calls") + 1),
        calls_reset_at=Case(When(is_over, then=Value(now + WINDOW)), default=F("calls_reset_at")),
        **seen,
    ):
        reset_at = row.values_list("calls_reset_at", flat=True).get()
        seconds = max(math.ceil((reset_at - timezone.now()).total_seconds()), 1)
        message = f"This token has made its {limit:,} calls for the minute. Try again in {seconds} s."
        raise ApiError(429, message, Retry_After=str(seconds))
