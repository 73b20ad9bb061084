"""Takes an agent through a task: a turn for the task, and one more for each message or denial."""

import asyncio
import time
from contextlib import ExitStack, suppress
from typing import Any

from acp import RequestError, schema

from agentrq.work import process
from agentrq.work.acp.permissions import CANCELLED, Permissions, response_for
from agentrq.work.acp.session import START_SECONDS, Session
from agentrq.work.acp.turn import ActivityReporter, Turn, total_cost_in
from agentrq.work.agents import limit_in_answer
from agentrq.work.connection import Connection
from agentrq.work.driver import LAST_CHARACTERS, AttemptResult, NoResult, ProgramDriver
from agentrq.work.errors import Console, Fatal, Refusal, TaskFailed, UsageLimit
from agentrq.work.process import Command
from agentrq.work.task import Task, TaskFolder, complete, task_folder
from foundation import limits
from foundation.text import Tail
from tasks.external.protocol import Bookmark, History

TICK_SECONDS = 0.1
SLOW_START_SECONDS = 20
MAX_DENIALS = 20
AFTER_DENIAL = "That call was not allowed. Go on without it, or end by saying what you could not do."
AFTER_SILENCE = "You ended without a result. Write it now: your next message is handed in."


async def check_agent(command: Command, console: Console) -> None:
    """Start the agent once before any task is taken, so that a fault in its set-up costs none."""
    node_problem = command.agent.node_problem() if command.agent else ""
    printed = Tail(LAST_CHARACTERS)
    session = Session(command, object(), printed.add)
    slow = f"{session.title} has not answered yet. Waiting up to {START_SECONDS} s."
    reminder = asyncio.get_running_loop().call_later(SLOW_START_SECONDS, console.say, slow)
    try:
        await session.start({})
        await session.open()
    except TaskFailed as failure:
        last_line = printed.text.strip().rpartition("\n")[2]
        said = f" It printed: {last_line}" if last_line else ""
        advice = command.agent.install_advice if command.agent else "Does it speak the Agent Client Protocol?"
        raise Fatal(node_problem or f"{failure} {advice}{said}") from None
    except UsageLimit as limit:
        console.say(str(limit))
        return
    finally:
        reminder.cancel()
        await session.close()
    if node_problem:
        console.say(f"Warning: {node_problem}")
    if session.mode:
        console.say(f"{session.title} is ready, in its mode “{session.mode}”.")
    else:
        console.say(f"{session.title} is ready. Its own settings decide what it asks permission for.")


