"""Says who calls the REST API, which kinds of token a route admits, and how often."""

import math
from datetime import timedelta
from enum import StrEnum
from typing import cast

from django.conf import settings
from django.db.models import F
from django.http import HttpRequest
from django.utils import timezone
from ninja.security import HttpBearer
from ninja.throttling import BaseThrottle

from foundation.accounts.actors import Actor
from foundation.api.errors import ApiError
from foundation.errors import NotAllowed
from workspaces.queries import token_below, token_past_its_minute
from workspaces.tokens.models import Token
from workspaces.tokens.services import token_with

WINDOW = timedelta(minutes=1)


class Kind(StrEnum):
    SUPERVISOR = "supervisor"
    READ_ONLY = "read-only"
    WORKER = "worker"
    SUBMIT_ONLY = "submit-only"

    @classmethod
    def of(cls, token: Token) -> "Kind":
        if token.is_submit_only:
            return cls.SUBMIT_ONLY
        if token.workspace_id:
            return cls.WORKER
        return cls.READ_ONLY if token.is_read_only else cls.SUPERVISOR


class Call(HttpRequest):
    token: Token
    kind: Kind
    actor: Actor


class Bearer(HttpBearer):
    """Admits a supervisor's token, a read-only one to read, and the kinds in `also`.

    It decides before any id is looked up, so a refusal says nothing of what exists.
    """

    def __init__(self, *also: Kind) -> None:
        super().__init__()
        self.also = also

    def admitted(self, method: str | None) -> list[Kind]:
        return [Kind.SUPERVISOR, *([Kind.READ_ONLY] if method == "GET" else []), *self.also]

    def authenticate(self, request: HttpRequest, token: str) -> Token | None:
        if (found := token_with(token.strip())) is None:
            return None
        call = cast(Call, request)
        # In the place of the actor of any login that came along in a cookie.
        call.token, call.kind, call.actor = found, Kind.of(found), found.actor
        if call.kind not in (admitted := self.admitted(call.method)):
            raise NotAllowed(f"A {call.kind} token cannot do this. It takes: {', '.join(admitted)}.")
        return found


class TokenThrottle(BaseThrottle):
    def allow_request(self, request: HttpRequest) -> bool:
        """Count the call on the token's row, so that the limit holds across processes.

        It refuses by raising, since all threads share this object and its `wait`.
        """
        _count_call(cast(Call, request).token)
        return True


def _count_call(token: Token) -> None:
    now, limit = timezone.now(), settings.API_CALLS_A_MINUTE
    # For a worker, that time decides when its leases are renewed, which a call here does not do.
    seen = {} if Kind.of(token) == Kind.WORKER else {"last_seen_at": now}
    is_spent = token.calls >= limit and token.calls_reset_at > now
    if is_spent or not (
        token_past_its_minute(token.id, now).update(calls=1, calls_reset_at=now + WINDOW, **seen)
        or token_below(token.id, limit).update(calls=F("calls") + 1, **seen)
    ):
        reset_at = Token.objects.values_list("calls_reset_at", flat=True).get(pk=token.pk)
        seconds = max(math.ceil((reset_at - timezone.now()).total_seconds()), 1)
        message = f"This token has made its {limit:,} calls for the minute. Try again in {seconds} s."
        raise ApiError(429, message, Retry_After=str(seconds))
