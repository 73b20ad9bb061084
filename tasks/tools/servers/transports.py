"""MCP over a command's input and output, or over HTTP, with a bound on what is read."""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
import httpx2
from anyio.abc import ByteReceiveStream, Process
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from foundation import limits
from foundation.addresses import public_address
from foundation.text import one_line
from tasks.tools.servers import keeper
from tasks.tools.servers.sessions import ServerFailed, ServerTarget

INHERITED = ("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER")
LOG_BYTES = 16_000
LAST_WORDS = 300
ENDING_SECONDS = 2 * keeper.GRACE_SECONDS + 3
_CLOSED = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)
_HINTS = {
    401: "Check its headers.",
    403: "Check its headers.",
    404: "Check its address, which often ends in /mcp.",
    405: "It must speak streamable HTTP, not the older SSE transport.",
}


class Traffic:
    """What a transport notices, and the SDK would hide."""

    def __init__(self) -> None:
        self.problem = ""
        self._bytes = 0

    def begin_call(self) -> None:
        self.problem, self._bytes = "", 0

    def count(self, received: bytes) -> None:
        self._bytes += len(received)
        if self._bytes > limits.SERVER_BYTES_A_CALL:
            raise self.failure(f"It sent more than {limits.SERVER_BYTES_A_CALL:,} bytes.")

    def failure(self, problem: str) -> ServerFailed:
        self.problem = problem
        return ServerFailed(problem)


@asynccontextmanager
async def command_transport(target: ServerTarget, traffic: Traffic) -> AsyncIterator[Any]:
    """Run a command. The SDK's transport bounds neither what it reads, nor an orphaned process's life."""
    to_client, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()
    log = bytearray()

    async def read(process: Process) -> None:
        assert process.stdout
        with to_client, suppress(*_CLOSED):
            await _read_messages(process.stdout, to_client, traffic)
            with anyio.move_on_after(ENDING_SECONDS):
                await process.wait()
                await is_logged.wait()
            traffic.problem = _why_it_ended(process.returncode, target.scrubbed(log.decode(errors="replace")))

    async def read_log(process: Process) -> None:
        assert process.stderr
        async for piece in process.stderr:
            log.extend(piece)
            del log[:-LOG_BYTES]
            # A flood then waits in the pipe, instead of taking a core.
            await anyio.sleep(0.005)
        is_logged.set()

    is_logged = anyio.Event()
    with to_client, incoming, outgoing, from_client:
        async with _running(target) as process, anyio.create_task_group() as group:
            group.start_soon(read, process)
            group.start_soon(read_log, process)
            group.start_soon(_write_messages, process, from_client)
            try:
                yield incoming, outgoing
            finally:
                group.cancel_scope.cancel()


@asynccontextmanager
async def _running(target: ServerTarget) -> AsyncIterator[Process]:
    environment = {name: os.environ[name] for name in INHERITED if name in os.environ} | target.secrets
    theirs, ours = os.pipe()
    with os.fdopen(theirs, "rb") as their_end, os.fdopen(ours, "wb") as lifeline:
        command = [sys.executable, "-I", "-S", keeper.__file__, str(theirs), *target.command]
        with anyio.CancelScope(shield=True):
            # A session of its own keeps the terminal's Ctrl-C away from the keeper, which must clean up.
            process = await anyio.open_process(
                command, env=environment, pass_fds=[theirs], start_new_session=True
            )
        their_end.close()
        try:
            yield process
        finally:
            lifeline.close()
            with anyio.move_on_after(ENDING_SECONDS, shield=True):
                await process.aclose()


async def _read_messages(
    output: ByteReceiveStream, to_client: MemoryObjectSendStream[SessionMessage | Exception], traffic: Traffic
) -> None:
    """Pass on a server's messages, and skip the banners and logs that many also print."""
    unread = bytearray()
    async for piece in output:
        traffic.count(piece)
        unread += piece
        if b"\n" in piece:
            *lines, unread = unread.split(b"\n")
            for line in lines:
                if b'"jsonrpc"' in line and (message := _message_in(line)):
                    await to_client.send(message)


def _message_in(line: bytearray) -> SessionMessage | None:
    try:
        text = line.decode(errors="replace")
        return SessionMessage(jsonrpc_message_adapter.validate_json(text, by_name=False))
    except ValueError:
        return None


async def _write_messages(process: Process, from_client: MemoryObjectReceiveStream[SessionMessage]) -> None:
    assert process.stdin
    async for each in from_client:
        line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
        # If the server has ended, the reader finds out why.
        with suppress(*_CLOSED):
            await process.stdin.send(f"{line}\n".encode())


def _why_it_ended(status: int | None, log: str) -> str:
    last_words = one_line(" ".join(log.split())[-LAST_WORDS:], LAST_WORDS)
    if status == keeper.NOT_STARTED:
        return f"Its command did not start: {last_words}"
    ending = "It closed its output" if status is None else f"It ended with status {status}"
    return f"{ending}: {last_words}" if last_words else f"{ending}."


@asynccontextmanager
async def http_transport(target: ServerTarget, traffic: Traffic) -> AsyncIterator[Any]:
    async with (
        _Http(target, traffic) as http,
        streamable_http_client(
            target.url, http_client=http, max_sse_event_size=limits.SERVER_BYTES_A_CALL
        ) as streams,
    ):
        yield streams


class _Http(httpx2.AsyncClient):
    def __init__(self, target: ServerTarget, traffic: Traffic) -> None:
        super().__init__(
            # Compression would get past the count of bytes.
            headers={**target.secrets, "Accept-Encoding": "identity"},
            # The connection has one deadline for the whole call.
            timeout=None,
            transport=None if target.may_be_private else _PublicOnly(),
            event_hooks={"response": [self._watch]},
        )
        self._traffic = traffic

    async def _watch(self, response: httpx2.Response) -> None:
        if response.headers.get("Content-Encoding", "identity") != "identity":
            raise self._traffic.failure("It compressed its answer, though it was asked not to.")
        if response.request.method == "POST" and response.is_error:
            status, is_in_session = response.status_code, "Mcp-Session-Id" in response.request.headers
            hint = "It has ended the session." if status == 404 and is_in_session else _HINTS.get(status, "")
            self._traffic.problem = f"It answered with HTTP {status}. {hint}".strip()
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Counted(response.stream, self._traffic)


class _Counted(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, traffic: Traffic) -> None:
        self._stream, self._traffic = stream, traffic

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for piece in self._stream:
            self._traffic.count(piece)
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()


class _PublicOnly(httpx2.AsyncHTTPTransport):
    """Connects to the very address that was checked, so that a second look-up cannot give another."""

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        address = await anyio.to_thread.run_sync(public_address, host, abandon_on_cancel=True)
        pinned = httpx2.Request(
            request.method,
            request.url.copy_with(host=address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": host},
        )
        return await super().handle_async_request(pinned)
