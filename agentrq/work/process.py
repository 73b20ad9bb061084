"""Runs the command once, in a process group of its own, and leaves none of that group behind."""

import asyncio
import os
import shutil
import signal
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from agentrq.work.agents import KnownAgent
from agentrq.work.errors import Fatal, TaskFailed

STDOUT, STDERR = 1, 2
DRAIN_SECONDS = 1
GRACE_SECONDS = 2

Listener = Callable[[int, bytes], None]


@dataclass(frozen=True)
class Command:
    """The command that does the work, checked once at the start."""

    arguments: list[str]
    folder: Path
    timeout: float
    environment: dict[str, str] = field(repr=False)
    speaks_acp: bool = False
    # For one that does: which agent it is, if `--agent` said, and the mode that `--mode` chose.
    agent: KnownAgent | None = None
    mode: str = ""

    @classmethod
    def checked(cls, arguments: list[str], folder: Path, timeout: float, *, secret: str) -> "Command":
        if os.name != "posix":
            raise Fatal("`agentrq work` needs process groups. On Windows, run it in WSL.")
        if not os.access(folder, os.X_OK) or not folder.is_dir():
            raise Fatal(f"There is no folder {folder}, or it cannot be entered.")
        folder = folder.resolve()
        _check_program(arguments[0], folder)
        return cls(arguments, folder, timeout, _environment_without(secret) | {"PWD": str(folder)})


async def run(command: Command, prompt: str, variables: dict[str, str], listener: Listener) -> None:
    """Give the listener each chunk with its stream's number, then an empty one. Cancel it to end early."""
    pipes = _Pipes(listener)
    # Input from a file cannot block us, whether or not the command reads it.
    with tempfile.TemporaryFile() as stdin:
        stdin.write(prompt.encode(errors="replace"))
        stdin.seek(0)
        transport = await start(command, variables, pipes, stdin.fileno())
    try:
        if not await is_set_within(pipes.exited, command.timeout):
            raise TaskFailed(f"The command timed out after {command.timeout:,.0f} s.")
        # A process that the command left running may keep the pipes open for ever.
        await is_set_within(pipes.closed, DRAIN_SECONDS)
    finally:
        await end(transport, pipes.exited)
        await is_set_within(pipes.closed, DRAIN_SECONDS)
    if status := transport.get_returncode():
        raise TaskFailed(f"The command {ending_of(status)}.")


async def start(
    command: Command, variables: dict[str, str], pipes: asyncio.SubprocessProtocol, stdin: int
) -> asyncio.SubprocessTransport:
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
        raise TaskFailed(f"The command could not start: {error}") from None
    return transport


async def end(transport: asyncio.SubprocessTransport, exited: asyncio.Event) -> None:
    """End a command's whole process group, and close its pipes."""
    try:
        await _end_group(transport.get_pid())
        await is_set_within(exited, DRAIN_SECONDS)
    finally:
        transport.close()


def ending_of(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"


async def is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


class _Pipes(asyncio.SubprocessProtocol):
    """A command's pipes. Unlike `asyncio.subprocess`, this tells the exit from the closing of the pipes."""

    def __init__(self, listener: Listener) -> None:
        self.exited, self.closed = asyncio.Event(), asyncio.Event()
        self._listener = listener
        self._open = {STDOUT, STDERR}

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._listener(fd, data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        self._listener(fd, b"")
        self._open.remove(fd)
        if not self._open:
            self.closed.set()

    def process_exited(self) -> None:
        self.exited.set()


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
    """Signal the group, and return whether it still has a process."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _check_program(name: str, folder: Path) -> None:
    # The process starts in the folder, so that is where a relative path leads from.
    program = str(folder / name) if "/" in name else name
    if not shutil.which(program):
        raise Fatal(f"The command {program} was not found, or is not executable.")


def _environment_without(secret: str) -> dict[str, str]:
    """Copy the environment without any variable that holds the token, even as part of a URL."""
    return {
        name: value for name, value in os.environ.items() if name != "AGENTRQ_TOKEN" and secret not in value
    }
