"""MCP over a command's input and output. The SDK's own transport bounds neither what it reads, nor the
life of a process whose parent was killed."""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream, Process
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from foundation.text import one_line
from tasks.tools.servers import keeper
from tasks.tools.servers.targets import Target
from tasks.tools.servers.traffic import Traffic

INHERITED = ("HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TMPDIR", "TZ", "USER")
LOG_BYTES = 16_000
LAST_WORDS = 300
ENDING_SECONDS = 2 * keeper.GRACE_SECONDS + 3
_CLOSED = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)


@asynccontextmanager
async def command_transport(target: Target, traffic: Traffic) -> AsyncIterator[Any]:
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
async def _running(target: Target) -> AsyncIterator[Process]:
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
    """Many servers also print banners and logs here, which are passed over."""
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
