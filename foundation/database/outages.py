"""What to say and do when the database cannot be used, or a process stops while it holds locks."""

import logging
import time
from collections.abc import Callable

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection

from foundation.database.leases import stopping

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 3600
PAUSE_SECONDS = 0.5
# Under a very short lease, a process that is only busy must not be taken for a frozen one.
SHORTEST_LOCK_WAIT = 6
_DISK_FULL = ("SQLITE_FULL", "53100")


def explain(error: BaseException) -> str:
    """Say what is wrong with the database. Anybody may read it, so it has none of the database's words."""
    code = getattr(error.__cause__, "sqlite_errorname", None) or getattr(error.__cause__, "sqlstate", None)
    if code in _DISK_FULL:
        return "The database's disk is full. Try again once space has been freed."
    if code and code.startswith("SQLITE_IOERR"):
        return "The database cannot use its disk, which may be full. Try again once that is put right."
    return "The database is not answering. Try again."


def write_patiently(write: Callable[[], object], was_written: Callable[[], bool]) -> None:
    """Retry a write through an outage. One that failed may have committed, so `was_written` is asked."""
    deadline, has_failed = time.monotonic() + PATIENCE_SECONDS, False
    while True:
        try:
            if not (has_failed and was_written()):
                write()
            return
        except (InterfaceError, OperationalError) as error:
            if connection.in_atomic_block or stopping.is_set() or time.monotonic() > deadline:
                raise
            if not has_failed:
                logger.warning("Waiting for the database: %s", error)
            has_failed = True
        connection.close()
        time.sleep(PAUSE_SECONDS)


def limit_locks() -> None:
    """Limit how long locks are held. A process that freezes in a transaction would keep them for ever."""
    if limit_sessions := getattr(connection, "limit_sessions", None):
        seconds = max(settings.LEASE_SECONDS, SHORTEST_LOCK_WAIT)
        # Without the second limit, its other connections would each get the lock in turn, and sit on it.
        limit_sessions(idle_in_transaction_session_timeout=seconds / 2, lock_timeout=seconds)
