"""Clears erased text out of the database's files, the automatic backups and the local model's log."""

import logging
import zlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import F
from django.utils import timezone

from foundation.accounts.models import AuditLine
from foundation.database.leases import from_now, lease_end, leased
from foundation.database.search import WORD_INDEXES
from integrations.erasure.models import Cleanup
from supervision.requests.models import Request
from tasks.models import Event, Task
from workspaces.privacy import ERASED

logger = logging.getLogger(__name__)

# SQLite's writers wait while the file is rewritten. Up to this size, nobody notices.
SMALL_BYTES = 10_000_000
# A larger file waits until nobody has done anything for a second for each so many bytes, or until overdue.
BYTES_A_QUIET_SECOND = 10_000_000
OVERDUE = timedelta(hours=1)
# Writers give up after 20 seconds, so a still larger file is rewritten only as the server starts.
LARGE_BYTES = 500_000_000
RETRY_SECONDS, SECONDS_AFTER_A_FAULT = 2, 60
_CHECKPOINT_MILLISECONDS = 200

ON_POSTGRES = (
    "PostgreSQL's tables and search indexes are cleared in the background. Its files keep old bytes until "
    "it reuses their space."
)
SOON = "The last fragments in the database's file are cleared in the background, at the next quiet moment."
AT_NEXT_START = "The last fragments in the database's file are cleared when AgentRQ next starts."


def note_erasure() -> None:
    """Ask for a cleanup, in the erasure's transaction. The job leaves the eraser a moment to do it."""
    if not Cleanup.objects.update(erasures=F("erasures") + 1, are_indexes_clear=False):
        Cleanup.objects.create(pk=1, due_at=from_now(RETRY_SECONDS))


def clear_after_erasure(*, is_first: bool) -> str:
    """Clear what can be cleared at once, and say what is left. The rest of a series is left to the job."""
    if connection.vendor != "sqlite":
        return ON_POSTGRES
    if _file_size() > LARGE_BYTES:
        return AT_NEXT_START
    if is_first:
        clear_if_due(within=RETRY_SECONDS)
    return SOON if Cleanup.objects.exists() else ""


def clear_if_due(within: float = 0) -> bool:
    """Take the waiting cleanup as far as it can go without holding anybody up."""
    if not Cleanup.objects.filter(due_at__lte=from_now(within)).update(due_at=lease_end()):
        return False
    rows, seconds = Cleanup.objects.all(), RETRY_SECONDS
    try:
        with leased(rows, "due_at"):
            if cleanup := rows.first():
                _clear(cleanup, may_rewrite=False)
    except DatabaseError as error:
        logger.warning("Could not clear erased text from the database's files, and will try again: %s", error)
        seconds = SECONDS_AFTER_A_FAULT
    rows.update(due_at=from_now(seconds))
    return False


def clear_before_serving() -> None:
    """Finish a waiting cleanup of an SQLite file of any size, while there is nobody to hold up."""
    if connection.vendor == "sqlite" and (cleanup := Cleanup.objects.first()):
        try:
            _clear(cleanup, may_rewrite=True)
        except DatabaseError as error:
            logger.warning("Could not clear erased text from the database's file: %s", error)


def _clear(cleanup: Cleanup, *, may_rewrite: bool) -> None:
    unchanged = Cleanup.objects.filter(erasures=cleanup.erasures)
    if not cleanup.are_indexes_clear:
        for index in WORD_INDEXES:
            index.drop_deleted()
        unchanged.update(are_indexes_clear=True)
    if connection.vendor != "sqlite":
        _vacuum_tables()
        unchanged.delete()
    # While a backup is reading, the log cannot be emptied, and rewriting the file would be in vain.
    elif _empty_log() and unchanged.exists() and (may_rewrite or _is_good_moment(cleanup)):
        # `secure_delete` misses what is left behind when SQLite moves rows between pages.
        connection.cursor().execute("VACUUM")
        if _empty_log():
            unchanged.delete()


def _vacuum_tables() -> None:
    """Remove PostgreSQL's dead rows, and the values that its statistics quote. It blocks no query."""
    tables = connection.introspection.django_table_names(only_existing=True)
    connection.cursor().execute(
        f"VACUUM (ANALYZE, TRUNCATE false) {', '.join(map(connection.ops.quote_name, tables))}"
    )


def _is_good_moment(cleanup: Cleanup) -> bool:
    size, now = _file_size(), timezone.now()
    if not SMALL_BYTES < size <= LARGE_BYTES:
        return size <= SMALL_BYTES
    quiet_since = now - timedelta(seconds=size / BYTES_A_QUIET_SECOND)
    logs = (AuditLine.objects.order_by("pk"), Event.objects.order_by("pk"))
    latest = (log.values_list("created_at", flat=True).last() for log in logs)
    return now - cleanup.created_at > OVERDUE or all(at is None or at < quiet_since for at in latest)


def _file_size() -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
        return int(cursor.fetchone()[0])


def _empty_log() -> bool:
    """Empty SQLite's write-ahead log. That keeps writers out while it waits for readers, so only briefly."""
    with connection.cursor() as cursor:
        cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")
        (usual,) = cursor.execute("PRAGMA busy_timeout").fetchone()
        cursor.execute(f"PRAGMA busy_timeout = {_CHECKPOINT_MILLISECONDS}")
        try:
            return not cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        finally:
            cursor.execute(f"PRAGMA busy_timeout = {usual}")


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
