"""Declares Celery jobs. A job finds its own work in the database, with a bounded share of the threads."""

import threading
from collections.abc import Callable

from celery import shared_task

from foundation.database.leases import stopping

_limits: list[int] = []


def job(name: str, do_next: Callable[[], bool], *, threads: int = 1) -> Callable[[], None]:
    """Declare the job that `wake(name)` starts. It calls `do_next` until that finds nothing."""
    limit = ThreadLimit(threads)

    @shared_task(name=name)
    def run() -> None:
        limit.work_through(do_next)

    return run


def threads_for_jobs() -> int:
    """Count the threads that all declared jobs can take together."""
    return sum(_limits)


class ThreadLimit:
    """Bounds how many of a process's threads one kind of job takes, so that it cannot starve the others."""

    def __init__(self, count: int) -> None:
        _limits.append(count)
        self._free = threading.Semaphore(count)
        self._working: set[int] = set()

    def is_working(self) -> bool:
        return threading.get_ident() in self._working

    def work_through(self, do_next: Callable[[], bool]) -> None:
        """Call `do_next` until it finds nothing. At the limit, leave it to the threads at work."""
        if not self._free.acquire(blocking=False):
            return
        self._working.add(threading.get_ident())
        try:
            while not stopping.is_set() and do_next():
                pass
        finally:
            self._working.discard(threading.get_ident())
            self._free.release()
