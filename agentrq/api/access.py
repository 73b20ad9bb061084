"""Who is calling, and which kinds of token a route admits."""

from enum import StrEnum
from typing import cast

from django.http import HttpRequest
from ninja.security import HttpBearer

from foundation.accounts.actors import Actor
from foundation.errors import NotAllowed
from workspaces.models import Token
from workspaces.tokens import token_with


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
