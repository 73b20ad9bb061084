"""One run of the command for one task, with its files."""

from dataclasses import dataclass
from pathlib import Path

from agentrq.work import files, process, prompt
from agentrq.work.command import Command
from agentrq.work.connection import Connection, text_of
from agentrq.work.errors import Failure
from agentrq.work.progress import Progress
from agentrq.work.task import Task
from foundation import limits
from foundation.terminal import Head, Tail

# Few enough for the card in "Needs you" to show the very last one, which tends to hold the cause.
LAST_LINES = 12
LAST_CHARACTERS = 1000


@dataclass(frozen=True)
class Result:
    text: str
    is_cut_off: bool
    attachments: list[dict[str, str]]


class Attempt:
    def __init__(self, connection: Connection, command: Command, progress: Progress) -> None:
        self._connection, self._command, self._progress = connection, command, progress
        self._stdout, self._printed = Head(limits.OUTPUT), Tail(LAST_CHARACTERS)

    async def run(self, task: Task) -> Result:
        with files.task_folder(self._command.folder) as folder:
            inputs, outputs = folder / "attachments", folder / "output"
            inputs.mkdir()
            outputs.mkdir()
            text = prompt.complete(task.prompt, await self._download(task, inputs), outputs)
            variables = {
                "AGENTRQ_TASK_ID": task.id,
                "AGENTRQ_ATTACHMENTS_DIR": str(inputs),
                "AGENTRQ_OUTPUT_DIR": str(outputs),
            }
            await process.run(self._command, text, variables, self._hear)
            return self._result(outputs)

    def last_lines(self) -> str:
        """Of both streams, since some commands print their errors on standard output."""
        return "\n".join(self._printed.take().splitlines()[-LAST_LINES:])

    async def _download(self, task: Task, folder: Path) -> list[Path]:
        paths = []
        for each in task.attachments:
            data = await self._connection.call("downloadAttachment", taskId=task.id, attachmentId=each.id)
            paths.append(files.save(folder, each.filename, text_of(data)))
        return paths

    def _hear(self, stream: int, text: str) -> None:
        self._progress.add(text)
        self._printed.add(text)
        if stream == process.STDOUT:
            self._stdout.add(text)

    def _result(self, outputs: Path) -> Result:
        text = self._stdout.text.strip()
        if not text:
            raise Failure("The command printed nothing on standard output.")
        attachments, left_out = files.collect(outputs)
        for line in left_out:
            self._progress.note(line)
        return Result(text, self._stdout.is_cut_off, attachments)
