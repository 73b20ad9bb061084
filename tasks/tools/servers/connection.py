"""One session with a server, for code that is not async. The SDK runs in a thread of its own."""

import asyncio
import json
import threading
import time
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from importlib.metadata import version
from typing import Any, Literal, TypeVar

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types import METHOD_NOT_FOUND, UNSUPPORTED_PROTOCOL_VERSION, Implementation, Tool

from foundation import limits
from foundation.errors import Refused
from foundation.llm.json_text import as_object, as_objects
from foundation.llm.types import Json
from foundation.text import one_line
from tasks.tools.servers.sessions import ServerFailed, ServerTarget
from tasks.tools.servers.transports import Traffic, command_transport, http_transport

T = TypeVar("T")
Action = Callable[[Client], Awaitable[Any]]
LOOK_SECONDS = 0.2
PROBLEM = 600
# What the SDK says for an HTTP error without a message.
_STAND_INS = ("Not Found", "Server returned an error response", "Session terminated")


class Connection:
    """A session with a server. Its methods raise ServerFailed, and give away no secret."""

    def __init__(self, target: ServerTarget, lost: threading.Event) -> None:
        self._target, self._lost, self._traffic = target, lost, Traffic()
        self._actions: asyncio.Queue[tuple[Action, Future[Any]]] = asyncio.Queue()
        self._thread = ExitStack()
        self._portal = self._thread.enter_context(start_blocking_portal())
        self._session = self._portal.start_task_soon(self._hold_session)

    @property
    def is_open(self) -> bool:
        has_exited = bool(self._target.command and self._traffic.problem)
        return not (self._session.done() or has_exited)

    def list_tools(self) -> list[Tool]:
        told = ("title", "description", "input_schema")
        return [
            tool.model_copy(update={name: self._target.scrubbed_json(getattr(tool, name)) for name in told})
            for tool in self._do(_all_tools)
        ]

    def call(self, name: str, arguments: Json) -> str:
        result = self._do(lambda client: client.call_tool(name, arguments))
        text = self._target.scrubbed(text_of(result))
        if result.is_error:
            raise ServerFailed(text or "It gave no reason.")
        return text

    def close(self) -> None:
        """End the session, and wait until a command's processes have ended."""
        self._session.cancel()
        self._thread.close()

    def _do(self, action: Callable[[Client], Awaitable[T]]) -> T:
        answer: Future[T] = Future()
        awaited: list[Future[Any]] = [answer, self._session]
        self._portal.call(self._actions.put_nowait, (action, answer))
        deadline = time.monotonic() + self._target.timeout_seconds
        while not wait(awaited, LOOK_SECONDS, FIRST_COMPLETED).done:
            if self._lost.is_set() or time.monotonic() > deadline:
                self.close()
                seconds = f"{self._target.timeout_seconds:g} s"
                raise ServerFailed(
                    "It was stopped." if self._lost.is_set() else f"No answer within {seconds}."
                )
        if error := (answer if answer.done() else self._session).exception():
            raise ServerFailed(one_line(self._target.scrubbed(self._explain(error)), PROBLEM))
        return answer.result()

    async def _hold_session(self) -> None:
        """Serve calls, trying the handshake first: only it keeps state, and old servers know no other."""
        try:
            await self._serve("legacy")
        except Exception as error:
            cause = _first_cause(error)
            if not isinstance(cause, MCPError) or cause.code not in (
                METHOD_NOT_FOUND,
                UNSUPPORTED_PROTOCOL_VERSION,
            ):
                raise
            await self._serve("auto")

    async def _serve(self, mode: Literal["legacy", "auto"]) -> None:
        transport = command_transport if self._target.command else http_transport
        async with Client(
            transport(self._target, self._traffic),
            mode=mode,
            client_info=Implementation(name="agentrq", version=version("agentrq")),
            validate_tool_results=False,
            middleware=[_mend_listing],
        ) as client:
            while True:
                action, answer = await self._actions.get()
                self._traffic.begin_call()
                try:
                    answer.set_result(await action(client))
                except (ConnectionClosedError, SessionNotFoundError):
                    raise
                except (MCPError, ValueError) as error:
                    answer.set_exception(error)

    def _explain(self, error: BaseException) -> str:
        cause = _first_cause(error)
        if problem := self._traffic.problem:
            has_own_words = type(cause) is MCPError and str(cause) not in _STAND_INS
            return f"{problem} {cause}" if has_own_words else problem
        if isinstance(cause, ServerFailed | Refused | MCPError):
            return str(cause)
        if isinstance(cause, httpx2.HTTPError | OSError):
            return f"The connection to it failed: {str(cause) or type(cause).__name__}"
        return "Its answer is not valid MCP."


async def _all_tools(client: Client) -> list[Tool]:
    tools: list[Tool] = []
    cursor = None
    while len(tools) <= limits.TOOLS_A_SERVER:
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor) or not page.tools:
            break
    return tools


async def _mend_listing(context: Any, call_next: Callable[[Any], Awaitable[Any]]) -> Any:
    """Mend careless schemas in a list of tools, or the SDK would refuse the whole list."""
    result = await call_next(context)
    if context.method != "tools/list" or not isinstance(result, Mapping):
        return result
    tools = [tool for tool in as_objects(result.get("tools")) if isinstance(tool.get("name"), str)]
    return {**result, "tools": [_mended(tool) for tool in tools]}


def _mended(tool: Json) -> Json:
    schema = as_object(tool.get("inputSchema")) | {"type": "object"}
    schema["properties"] = {
        name: as_object(each) for name, each in as_object(schema.get("properties")).items()
    }
    if not isinstance(schema.get("required"), list):
        schema.pop("required", None)
    return {name: value for name, value in tool.items() if name != "outputSchema"} | {"inputSchema": schema}


def _first_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def text_of(result: types.CallToolResult) -> str:
    """Write a result as text. Structured content repeats the text, so it serves only if there is none."""
    parts = [_part(block) for block in result.content]
    has_text = any(isinstance(block, types.TextContent) and block.text for block in result.content)
    if result.structured_content is not None and not has_text:
        parts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return "\n\n".join(filter(None, parts))


def _part(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[{resource.uri}]\n{resource.text}"
        case types.EmbeddedResource():
            return f"[{block.resource.uri} is not text, and was left out.]"
        case types.ResourceLink():
            return f"[A link to {block.name}: {block.uri}]"
    return f"[Content of type {block.mime_type} was left out.]"
