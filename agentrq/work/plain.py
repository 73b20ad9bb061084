"""Drives a plain command: the prompt goes to its standard input, and its standard output is the result."""

import re

from agentrq.work import files, process, prompt
from agentrq.work.command import Command
from agentrq.work.connection import Connection
from agentrq.work.driver import LAST_CHARACTERS, Driver, Result
from agentrq.work.errors import Failure, Fatal
from agentrq.work.progress import Log
from agentrq.work.screen import Screen
from agentrq.work.task import Task
from agentrq.work.task_folder import TaskFolder
from agentrq.work.usage_limits import limit_in_answer, limit_in_error
from foundation import limits
from foundation.terminal import Head, Tail
from tasks.outside.protocol import History

_CLAUDE_IS_LOGGED_OUT = re.compile(r"[^\n·]{1,80} · Please run /login")


class PlainDriver(Driver):
    reporter: Log

    def __init__(self, connection: Connection, command: Command, task_id: str) -> None:
        self._connection, self._command = connection, command
        self.reporter, self.printed = Log(connection, task_id), Tail(LAST_CHARACTERS)

    async def attempt(self, task: Task, history: History) -> Result:
        with files.task_folder(self._command.folder) as root:
            folder = TaskFolder(root, task.id)
            await folder.fill(self._connection, task, history)
            try:
                stdout = await self._run(prompt.complete(task.prompt, folder, "instructions.txt"), folder)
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
        """Some failures are no fault of the task, and would befall the next one too."""
        printed = self.last_lines()
        if _CLAUDE_IS_LOGGED_OUT.fullmatch(printed.rpartition("\n")[2]):
            return Fatal("Claude Code is not logged in. Run `claude auth login`, then start this again.")
        return limit_in_error(printed) or failure
