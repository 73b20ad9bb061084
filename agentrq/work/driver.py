"""What a job needs from whatever does the work: a plain command, or an agent that speaks ACP."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from agentrq.work import files
from agentrq.work.progress import Reporter
from agentrq.work.task import Task
from agentrq.work.task_folder import TaskFolder
from foundation.terminal import Tail
from tasks.outside.protocol import History

# Few enough for the card in "Needs you" to show the very last one, which tends to hold the cause.
LAST_LINES = 12
LAST_CHARACTERS = 1000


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
        attachments, left_out = files.collect(folder.outputs)
        for line in left_out:
            self.reporter.note(line)
        return Result(text, is_cut_off, attachments)
