"""Who is calling, and which kinds of token a route admits."""

from collections.abc import Collection
from enum import StrEnum
from typing import cast

from django.http import HttpRequest
from ninja.security.base import AuthBase

from agentrq.api.errors import ApiError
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


def authenticate(request: HttpRequest) -> Call:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    token = token_with(secret.strip()) if scheme.lower() == "bearer" else None
    if token is None:
        advice = "Send a token that is in force, as Authorization: Bearer TOKEN."
        raise ApiError(401, advice, WWW_Authenticate="Bearer")
    call = cast(Call, request)
    # In the place of the actor of any login that came along in a cookie.
    call.token, call.kind, call.actor = token, Kind.of(token), token.actor
    return call


class Bearer(AuthBase):
    """It decides before any id is looked up, so a refusal says nothing of what exists."""

    openapi_type = "http"
    openapi_scheme = "bearer"

    def __init__(self, admitted: Collection[Kind]) -> None:
        super().__init__()
        self.admitted = admitted

    def __call__(self, request: HttpRequest) -> bool:
        kind = cast(Call, request).kind
        if kind not in self.admitted:
            raise NotAllowed(f"A {kind} token cannot do this. It takes: {', '.join(self.admitted)}.")
        return True
