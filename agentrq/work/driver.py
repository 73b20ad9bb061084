"""What a job needs from whatever does the work, and the driver for a plain command."""

import asyncio
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from agentrq.work import process
from agentrq.work.agents import limit_in_answer, limit_in_error
from agentrq.work.connection import Connection
from agentrq.work.errors import Fatal, TaskFailed
from agentrq.work.process import Command
from agentrq.work.screen import Screen
from agentrq.work.task import Task, TaskFolder, collect, complete, task_folder
from foundation import limits
from foundation.text import Head, Tail
from tasks.external.protocol import History

# Few enough for the card in "Needs you" to show the very last one, which tends to hold the cause.
LAST_LINES = 12
LAST_CHARACTERS = 1000
BATCH_CHARACTERS = 19_900
# The server keeps a run's first 500 batches. Slowing by this much after each makes them last for a day.
SLOWDOWN = 1.02
LONGEST_PAUSE = 600
_CLAUDE_IS_LOGGED_OUT = re.compile(r"[^\n·]{1,80} · Please run /login")
# Models that write Markdown tend to make it bold.
_QUESTION = re.compile(r"QUESTION:|\*\*QUESTION(?::\*\*|\*\*:)")


@dataclass(frozen=True)
class AttemptResult:
    text: str
    is_cut_off: bool
    attachments: list[dict[str, str]]
    # What it does to the code, which the server has been sent.
    change_id: str = ""

    @property
    def question(self) -> str | None:
        mark = _QUESTION.match(self.text)
        return self.text[mark.end() :].strip() if mark else None


class NoResult(TaskFailed):
    """The agent ended well, but said nothing. `result` has its files."""

    def __init__(self, message: str, result: AttemptResult) -> None:
        super().__init__(message)
        self.result = result


class Reporter(ABC):
    """Sends what a driver does to the transcript, in batches."""

    def __init__(self, connection: Connection, task_id: str) -> None:
        self._connection, self._task_id = connection, task_id
        self._pause = 1.0

    @abstractmethod
    def note(self, line: str) -> None:
        """Add a remark of our own."""

    @abstractmethod
    async def flush(self) -> None:
        """Send what has been added."""

    async def send_until(self, ended: asyncio.Event) -> None:
        while not await process.is_set_within(ended, self._pause):
            await self.flush()
        await self.flush()


class LogReporter(Reporter):
    """Reports what a command prints."""

    def __init__(self, connection: Connection, task_id: str) -> None:
        super().__init__(connection, task_id)
        # Those that add to it. They hold lines back until they are asked.
        self.screens: list[Screen] = []
        self._unsent = Tail(BATCH_CHARACTERS)

    def add(self, text: str) -> None:
        self._unsent.add(text)

    def note(self, line: str) -> None:
        self.add(f"\n[agentrq work] {line}\n")

    async def flush(self) -> None:
        for screen in self.screens:
            screen.settle()
        if text := self._unsent.take():
            await self._connection.call("reportProgress", taskId=self._task_id, text=text)
            self._pause = min(self._pause * SLOWDOWN, LONGEST_PAUSE)


class Driver(ABC):
    """Serves one run of one task."""

    reporter: Reporter
    # The end of what the program printed, which a failure quotes.
    printed: Tail
    # Its histories must say where work on code starts.
    wants_start = False

    @abstractmethod
    async def attempt(self, task: Task, history: History) -> AttemptResult | None:
        """Work towards a result. Returns None if it broke off to read a message. Cancel it to stop."""

    @abstractmethod
    def notice(self, *, has_message: bool) -> None:
        """Hear that the server may have news."""

    @abstractmethod
    async def aclose(self) -> None:
        """End whatever outlives an attempt."""

    def note_handed_in(self) -> None:  # noqa: B027
        """Hear that the server has taken the last result."""

    def last_lines(self) -> str:
        return "\n".join(self.printed.text.strip().splitlines()[-LAST_LINES:])


class ProgramDriver(Driver):
    """Runs the program itself."""

    @abstractmethod
    def move_to(self, command: Command) -> None:
        """Run this command instead, which has another folder. Only before the first attempt."""

    async def go_on(self, task: Task, history: History, remark: str) -> AttemptResult | None:
        """Have the last result put right, as the remark asks."""
        return await self.attempt(task.model_copy(update={"prompt": f"{task.prompt}\n\n{remark}"}), history)

    def _result(self, text: str, is_cut_off: bool, folder: TaskFolder) -> AttemptResult:
        attachments, left_out = collect(folder.outputs)
        for line in left_out:
            self.reporter.note(line)
        return AttemptResult(text, is_cut_off, attachments)


class PlainDriver(ProgramDriver):
    """Drives a plain command, which reads the prompt and prints the result."""

    reporter: LogReporter

    def __init__(self, connection: Connection, command: Command, task_id: str) -> None:
        self._connection, self._command = connection, command
        self.reporter, self.printed = LogReporter(connection, task_id), Tail(LAST_CHARACTERS)

    async def attempt(self, task: Task, history: History) -> AttemptResult:
        with task_folder(self._command.folder) as root:
            folder = TaskFolder(root, task.id)
            await folder.fill(self._connection, task, history)
            try:
                stdout = await self._run(complete(task.prompt, folder, "instructions.txt"), folder)
                if not (text := stdout.text.strip()):
                    files = self._result("", False, folder)
                    raise NoResult("The command printed nothing on standard output.", files)
            except TaskFailed as failure:
                raise self._cause_of(failure) from None
            if limit := limit_in_answer(text):
                raise limit
            return self._result(text, stdout.is_cut_off, folder)

    def move_to(self, command: Command) -> None:
        self._command = command

    def notice(self, *, has_message: bool) -> None:
        """Do nothing, since a command cannot take a message while it runs."""

    async def aclose(self) -> None:
        """Do nothing, since each attempt ends its own command."""

    async def _run(self, text: str, folder: TaskFolder) -> Head:
        stdout, self.printed = Head(limits.OUTPUT), Tail(LAST_CHARACTERS)
        # The transcript takes lines early, which the result must not: the command may yet redraw them.
        result = Screen(stdout.add)
        logs = {stream: Screen(self._log) for stream in (process.STDOUT, process.STDERR)}
        self.reporter.screens = list(logs.values())

        def hear(stream: int, chunk: bytes) -> None:
            logs[stream].feed(chunk)
            if not chunk:
                self._log("\n")
            if stream == process.STDOUT and not stdout.is_cut_off:
                result.feed(chunk)

        await process.run(self._command, text, folder.variables, hear)
        return stdout

    def _log(self, text: str) -> None:
        self.reporter.add(text)
        self.printed.add(text)

    def _cause_of(self, failure: TaskFailed) -> Exception:
        """Name a failure's cause. Some are no fault of the task, and would befall the next one too."""
        printed = self.last_lines()
        if _CLAUDE_IS_LOGGED_OUT.fullmatch(printed.rpartition("\n")[2]):
            return Fatal("Claude Code is not logged in. Run `claude auth login`, then start this again.")
        return limit_in_error(printed) or failure
