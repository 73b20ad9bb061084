"""A real Celery worker and beat, on threads of this process."""

import os
import sys
import threading
from contextlib import suppress
from typing import Any, NoReturn

from celery.beat import EmbeddedService
from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection

from agentrq.celery import app
from agentrq.jobs import SUBTOTAL_THREADS
from agentrq.operating import heartbeats
from foundation import leases
from foundation.llm.jobs import CHECK_THREADS
from foundation.llm.local.server import stop_all
from foundation.observing.spans import stop_tracing
from integrations.jobs import INTEGRATION_THREADS
from integrations.presence import stay_present
from reviews.jobs import DISTIL_THREADS, JUDGE_THREADS, REPLAY_THREADS
from supervision.jobs import SUPERVISION_THREADS
from tasks.jobs import INDEX_THREADS, LISTING_THREADS
from workspaces.jobs import EMBED_THREADS

OTHER_THREADS = (
    CHECK_THREADS
    + LISTING_THREADS
    + DISTIL_THREADS
    + JUDGE_THREADS
    + REPLAY_THREADS
    + SUPERVISION_THREADS
    + EMBED_THREADS
    + INDEX_THREADS
    + SUBTOTAL_THREADS
    + INTEGRATION_THREADS
)
# For the sweep, and for wake-up calls that find every seat taken.
SPARE_THREADS = 3
HAND_BACK_SECONDS = 2.5


def start_worker() -> threading.Thread:
    stay_present()
    threads = settings.RUN_THREADS + OTHER_THREADS + SPARE_THREADS
    controller: Any = app.WorkController
    worker = controller(
        pool_cls="threads",
        concurrency=threads,
        without_heartbeat=True,
        without_gossip=True,
        without_mingle=True,
    )
    thread = threading.Thread(target=worker.start, name="worker", daemon=True)
    thread.start()
    return thread


def start_beat() -> threading.Thread:
    service: Any = EmbeddedService
    thread: threading.Thread = service(app, thread=True, scheduler_cls="celery.beat:Scheduler")
    thread.start()
    return thread


def _hand_back() -> None:
    leases.release_all()
    with suppress(DatabaseError):
        heartbeats.sign_off()
        if connection.vendor == "sqlite":
            # No connection is closed on the way out, and people copy or move the file without its log.
            connection.cursor().execute("PRAGMA wal_checkpoint(FULL)")


def shut_down(status: int = 0) -> NoReturn:
    """Put running tasks back in the queue and leave, without waiting for their model calls."""
    handing_back = threading.Thread(target=_hand_back, daemon=True)
    handing_back.start()
    handing_back.join(HAND_BACK_SECONDS)
    stop_all()
    stop_tracing()
    sys.stdout.flush()
    sys.stderr.flush()
    # A normal exit would wait for the pool's threads. Everything that counts is committed.
    os._exit(status)
