"""Runs the command once, in a process group of its own, and leaves none of that group behind."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Callable
from contextlib import suppress

from agentrq.work.command import Command
from agentrq.work.errors import Failure
from foundation.terminal import Decoder

STDOUT, STDERR = 1, 2
DRAIN_SECONDS = 1
GRACE_SECONDS = 2

Listener = Callable[[int, str], None]


async def run(command: Command, prompt: str, variables: dict[str, str], listener: Listener) -> None:
    """Gives the listener each piece of text with its stream's number. Cancel it to end the command."""
    pipes = _Pipes(listener)
    transport = await _start(command, prompt, variables, pipes)
    try:
        if not await is_set_within(pipes.exited, command.timeout):
            raise Failure(f"The command timed out after {command.timeout:,.0f} s.")
        # A process that the command left running may keep the pipes open for ever.
        await is_set_within(pipes.closed, DRAIN_SECONDS)
    finally:
        try:
            await _end_group(transport.get_pid())
            await is_set_within(pipes.exited, DRAIN_SECONDS)
        finally:
            transport.close()
    _check_status(transport.get_returncode() or 0)


async def is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


class _Pipes(asyncio.SubprocessProtocol):
    """Unlike `asyncio.subprocess`, this tells the exit from the closing of the pipes."""

    def __init__(self, listener: Listener) -> None:
        self.exited, self.closed = asyncio.Event(), asyncio.Event()
        self._listener = listener
        self._decoders = {STDOUT: Decoder(), STDERR: Decoder()}

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._listener(fd, self._decoders[fd].decode(data))

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._listener(fd, self._decoders.pop(fd).decode(b""))
        if not self._decoders:
            self.closed.set()

    def process_exited(self) -> None:
        self.exited.set()


async def _start(
    command: Command, prompt: str, variables: dict[str, str], pipes: _Pipes
) -> asyncio.SubprocessTransport:
    # Input from a file cannot block us, whether or not the command reads it.
    with tempfile.TemporaryFile() as stdin:
        stdin.write(prompt.encode(errors="replace"))
        stdin.seek(0)
        try:
            transport, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: pipes,
                *command.arguments,
                stdin=stdin,
                cwd=command.folder,
                env=command.environment | variables,
                start_new_session=True,
            )
        except OSError as error:
            raise Failure(f"The command could not start: {error}") from None
    return transport


async def _end_group(group: int) -> None:
    if not _signal(group, signal.SIGTERM):
        return
    try:
        for _ in range(GRACE_SECONDS * 20):
            await asyncio.sleep(0.05)
            if not _signal(group, 0):
                break
    finally:
        _signal(group, signal.SIGKILL)


def _signal(group: int, number: int) -> bool:
    """Whether the group still has a process."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _check_status(status: int) -> None:
    if status < 0:
        raise Failure(f"The command was ended by signal {-status} ({signal.strsignal(-status)}).")
    if status:
        raise Failure(f"The command exited with status {status}.")
