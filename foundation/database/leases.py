"""Long work is held by a lease on the database's clock, so that a dead process's work is taken over."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import lru_cache
from typing import Any, TypeVar

from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import Expression, Model, QuerySet
from django.db.models.functions import Now

from foundation.database.prepared import PreparedQuery, prepared

logger = logging.getLogger(__name__)
M = TypeVar("M", bound=Model)


@dataclass(eq=False)
class _Lease:
    renew: Callable[[], bool]
    release: Callable[[], object]
    lost: threading.Event = field(default_factory=threading.Event)


_held: set[_Lease] = set()
_lock = threading.Lock()
_keeper: threading.Thread | None = None
stopping = threading.Event()


@lru_cache  # An expression is slow to build and to compare, and prepared updates are looked up by it.
def from_now(seconds: float) -> Expression:
    return Now() + timedelta(seconds=seconds)


def lease_end() -> Expression:
    return from_now(settings.LEASE_SECONDS)


def claim_next(
    due: QuerySet[M] | PreparedQuery[M],
    until: str,
    *,
    count: Sequence[str] = (),
    same: Sequence[str] = (),
    seconds: float | None = None,
) -> M | None:
    """Take the first of the rows whose time `until` has passed, by moving that time to the end of a lease.

    The fields in `count` rise by one, so that an earlier holder can tell that it has lost the row. If one of
    those or of `same` changes meanwhile, or another process is quicker, the next row is tried.
    """
    while row := due.first():
        seen = {name: getattr(row, name) for name in ("pk", *count, *same)}
        counted = {name: seen[name] + 1 for name in count}
        unclaimed = _unclaimed(*seen.values(), model=type(row), fields=tuple(seen), until=until)
        if unclaimed.update(**{until: from_now(seconds or settings.LEASE_SECONDS)}, **counted):
            vars(row).update(counted)
            return row
    return None


@prepared
def _unclaimed(*values: object, model: type[Model], fields: tuple[str, ...], until: str) -> QuerySet[Any]:
    return model._base_manager.filter(**dict(zip(fields, values, strict=True)), **{f"{until}__lte": Now()})


def leased(
    ours: QuerySet[Any], until: str, release: Callable[[], object] | None = None
) -> AbstractContextManager[threading.Event]:
    """Renew the lease of a claimed row while `ours` matches it. If the process stops, it is due at once."""
    return holding(
        lambda: bool(ours.update(**{until: lease_end()})), release or (lambda: ours.update(**{until: Now()}))
    )


def release_connection() -> None:
    """Give the database connection back to the pool before waiting on something slow."""
    if connection.in_atomic_block:
        raise RuntimeError("A transaction must not stay open during a slow call.")
    if connection.vendor != "sqlite":
        connection.close()


@contextmanager
def holding(renew: Callable[[], bool], release: Callable[[], object]) -> Iterator[threading.Event]:
    """Keep a lease alive. The event is set once `renew` says that it is no longer ours."""
    global _keeper
    lease = _Lease(renew, release)
    with _lock:
        _held.add(lease)
        if _keeper is None:
            _keeper = threading.Thread(target=_keep, name="leases", daemon=True)
            _keeper.start()
    try:
        yield lease.lost
    finally:
        with _lock:
            _held.discard(lease)


def release_all() -> None:
    """Hand back everything that this process is working on, and take no more."""
    stopping.set()
    for lease in _snapshot():
        lease.lost.set()
        try:
            lease.release()
        except DatabaseError as error:
            logger.warning("Could not hand work back; it resumes when its lease ends: %s", error)


def count_held() -> int:
    return len(_held)


def _snapshot() -> list[_Lease]:
    with _lock:
        return list(_held)


def _keep() -> None:
    while True:
        time.sleep(settings.LEASE_SECONDS / 4)
        for lease in _snapshot():
            try:
                if not lease.renew():
                    lease.lost.set()
            except Exception as error:  # If this thread died, every lease in the process would lapse.
                logger.warning("Could not renew a lease: %s", error)
        connection.close()


def let_others_write() -> None:
    """Pause between the transactions of long work. SQLite's writers do not queue: each tries every 100 ms."""
    if connection.vendor == "sqlite":
        time.sleep(0.11)
