"""Who may come in, and with what. Each refusal is a JSON-RPC error."""

import re
from dataclasses import replace
from urllib.parse import urlsplit

import pydantic_core
from django.conf import settings
from django.http.request import split_domain_port, validate_host
from mcp import types
from starlette.requests import Request
from starlette.responses import JSONResponse

from foundation import limits
from foundation.ids import ID_PATTERN
from foundation.llm.types import Json
from tasks.outside.presence import note_call
from workspaces.sessions import Agent, find_session
from workspaces.tokens import find_token

SESSION_HEADER = "Mcp-Session-Id"
_PATH = re.compile(f"/mcp(?:/({ID_PATTERN}))?/?")


class Rejected(Exception):
    def __init__(self, status: int, message: str, code: int = types.INVALID_REQUEST, **headers: str) -> None:
        super().__init__(message)
        error = {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message}}
        self.response = JSONResponse(
            error, status, {name.replace("_", "-"): v for name, v in headers.items()}
        )


def check_addresses(request: Request) -> None:
    """Django's own check of the host does not reach these routes."""
    if not _is_our_host(request.headers.get("host", "")):
        raise Rejected(
            421, "Unknown Host. Set AGENTRQ_URL to this address, or add it to AGENTRQ_ALLOWED_HOSTS."
        )
    origin = request.headers.get("origin")
    if origin is not None and not _is_our_origin(origin, request.headers["host"]):
        raise Rejected(403, "Pages from this Origin may not call AgentRQ.")


def authenticate(request: Request) -> Agent:
    """A token for another endpoint gets the same answer as one that does not exist."""
    path = _PATH.fullmatch(request.scope["path"])
    if path is None:
        raise Rejected(404, "Use /mcp for the supervisor, or /mcp/<workspace id> for a worker.")
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    secret = request.query_params.get("token") or (bearer.strip() if scheme.lower() == "bearer" else "")
    token = find_token(secret, path[1])
    if token is None:
        advice = "Send a token made for this address, as ?token= or as Authorization: Bearer."
        raise Rejected(401, f"Unauthorized. {advice}", WWW_Authenticate="Bearer")
    return Agent(token, origin=f"{request.scope['scheme']}://{request.headers['host']}")


def in_session(agent: Agent, request: Request) -> Agent:
    if session_id := request.headers.get(SESSION_HEADER):
        session = find_session(agent.token, session_id)
        if session is None:
            # Gateways start a new session when they read these two words.
            raise Rejected(404, "Not Found: this session has ended. Initialize again.")
        agent = replace(agent, session=session)
    note_call(agent)
    return agent


async def read_body(request: Request) -> bytes:
    too_large = Rejected(413, f"The message is over the limit of {limits.REQUEST_BYTES:,} bytes.")
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limits.REQUEST_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limits.REQUEST_BYTES:
            raise too_large
    return bytes(body)


def parse_message(request: Request, body: bytes) -> Json:
    if not request.headers.get("content-type", "").lower().startswith("application/json"):
        raise Rejected(415, "Send the message with Content-Type: application/json.")
    try:
        message = pydantic_core.from_json(body, allow_inf_nan=False)
    except ValueError as error:
        raise Rejected(400, f"Parse error: {error}", types.PARSE_ERROR) from None
    if not isinstance(message, dict):
        raise Rejected(400, "Send one JSON-RPC message, as an object.")
    return message


def _is_our_host(host: str) -> bool:
    domain, _ = split_domain_port(host)
    return bool(domain) and validate_host(domain, settings.ALLOWED_HOSTS)


def _is_our_origin(origin: str, host: str) -> bool:
    try:
        address = urlsplit(origin).netloc
    except ValueError:
        return False
    # With every host allowed, the list says nothing about which pages are ours.
    return address == host or ("*" not in settings.ALLOWED_HOSTS and _is_our_host(address))
