"""A task as `getTask` gives it, its prompt, and the folder of its files."""

import base64
import mimetypes
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from string import Template

from mcp.types import CallToolResult
from pydantic import BaseModel

from agentrq.work.connection import Connection, text_of
from agentrq.work.errors import Refusal
from foundation.limits import FILE_BYTES_A_MESSAGE, FILES_A_MESSAGE
from foundation.text import storable
from tasks.external.protocol import History

PAGE = 50
FOLDER_PREFIX = ".agentrq-task-"


class Attachment(BaseModel):
    id: str
    filename: str


class Message(BaseModel):
    sender: str


class Task(BaseModel):
    id: str
    title: str
    prompt: str
    attachments: list[Attachment] = []
    conversation: list[Message] = []

    @classmethod
    def of(cls, result: CallToolResult) -> "Task | None":
        task = (result.structured_content or {}).get("task")
        return cls.model_validate(task) if task else None


async def fetch(connection: Connection, task_id: str, **options: object) -> Task:
    task = Task.of(await connection.call("getTask", taskId=task_id, **options))
    if task is None:
        raise Refusal("The task is gone.")
    return task


async def count_messages(connection: Connection, task_id: str) -> int:
    """Count the task's messages from others. Unlike pushes, this survives a lost connection."""
    messages: list[Message] = []
    while True:
        page = await fetch(connection, task_id, includeConversation=True, cursor=len(messages), limit=PAGE)
        messages += page.conversation
        if len(page.conversation) < PAGE:
            return sum(message.sender != "agent" for message in messages)


class TaskFolder:
    """The temporary folder in which a command finds a task's files, and leaves those of its result."""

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
            path = save(self.inputs, each.filename, text_of(data))
            self._saved.add(each.id)
            if each.id in history.output_file_ids:
                self.earlier[each.filename] = path
            else:
                self.given.append(path)


@contextmanager
def task_folder(project: Path) -> Iterator[Path]:
    """Make a task's folder, inside the project if possible, since agents may be confined to that."""
    parent = project if os.access(project, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix=FOLDER_PREFIX, dir=parent, ignore_cleanup_errors=True) as name:
        Path(name, ".gitignore").write_text("*\n")
        yield Path(name)


def save(folder: Path, filename: str, data: str) -> Path:
    """Write a file. Its name came from outside: it must not leave the folder, overwrite or be an option."""
    name = re.sub(r"[^\w.-]+", "_", re.split(r"[/\\]", filename)[-1])
    name = name.encode()[-200:].decode(errors="ignore").lstrip(".-") or "attachment"
    path, copies = folder / name, 1
    while path.exists():
        copies += 1
        path = folder / f"{copies}-{name}"
    path.write_bytes(base64.b64decode(data))
    return path


def collect(folder: Path) -> tuple[list[dict[str, str]], list[str]]:
    """Return the folder's files as attachments, and a line for each thing that had to be left out."""
    attachments: list[dict[str, str]] = []
    left_out, room = [], FILE_BYTES_A_MESSAGE
    for path in sorted(folder.glob("*")):
        name = storable(path.name)
        try:
            content = _read(path, room, len(attachments))
        except (OSError, ValueError) as error:
            left_out.append(f"{name} was not attached: {error}.")
            continue
        room -= len(content)
        kind = mimetypes.guess_type(name)[0] or "application/octet-stream"
        attachments.append({"filename": name, "mimeType": kind, "data": base64.b64encode(content).decode()})
    return attachments, left_out


def _read(path: Path, room: int, count: int) -> bytes:
    # A link could lead to any file on this computer, and a pipe might never end.
    if path.is_symlink() or not path.is_file():
        raise ValueError("it is not a regular file")
    if count >= FILES_A_MESSAGE:
        raise ValueError(f"a result can have {FILES_A_MESSAGE} files")
    with path.open("rb") as file:
        content = file.read(room + 1)
    if len(content) > room:
        raise ValueError(f"a result's files can have {FILE_BYTES_A_MESSAGE // 1_000_000} MB together")
    return content


def complete(prompt: str, folder: TaskFolder, instructions: str) -> str:
    """Add the task's files to the prompt, and the text in the file named `instructions`."""
    parts = [prompt.rstrip()]
    if folder.given:
        parts.append(fill("attachments.txt", paths="\n".join(f"- {path}" for path in folder.given)))
    if folder.earlier:
        lines = [f"- {name}, saved at {path}" for name, path in folder.earlier.items()]
        parts.append(fill("earlier_files.txt", paths="\n".join(lines)))
    limits = {"max_files": FILES_A_MESSAGE, "max_megabytes": FILE_BYTES_A_MESSAGE // 1_000_000}
    parts.append(fill(instructions, output_folder=folder.outputs, **limits))
    return "\n\n".join(parts) + "\n"


def fill(name: str, **values: object) -> str:
    return Template(files("agentrq.work").joinpath(name).read_text("utf-8")).substitute(values).rstrip()
