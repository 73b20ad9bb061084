"""Files on their way to the command and back."""

import base64
import mimetypes
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foundation.limits import FILE_BYTES_A_MESSAGE as MAX_BYTES
from foundation.limits import FILES_A_MESSAGE as MAX_FILES
from foundation.text import storable


@contextmanager
def task_folder(project: Path) -> Iterator[Path]:
    """Inside the project if it can be written to, since coding agents may be confined to it."""
    parent = project if os.access(project, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix=".agentrq-task-", dir=parent, ignore_cleanup_errors=True) as name:
        Path(name, ".gitignore").write_text("*\n")
        yield Path(name)


def save(folder: Path, filename: str, data: str) -> Path:
    """The name came from outside: it must not leave the folder, replace a file or look like an option."""
    name = re.sub(r"[^\w.-]+", "_", re.split(r"[/\\]", filename)[-1])
    name = name.encode()[-200:].decode(errors="ignore").lstrip(".-") or "attachment"
    path, copies = folder / name, 1
    while path.exists():
        copies += 1
        path = folder / f"{copies}-{name}"
    path.write_bytes(base64.b64decode(data))
    return path


def collect(folder: Path) -> tuple[list[dict[str, str]], list[str]]:
    """The folder's files as attachments, and a line for each thing that had to be left out."""
    attachments: list[dict[str, str]] = []
    left_out, room = [], MAX_BYTES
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
    if count >= MAX_FILES:
        raise ValueError(f"a result can have {MAX_FILES} files")
    with path.open("rb") as file:
        content = file.read(room + 1)
    if len(content) > room:
        raise ValueError(f"a result's files can have {MAX_BYTES // 1_000_000} MB together")
    return content
