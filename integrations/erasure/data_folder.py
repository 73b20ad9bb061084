"""The files beside the database that may hold a task's text: automatic backups, and a local model's log."""

import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from django.conf import settings

from supervision.models import Request
from tasks.models import Task
from workspaces.privacy import ERASED


def backups_holding(work: Sequence[Task | Request]) -> list[Path]:
    """List the backups that AgentRQ made by itself and that have the text of any of this work."""
    since = min(each.created_at for each in work).timestamp()
    holding = []
    for path in sorted(settings.BACKUP_DIR.glob("before-*.zip")):
        # Another erasure may be deleting it.
        with suppress(FileNotFoundError):
            if path.stat().st_mtime >= since and _holds(path, work):
                holding.append(path)
    return holding


def clear_data_folder(work: Sequence[Task | Request]) -> None:
    """Delete the automatic backups that hold this work, and empty the log, whose errors may quote it."""
    for path in backups_holding(work):
        path.unlink(missing_ok=True)
    with suppress(FileNotFoundError), (settings.DATA_DIR / "local-model.log").open("r+b") as log:
        log.truncate()


def _holds(path: Path, work: Sequence[Task | Request]) -> bool:
    ids, erased = [f'"{each.id}"'.encode() for each in work], f'"{ERASED}"'.encode()
    try:
        with ZipFile(path) as backup:
            for table in {each._meta.db_table for each in work}:
                with backup.open(f"tables/{table}.jsonl") as rows:
                    if any(erased not in row for row in rows if any(each in row for each in ids)):
                        return True
    except (BadZipFile, zlib.error, EOFError, KeyError):
        # A damaged backup cannot be restored, but parts of it can still be read.
        return True
    return False
