"""What a job needs from whatever does the work, and the driver for a plain command."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass

from agentrq.work import process
from agentrq.work.agents import limit_in_answer, limit_in_error
from agentrq.work.connection import Connection
from agentrq.work.errors import Failure, Fatal
from agentrq.work.process import Command
from agentrq.work.progress import Log, Reporter
from agentrq.work.screen import Screen
from agentrq.work.task import Task, TaskFolder, collect, complete, task_folder
from foundation import limits
from foundation.text import Head, Tail
from tasks.external.protocol import History

# Few enough for the card in "Needs you" to show the very last one, which tends to hold the cause.
LAST_LINES = 12
LAST_CHARACTERS = 1000
_CLAUDE_IS_LOGGED_OUT = re.compile(r"[^\n·]{1,80} · Please run /login")


@dataclass(frozen=True)
class Result:
    text: str
    is_cut_off: bool
    attachments: list[dict[str, str]]


class Driver(ABC):
    """Serves one run of one task."""

    reporter: Reporter
    # The end of what the program printed, which a failure quotes.
    printed: Tail

    @abstractmethod
    async def attempt(self, task: Task, history: History) -> Result | None:
        """Work towards a result. Returns None if it broke off to read a message. Cancel it to stop."""

    @abstractmethod
    def notice(self, *, has_message: bool) -> None:
        """Hear that the server may have news."""

    @abstractmethod
    async def aclose(self) -> None:
        """End whatever outlives an attempt."""

    def last_lines(self) -> str:
        return "\n".join(self.printed.text.strip().splitlines()[-LAST_LINES:])

    def _result(self, text: str, is_cut_off: bool, folder: TaskFolder) -> Result:
        attachments, left_out = collect(folder.outputs)
        for line in left_out:
            self.reporter.note(line)
        return Result(text, is_cut_off, attachments)


class PlainDriver(Driver):
    """Drives a plain command: the prompt goes to its standard input, and its standard output is the
    result."""

    reporter: Log

    def __init__(self, connection: Connection, command: Command, task_id: str) -> None:
        self._connection, self._command = connection, command
        self.reporter, self.printed = Log(connection, task_id), Tail(LAST_CHARACTERS)

    async def attempt(self, task: Task, history: History) -> Result:
        with task_folder(self._command.folder) as root:
            folder = TaskFolder(root, task.id)
            await folder.fill(self._connection, task, history)
            try:
                stdout = await self._run(complete(task.prompt, folder, "instructions.txt"), folder)
                if not (text := stdout.text.strip()):
                    raise Failure("The command printed nothing on standard output.")
            except Failure as failure:
                raise self._cause_of(failure) from None
            if limit := limit_in_answer(text):
                raise limit
            return self._result(text, stdout.is_cut_off, folder)

    def notice(self, *, has_message: bool) -> None:
        """A command cannot take a message while it runs."""

    async def aclose(self) -> None:
        """Each attempt ends its own command."""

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

    def _cause_of(self, failure: Failure) -> Exception:
        """Name a failure's cause. Some are no fault of the task, and would befall the next one too."""
        printed = self.last_lines()
        if _CLAUDE_IS_LOGGED_OUT.fullmatch(printed.rpartition("\n")[2]):
            return Fatal("Claude Code is not logged in. Run `claude auth login`, then start this again.")
        return limit_in_error(printed) or failure
