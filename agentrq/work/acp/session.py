"""An agent's process and one conversation in it: starting, logging in, choosing the mode, and ending."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar, cast

import acp
from acp import RequestError, schema
from acp.connection import StreamDirection, StreamEvent

from agentrq.work import process
from agentrq.work.agents import agent_called, limit_in_error, usage_limit
from agentrq.work.errors import Fatal, TaskFailed
from agentrq.work.process import Command
from agentrq.work.screen import Screen
from foundation.text import one_line

T = TypeVar("T")
Opened = schema.NewSessionResponse | schema.ResumeSessionResponse | schema.LoadSessionResponse

# Long enough for `npx` to download an agent.
START_SECONDS = 180
# The SDK would keep a line in memory however long it grew.
MESSAGE_MEGABYTES = 64
LOGIN_NEEDED = RequestError.auth_required().code
# Gemini CLI passes on the HTTP status.
LIMIT_REACHED = (RequestError.quota_exceeded().code, 429)
# What agents that we do not know tend to call the mode in which they ask.
ASKING_MODES = ("default", "read-only")
# Without these, the agents would write their notices into the answer.
_CAPABILITIES = schema.ClientCapabilities(
    session=schema.ClientSessionCapabilities(
        notices=schema.NoticeCapabilities(), compaction=schema.CompactionCapabilities()
    )
)


class Session:
    """One agent process. `client` takes its updates and permission requests, and `log` its standard error."""

    def __init__(self, command: Command, client: object, log: Callable[[str], None]) -> None:
        self.id = self.mode = ""
        self.title = command.agent.title if command.agent else Path(command.arguments[0]).name
        # The latest answer as it was sent. The SDK drops the counts of tokens that agents put in it.
        self.raw_answer: dict[str, Any] = {}
        self._command, self._client, self._known = command, client, command.agent
        self._pipes = _Pipes(Screen(log))
        self._transport: asyncio.SubprocessTransport | None = None
        self._capabilities = schema.AgentCapabilities()
        self._login = "Log in with its own command"

    async def start(self, variables: dict[str, str]) -> None:
        """Start the program, and check that it speaks the protocol and is logged in."""
        self._transport = await process.start(self._command, variables, self._pipes, asyncio.subprocess.PIPE)
        self._agent = acp.connect_to_agent(
            cast(acp.Client, self._client), self._pipes.stdin, self._pipes.stdout, observers=[self._observe]
        )
        ours = schema.Implementation(name="agentrq", title="AgentRQ", version=version("agentrq"))
        hello = await self._ask(self._agent.initialize(acp.PROTOCOL_VERSION, _CAPABILITIES, ours))
        if hello.protocol_version != acp.PROTOCOL_VERSION:
            raise TaskFailed(f"{self.title} speaks version {hello.protocol_version} of the protocol, not 1.")
        self._learn_from(hello)
        if self._capabilities.auth and self._capabilities.auth.status:
            with suppress(TaskFailed):
                if (await self._ask(self._agent.auth_status())).state == "unauthenticated":
                    raise self._logged_out()

    async def open(self, earlier_id: str = "") -> bool:
        """Continue the earlier conversation if the agent can, or else begin one. Returns whether it could."""
        opened = await self._reopen(earlier_id) if earlier_id else None
        self.id = earlier_id
        if opened is None:
            opened = await self._ask(self._agent.new_session(str(self._command.folder), mcp_servers=[]))
            self.id = opened.session_id
        await self._choose_mode(opened)
        return not isinstance(opened, schema.NewSessionResponse)

    async def prompt(self, text: str) -> str:
        """Run one turn, and return why the agent ended it."""
        self.raw_answer = {}
        answer = await self._ask(
            self._agent.prompt(self.id, [schema.TextContentBlock(type="text", text=text)]), seconds=None
        )
        return answer.stop_reason

    async def cancel(self) -> None:
        """Ask the agent to end its turn. One that has died or no longer reads cannot be asked."""
        with suppress(ConnectionError, TimeoutError):
            await asyncio.wait_for(self._agent.cancel(self.id), process.DRAIN_SECONDS)

    async def close(self) -> None:
        """Let the agent save its conversation and exit, then end whatever is left of its process group."""
        if self._transport is None:
            return
        transport, self._transport = self._transport, None
        try:
            assert self._pipes.stdin
            self._pipes.stdin.close()
            await process.is_set_within(self._pipes.exited, process.DRAIN_SECONDS)
        finally:
            await process.end(transport, self._pipes.exited)
            with suppress(ConnectionError):
                await self._agent.close()

    def _learn_from(self, hello: schema.InitializeResponse) -> None:
        self._capabilities = hello.agent_capabilities or self._capabilities
        if about := hello.agent_info:
            self._known = self._known or agent_called(about.name)
            self.title = self._known.title if self._known else one_line(about.title or about.name, 80)
        if self._known:
            self._login = self._known.login
        elif hello.auth_methods:
            ways = (one_line(each.description or each.name, 120).rstrip(".") for each in hello.auth_methods)
            self._login = f"It offers: {'; '.join(ways)}. Do that"

    async def _reopen(self, session_id: str) -> Opened | None:
        can, folder = self._capabilities, str(self._command.folder)
        # It may have been held on another computer, or been cleared away since.
        with suppress(TaskFailed):
            if can.session_capabilities and can.session_capabilities.resume:
                return await self._ask(self._agent.resume_session(session_id, folder, mcp_servers=[]))
            if can.load_session:
                return await self._ask(self._agent.load_session(folder, session_id, mcp_servers=[]))
        return None

    async def _choose_mode(self, opened: Opened) -> None:
        """Set the mode. A conversation may begin, or have been left, in one that asks nobody."""
        option = next((each for each in opened.config_options or () if each.category == "mode"), None)
        offered = [mode.id for mode in opened.modes.available_modes] if opened.modes else _values_of(option)
        usual = next((mode for mode in ASKING_MODES if mode in offered), "")
        self.mode = self._command.mode or (self._known.asking_mode if self._known else usual)
        if not self.mode:
            return
        if self.mode not in offered:
            others = f"Choose one with --mode: {', '.join(offered)}." if offered else "It has no modes."
            raise Fatal(f"{self.title} has no mode “{self.mode}”. {others}")
        if opened.modes:
            await self._ask(self._agent.set_session_mode(self.id, self.mode))
        elif option:
            await self._ask(self._agent.set_config_option(option.id, self.id, self.mode))

    async def _ask(self, request: Awaitable[T], seconds: float | None = START_SECONDS) -> T:
        """Await an answer, and turn each way of not getting one into an error of ours."""
        try:
            async with asyncio.timeout(seconds):
                return await request
        except RequestError as error:
            raise self._meaning_of(error) from None
        except TimeoutError:
            raise TaskFailed(f"{self.title} did not answer within {START_SECONDS} s.") from None
        except ValueError:
            raise TaskFailed(f"{self.title} gave an answer that is not the Agent Client Protocol.") from None
        except ConnectionError:
            if self._pipes.is_flooded:
                raise TaskFailed(f"{self.title} sent a message of over {MESSAGE_MEGABYTES} MB.") from None
            await process.is_set_within(self._pipes.exited, process.DRAIN_SECONDS)
            await process.is_set_within(self._pipes.logged, process.DRAIN_SECONDS)
            status = self._transport.get_returncode() if self._transport else None
            ending = "closed its output" if status is None else process.ending_of(status)
            raise TaskFailed(f"{self.title} {ending} before it had answered.") from None

    def _meaning_of(self, error: RequestError) -> Exception:
        data = error.data if isinstance(error.data, dict) else {}
        message = " ".join(str(part) for part in (error, data.get("details") or data.get("message")) if part)
        if error.code == LOGIN_NEEDED:
            return self._logged_out()
        if error.code in LIMIT_REACHED:
            return usage_limit(message, data.get("resetsAt"))
        return limit_in_error(message) or TaskFailed(f"{self.title} reported an error: {message}")

    def _logged_out(self) -> Fatal:
        return Fatal(f"{self.title} is not logged in. {self._login}, then start `agentrq work` again.")

    def _observe(self, event: StreamEvent) -> None:
        result = event.message.get("result")
        if event.direction == StreamDirection.INCOMING and isinstance(result, dict):
            self.raw_answer = result


class _Pipes(asyncio.subprocess.SubprocessStreamProtocol):
    """Streams for the SDK that end when the agent does, even if a child of its own keeps them open."""

    def __init__(self, log: Screen) -> None:
        super().__init__(limit=2**20, loop=asyncio.get_running_loop())
        self.exited, self.logged = asyncio.Event(), asyncio.Event()
        self._log, self._is_cut, self._line_bytes = log, False, 0

    @property
    def is_flooded(self) -> bool:
        return self._line_bytes > MESSAGE_MEGABYTES * 1_000_000

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        if fd == process.STDERR:
            self._log.feed(cast(bytes, data))
            self._log.settle()
        elif not self._is_cut:
            super().pipe_data_received(fd, data)
            _, line_end, rest = cast(bytes, data).rpartition(b"\n")
            self._line_bytes = len(rest) + (0 if line_end else self._line_bytes)
            if self.is_flooded:
                self._cut()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == process.STDERR:
            self._log.feed(b"")
            self.logged.set()
        super().pipe_connection_lost(fd, exc)

    def process_exited(self) -> None:
        self.exited.set()
        asyncio.get_running_loop().call_later(process.DRAIN_SECONDS, self._cut)
        super().process_exited()

    def _cut(self) -> None:
        self._is_cut = True
        if self.stdout:
            self.stdout.feed_eof()


def _values_of(option: object) -> list[str]:
    if not isinstance(option, schema.SessionConfigOptionSelect):
        return []
    groups = [
        each.options if isinstance(each, schema.SessionConfigSelectGroup) else [each]
        for each in option.options
    ]
    return [choice.value for group in groups for choice in group]
