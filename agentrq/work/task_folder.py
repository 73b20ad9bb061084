"""The temporary folder in which a command finds a task's files, and leaves those of its result."""

from pathlib import Path

from agentrq.work import files
from agentrq.work.connection import Connection, text_of
from agentrq.work.task import Task
from tasks.outside.protocol import History


class TaskFolder:
    def __init__(self, root: Path, task_id: str) -> None:
        self.inputs, self.outputs = root / "attachments", root / "output"
        self.inputs.mkdir()
        self.outputs.mkdir()
        self.variables = {
            "AGENTRQ_TASK_ID": task_id,
            "AGENTRQ_ATTACHMENTS_DIR": str(self.inputs),
            "AGENTRQ_OUTPUT_DIR": str(self.outputs),
        }
        # People's files, and those of the latest output by the names that they had in it.
        self.given: list[Path] = []
        self.earlier: dict[str, Path] = {}
        self._saved: set[str] = set()

    async def fill(self, connection: Connection, task: Task, history: History) -> None:
        """Download what is not here yet. Files of older outputs are left out, so that none comes back."""
        for each in task.attachments:
            if each.id in self._saved or each.id in history.outdated_file_ids:
                continue
            data = await connection.call("downloadAttachment", taskId=task.id, attachmentId=each.id)
            path = files.save(self.inputs, each.filename, text_of(data))
            self._saved.add(each.id)
            if each.id in history.output_file_ids:
                self.earlier[each.filename] = path
            else:
                self.given.append(path)