class AgentDriver(ProgramDriver):
    reporter: ActivityReporter

    def __init__(self, connection: Connection, command: Command, task_id: str) -> None:
        self.reporter, self.printed = ActivityReporter(connection, task_id), Tail(LAST_CHARACTERS)
        self._connection, self._command = connection, command
        self._session = Session(command, self, self.printed.add)
        self._permissions = Permissions(connection, task_id)
        self._cleanup = ExitStack()
        self._folder: TaskFolder | None = None
        self._bookmark = Bookmark()
        self._turn: Turn | None = None
        self._has_message = self._is_interrupted = False
        self._seconds_left = command.timeout

    async def attempt(self, task: Task, history: History) -> AttemptResult | None:
        self.reporter.run_id, self._seconds_left = history.run_id, self._command.timeout
        self._has_message = self._is_interrupted = False
        folder = self._folder or await self._begin(task, history)
        await folder.fill(self._connection, task, history)
        knows_task = history.news and history.bookmark.conversation_id == self._session.id
        text = complete(history.news if knows_task else task.prompt, folder, "acp/instructions.txt")
        for _ in range(MAX_DENIALS):
            turn, stop_reason = await self._take_turn(text, history.last_seq)
            answer = turn.answer.text.strip()
            if self._is_interrupted and not answer:
                return None
            if answer:
                return self._result(answer, turn.answer.is_cut_off or stop_reason != "end_turn", folder)
            # Codex ends its turn when it is denied something.
            if not turn.was_denied and text == AFTER_SILENCE:
                files = self._result("", False, folder)
                raise NoResult(f"{self._session.title} ended its turn without a result.", files)
            text = AFTER_DENIAL if turn.was_denied else AFTER_SILENCE
        raise TaskFailed(f"{self._session.title} was denied {MAX_DENIALS} times, and has given no result.")

    def move_to(self, command: Command) -> None:
        self._command, self._session = command, Session(command, self, self.printed.add)

    async def go_on(self, task: Task, history: History, remark: str) -> AttemptResult | None:
        """Say only the remark, since the conversation is still open."""
        here = history.model_copy(update={"news": remark, "bookmark": self._bookmark})
        return await super().go_on(task, here, remark)

    def notice(self, *, has_message: bool) -> None:
        self._has_message = self._has_message or has_message
        self._permissions.look_again()

    async def aclose(self) -> None:
        with self._cleanup:
            try:
                # What a stopped turn has cost is still to be booked.
                with suppress(Refusal, Fatal, TimeoutError):
                    await asyncio.wait_for(self.reporter.flush(), process.GRACE_SECONDS)
            finally:
                await self._session.close()

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        """Take an update from the SDK.

        Outside a turn, the agent is only replaying an earlier conversation.
        """
        if self._turn and session_id == self._session.id:
            self._turn.hear(update)
        elif session_id == self._bookmark.conversation_id and (total := total_cost_in(update)) is not None:
            # An agent that counts from nothing in each process may say so as it resumes.
            self._bookmark.total_cost = min(total, self._bookmark.total_cost)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        """Answer the agent's permission request. Whatever goes wrong, the call is not allowed."""
        if (turn := self._turn) is None:
            return CANCELLED
        call, is_allowed = turn.note_call(tool_call), None
        if self._has_message and not self._permissions.are_awaited:
            await self._interrupt()
        elif not any(option.kind == "allow_once" for option in options):
            self.reporter.note(f"Denied {call.tool_name}: the agent offered no way to allow it just once.")
            is_allowed = False
        elif not self._is_interrupted:
            with suppress(Refusal):
                await self.reporter.flush()
                is_allowed = await self._permissions.ask(call)
        if is_allowed is False:
            turn.note_denial(tool_call.tool_call_id)
        return CANCELLED if is_allowed is None else response_for(is_allowed, options)

    async def create_terminal(self, **_: Any) -> None:
        """Refuse a terminal. The SDK would otherwise answer as if the command had been started."""
        raise RequestError.method_not_found("terminal/create")

    async def _begin(self, task: Task, history: History) -> TaskFolder:
        root = self._cleanup.enter_context(task_folder(self._command.folder))
        self._folder, self._bookmark = TaskFolder(root, task.id), history.bookmark.model_copy()
        await self._session.start(self._folder.variables)
        if await self._session.open(self._bookmark.conversation_id):
            self.reporter.note(f"{self._session.title} continues its conversation.")
            return self._folder
        if self._bookmark.conversation_id:
            self.reporter.note(f"{self._session.title} cannot continue its conversation, and begins another.")
        # Some agents number their conversations, so the new one may have the old one's id.
        history.news = ""
        is_storable = len(self._session.id) <= limits.TITLE
        self._bookmark = Bookmark(conversation_id=self._session.id if is_storable else "")
        return self._folder

    async def _take_turn(self, text: str, last_seq: int) -> tuple[Turn, str]:
        turn = self._turn = Turn(self.reporter, self._bookmark.total_cost)
        answering, is_result = asyncio.ensure_future(self._session.prompt(text)), False
        try:
            await self._supervise(turn, answering)
            stop_reason = answering.result()
            limit = limit_in_answer(turn.answer.text.strip())
            if limit and not turn.is_answer_by_model(self._session.raw_answer):
                raise limit
            if stop_reason == "refusal":
                raise TaskFailed(f"{self._session.title} refused to go on.")
            self._bookmark.heard, is_result = last_seq, stop_reason != "cancelled"
            return turn, stop_reason
        except TaskFailed:
            # The fault may lie in the conversation, so a retry begins another.
            self._bookmark.conversation_id = ""
            raise
        finally:
            await self._abandon(answering)
            if not is_result:
                turn.show_words()
            self._turn = None
            turn.end(self._bookmark, self._session.title, self._session.raw_answer)

    async def _supervise(self, turn: Turn, answering: asyncio.Future[str]) -> None:
        """Wait for the turn's end. Time spent waiting for a person does not count against the agent."""
        while not answering.done():
            began_at = time.monotonic()
            await asyncio.wait([answering], timeout=TICK_SECONDS)
            if self._permissions.are_awaited or answering.done():
                continue
            self._seconds_left -= time.monotonic() - began_at
            if self._seconds_left <= 0:
                raise TaskFailed(f"{self._session.title} timed out after {self._command.timeout:,.0f} s.")
            if self._has_message and turn.is_between_tools:
                await self._interrupt()

    async def _interrupt(self) -> None:
        if not self._is_interrupted:
            self._is_interrupted = True
            await self._session.cancel()

    async def _abandon(self, answering: asyncio.Future[str]) -> None:
        """Give an agent that is still at work a moment to stop its tools and say what it has spent."""
        if not answering.done():
            await self._session.cancel()
            self._permissions.close()
            await asyncio.wait([answering], timeout=process.GRACE_SECONDS)
        if not answering.cancel():
            answering.exception()
