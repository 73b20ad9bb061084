"""One MCP session at a time, replaced whenever it breaks. Calls wait for the next one."""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, TypeVar

import httpx2
from mcp import Client, Method
from mcp.client.extension import ClientExtension, NotificationBinding
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError
from mcp.types import INTERNAL_ERROR, METHOD_NOT_FOUND, CallToolResult, Implementation, TextContent
from pydantic import AliasChoices, AliasPath, BaseModel, Field

from agentrq.work.errors import Console, Fatal, Refusal
from foundation.text import storable
from tasks.external.protocol import WORK_COMMAND, Request

Reply = TypeVar("Reply", bound=BaseModel)
CALL_SECONDS = 120
HANDSHAKE_SECONDS = 30
# Well below the minute of silence after which the server gives a run up.
LONGEST_PAUSE = 10
SERVER_ERROR_PAUSES = (1, 2, 4, 8)
SESSION_HEADER = "Mcp-Session-Id"
UNAVAILABLE = (429, 502, 503, 504)
# It does not quote the URL, which may hold a token anywhere.
BAD_URL = (
    "The URL must look like http://HOST:PORT/mcp/WORKSPACE_ID. Copy it from the workspace's Connect tab."
)
OLDER_SERVER = "The server runs an older AgentRQ than this command. Upgrade it."
CHANNEL = "notifications/claude/channel"


@dataclass(frozen=True)
class Address:
    """A workspace's URL, with its token taken out."""

    url: str
    token: str = field(repr=False)

    @classmethod
    def parse(cls, text: str, fallback_token: str) -> "Address":
        url = _workspace_url(text)
        token = (url.params.get("token") or fallback_token).strip()
        if not token:
            raise Fatal("There is no token. Set AGENTRQ_TOKEN, or add ?token=... to the URL.")
        if not re.fullmatch("[!-~]+", token):
            raise Fatal("The token has characters that no token has. Copy it again.")
        return cls(str(url.copy_with(userinfo=b"", query=None, fragment=None)), token)


class Push(BaseModel):
    """The server's hint of a stop, a message or an answer. The job that it is for asks what has happened."""

    # A permission's id begins with its task's.
    subject: str = Field(validation_alias=AliasChoices("task_id", "request_id", AliasPath("meta", "chat_id")))


class Pushes(ClientExtension):
    identifier = "agentrq/work"

    def __init__(self, on_news: Callable[[str], None]) -> None:
        self._on_news = on_news

    def notifications(self) -> Sequence[NotificationBinding[Any]]:
        methods = (CHANNEL, f"{CHANNEL}/cancel", f"{CHANNEL}/permission")
        return [NotificationBinding(method=each, params_type=Push, handler=self._heard) for each in methods]

    async def _heard(self, push: Push) -> None:
        self._on_news(push.subject.partition("-")[0])


class WatchedHttpClient(httpx2.AsyncClient):
    def __init__(self, address: Address, on_trouble: Callable[[], None]) -> None:
        super().__init__(
            headers={"Authorization": f"Bearer {address.token}"},
            timeout=httpx2.Timeout(15, write=120, read=300),
            limits=httpx2.Limits(max_connections=None, keepalive_expiry=2),
        )
        self.session_id = ""
        self.problem = ""
        self.is_denied = False
        self._on_trouble = on_trouble

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            response = await super().send(request, **options)
        except httpx2.RequestError as error:
            self._note(str(error) or type(error).__name__)
            raise
        self.session_id = response.headers.get(SESSION_HEADER, self.session_id)
        status = response.status_code
        self.is_denied = self.is_denied or status == 401
        if status in (401, *UNAVAILABLE) or (status >= 400 and not self.session_id):
            await response.aclose()
            self._note(f"HTTP {status} {response.reason_phrase}")
            raise httpx2.RequestError(self.problem)
        return response

    def _note(self, problem: str) -> None:
        self.problem = problem
        self._on_trouble()


