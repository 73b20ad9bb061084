"""The ASGI application behind /mcp. The SDK answers each POST on its own; sessions and streams are rows."""

import asyncio
import logging
import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import urlsplit

import pydantic_core
from django.conf import settings
from django.db import Error as DatabaseError
from django.http.request import split_domain_port, validate_host
from mcp import types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentrq.mcp import stream
from agentrq.mcp.paging import is_model_client
from agentrq.mcp.server import CALL, CallContext, server_for, toolbox_for
from agentrq.mcp.stream import PERMISSION_REQUEST, receive_permission_request
from foundation import limits
from foundation.api.tools import Tool
from foundation.database.outages import explain
from foundation.database.threads import in_thread
from foundation.errors import Refused
from foundation.ids import ID_PATTERN
from foundation.llm.types import Json
from foundation.observability.spans import annotate
from tasks.external.reservations import note_call
from workspaces.tokens.services import find_token
from workspaces.tokens.sessions import Agent, close_session, find_session, open_session

logger = logging.getLogger(__name__)

_BESIDE_ARGUMENTS = {each.alias or name for name, each in types.CallToolRequestParams.model_fields.items()}
SESSION_HEADER = "Mcp-Session-Id"
_PATH = re.compile(f"/mcp(?:/({ID_PATTERN}))?/?")


class Rejected(Exception):
    """Ends a request with a JSON-RPC error, before it reaches the SDK."""

    def __init__(self, status: int, message: str, code: int = types.INVALID_REQUEST, **headers: str) -> None:
        super().__init__(message)
        error = {"jsonrpc": "2.0", "id": None, "error": {"code": code, "message": message}}
        self.response = JSONResponse(
            error, status, {name.replace("_", "-"): v for name, v in headers.items()}
        )


async def endpoint(scope: Scope, receive: Receive, send: Send) -> None:
    try:
        respond = await _responder(Request(scope, receive))
    except Rejected as rejection:
        respond = rejection.response
    except DatabaseError as error:
        logger.warning("An MCP request could not use the database: %s", error)
        respond = Rejected(503, explain(error), types.INTERNAL_ERROR).response
    except ClientDisconnect:
        return
    with suppress(ClientDisconnect):
        await respond(scope, receive, send)


async def _responder(request: Request) -> ASGIApp:
    annotate({"http.route": "/mcp"})
    check_addresses(request)
    agent = await in_thread(lambda: authenticate(request))
    if request.method == "POST":
        return await _post(request, agent)
    agent = await in_thread(lambda: in_session(agent, request))
    if request.method not in ("GET", "DELETE"):
        raise Rejected(405, "Use POST, GET or DELETE.", Allow="POST, GET, DELETE")
    if agent.session is None:
        raise Rejected(400, f"Send the {SESSION_HEADER} that initialize returned.")
    if request.method == "DELETE":
        await in_thread(lambda: close_session(agent))
        return Response()
    headers = {"Cache-Control": "no-store, no-transform", "X-Accel-Buffering": "no"}
    return StreamingResponse(stream.events(agent), media_type="text/event-stream", headers=headers)


async def _post(request: Request, agent: Agent) -> ASGIApp:
    listed = _listed_tools(request, agent)
    body = await read_body(request)
    message = await in_thread(lambda: parse_message(request, body))
    method, params = message.get("method"), _object(message.get("params"))
    if method == "initialize":
        name = str(_object(params.get("clientInfo")).get("name", ""))
        agent = Agent(agent.token, await in_thread(lambda: open_session(agent.token, name)))
    else:
        agent = await in_thread(lambda: in_session(agent, request))
    if agent.token.workspace_id and method == "server/discover":
        # A client that hears this falls back to a protocol version that has a stream for pushes.
        raise Rejected(400, "Use initialize, with protocol 2025-11-25 or older.", types.METHOD_NOT_FOUND)
    if agent.token.workspace_id and method == PERMISSION_REQUEST:
        return await _accept_permission_request(agent, params)
    if method == "tools/call" and "arguments" not in params and params.keys() - _BESIDE_ARGUMENTS:
        # The SDK would drop them, and call the tool with its defaults.
        raise Rejected(400, "Put the tool's arguments in params.arguments.", types.INVALID_PARAMS)
    # From protocol 2026-07-28 there is no session, and each request names its client.
    client = _object(_object(params.get("_meta")).get(types.CLIENT_INFO_META_KEY))
    name = agent.session.client_name if agent.session else str(client.get("name", ""))
    call = CallContext(replace(agent, is_model=_is_for_model(request, name)), asyncio.Event(), name, listed)
    # Only a stream can carry progress.
    is_wait = "waitSeconds" in _object(params.get("arguments")) and not call.agent.is_model
    return _through_sdk(call, body, as_stream=is_wait and "progressToken" in _object(params.get("_meta")))


def _listed_tools(request: Request, agent: Agent) -> list[Tool]:
    groups = " ".join(request.query_params.getlist("tools")).replace(",", " ").split()
    try:
        return toolbox_for(agent).listed(groups)
    except Refused as refusal:
        raise Rejected(400, str(refusal)) from None


def _is_for_model(request: Request, client_name: str) -> bool:
    """Whether results go to a model: the address says so, or else the client's name does."""
    choice = request.query_params.get("pages")
    if choice not in (None, "on", "off"):
        raise Rejected(400, "In the address, pages must be on or off.")
    return choice == "on" if choice else is_model_client(client_name)


async def _accept_permission_request(agent: Agent, params: Json) -> Response:
    """Store a gateway's permission request. The SDK would say 202 before anything was stored."""
    try:
        await in_thread(lambda: receive_permission_request(agent, params))
    except Refused as refusal:
        raise Rejected(400, str(refusal), types.INVALID_PARAMS) from None
    return Response(status_code=202)


def _through_sdk(call: CallContext, body: bytes, *, as_stream: bool) -> ASGIApp:
    async def respond(scope: Scope, receive: Receive, send: Send) -> None:
        agent, unread = call.agent, [body]

        async def replay() -> Message:
            if unread:
                return {"type": "http.request", "body": unread.pop()}
            await call.client_left.wait()
            return {"type": "http.disconnect"}

        async def send_with_session(message: Message) -> None:
            if agent.session and message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"mcp-session-id", agent.session.id.encode())]
            await send(message)

        leaving = asyncio.ensure_future(receive())
        leaving.add_done_callback(lambda _: call.client_left.set())
        server = server_for(is_worker=bool(agent.token.workspace_id))
        # A stateless manager keeps nothing, so one for each request needs no lifespan from the web server.
        manager = StreamableHTTPSessionManager(
            server, stateless=True, json_response=not as_stream, max_request_body_size=limits.REQUEST_BYTES
        )
        try:
            async with manager.run():
                await manager.handle_request({**scope, CALL: call}, replay, send_with_session)
        finally:
            leaving.cancel()

    return respond


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def check_addresses(request: Request) -> None:
    """Refuse an unknown host or origin. Django's own check does not reach these routes."""
    if not _is_our_host(request.headers.get("host", "")):
        raise Rejected(
            421, "Unknown Host. Set AGENTRQ_URL to this address, or add it to AGENTRQ_ALLOWED_HOSTS."
        )
    origin = request.headers.get("origin")
    if origin is not None and not _is_our_origin(origin, request.headers["host"]):
        raise Rejected(403, "Pages from this Origin may not call AgentRQ.")


def authenticate(request: Request) -> Agent:
    """Find the caller's token. One for another endpoint gets the same answer as one that does not exist."""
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