class Connection:
    def __init__(
        self, address: Address, console: Console, pushes: Pushes, on_connect: Callable[[], None]
    ) -> None:
        self._address, self._console, self._pushes, self._on_connect = address, console, pushes, on_connect
        self._client: Client | None = None
        self._is_up, self._is_broken = asyncio.Event(), asyncio.Event()
        self._session_id = ""

    async def keep_open(self) -> None:
        """Reconnect until a `Fatal`.

        A first connection that fails is more likely a wrong URL than an outage.
        """
        pause = 0.5
        while True:
            previous = self._session_id
            problem = await self._hold_session()
            if not self._session_id:
                raise Fatal(
                    f"Cannot connect to {self._address.url} ({problem}). Check the URL and the server."
                )
            if self._session_id != previous:
                self._console.say(f"Lost the connection ({problem}). Reconnecting.")
                pause = 0.5
            await asyncio.sleep(pause * random.uniform(0.5, 1))
            pause = min(pause * 2, LONGEST_PAUSE)

    async def call(self, tool: str, **arguments: object) -> CallToolResult:
        """Call a tool, retrying through any outage, so the server may see a call twice."""
        arguments = {name: self._sendable(v) if isinstance(v, str) else v for name, v in arguments.items()}
        result = await self._send(lambda to: to.call_tool(tool, arguments, read_timeout_seconds=CALL_SECONDS))
        if result.is_error:
            raise Refusal(text_of(result))
        return result

    async def request(self, request: Request, answer_type: type[Reply]) -> Reply:
        """Send a request that is not a tool, retrying as `call` does."""
        request = request.model_validate_json(self._sendable(request.model_dump_json()))
        method = Method(request.method, type(request), answer_type)
        return await self._send(lambda to: to.request(method, request, read_timeout_seconds=CALL_SECONDS))

    async def end_session(self) -> None:
        """Close the session, which frees a task that is only reserved.

        A broken one is left open, to keep its runs.
        """
        if self._client:
            async with WatchedHttpClient(self._address, on_trouble=lambda: None) as http:
                with suppress(httpx2.RequestError):
                    await http.delete(self._address.url, headers={SESSION_HEADER: self._session_id})

    def _sendable(self, text: str) -> str:
        """Replace what UTF-8 cannot hold, and the token, which an agent may find in a file."""
        return storable(text).replace(self._address.token, "[token]")

    async def _send(self, message: Callable[[Client], Awaitable[Reply]]) -> Reply:
        pauses = list(SERVER_ERROR_PAUSES)
        while True:
            try:
                return await self._deliver(message)
            except MCPError as error:
                if error.error.code == METHOD_NOT_FOUND:
                    raise Fatal(OLDER_SERVER) from None
                if error.error.code != INTERNAL_ERROR or not pauses:
                    raise Refusal(error.error.message) from None
                await asyncio.sleep(pauses.pop(0))

    async def _deliver(self, message: Callable[[Client], Awaitable[Reply]]) -> Reply:
        while True:
            while not (client := self._client):
                await self._is_up.wait()
            try:
                return await message(client)
            except (ConnectionClosedError, RequestTimeoutError, SessionNotFoundError):
                if client is self._client:
                    self._break()

    async def _hold_session(self) -> str:
        """Keep one session open, and return why it ended or never began."""
        problem = "no answer"
        self._is_broken.clear()
        async with WatchedHttpClient(self._address, on_trouble=self._break) as http:
            try:
                async with self._new_client(http) as client:
                    await self._share(client, http.session_id)
            except* (MCPError, httpx2.HTTPError, ValueError):
                problem = "no answer in MCP"
        if http.is_denied:
            raise Fatal("The server refused the token: it is wrong, revoked, or for another workspace.")
        return http.problem or problem

    async def _share(self, client: Client, session_id: str) -> None:
        if self._is_broken.is_set():
            return
        if self._session_id:
            self._console.say("Reconnected.")
        self._client, self._session_id = client, session_id
        self._is_up.set()
        self._on_connect()
        try:
            await self._is_broken.wait()
        finally:
            self._break()

    def _break(self) -> None:
        self._client = None
        self._is_up.clear()
        self._is_broken.set()

    def _new_client(self, http: WatchedHttpClient) -> Client:
        transport = streamable_http_client(
            self._address.url, http_client=http, terminate_on_close=False, keep_open_on_network_error=True
        )
        return Client(
            transport,
            mode="legacy",  # only the handshake leads to a stream of pushes
            client_info=Implementation(name=WORK_COMMAND, version=version("agentrq")),
            extensions=[self._pushes],
            read_timeout_seconds=HANDSHAKE_SECONDS,
            validate_tool_results=False,
        )


def text_of(result: CallToolResult) -> str:
    return "".join(block.text for block in result.content if isinstance(block, TextContent))


def _workspace_url(text: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text.strip())
        has_server = url.scheme in ("http", "https") and url.host and 0 <= (url.port or 0) <= 65535
    except (httpx2.InvalidURL, UnicodeError):
        raise Fatal(BAD_URL) from None
    if not has_server or not re.search("/mcp/[0-9A-Za-z]{11}/?$", url.path):
        raise Fatal(BAD_URL)
    return url
