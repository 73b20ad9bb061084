"""The long-running commands: `serve`, and the three parts into which a team installation splits it."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import uvicorn
from celery.beat import EmbeddedService
from django.conf import settings
from django.db import Error as DatabaseError
from django.db import connection
from django.utils.module_loading import autodiscover_modules

from agentrq.celery import app
from agentrq.cli import freeze_loaded_objects, startup
from agentrq.cli.startup import say
from agentrq.models import Heartbeat
from foundation.database import leases
from foundation.database.leases import stopping
from foundation.database.outages import limit_locks
from foundation.jobs import threads_for_jobs
from foundation.llm.local.server import stop_all
from foundation.llm.services import adopt_environment_model
from foundation.observability.spans import stop_tracing
from integrations.presence import stay_present

EVERY_ADDRESS = ("0.0.0.0", "::")
# For wake-up calls that find their job at its limit.
SPARE_THREADS = 2
HAND_BACK_SECONDS = 2.5


def serve(host: str, port: int) -> None:
    listener = startup.listen(host, port)
    _prepare("serve")
    adopt_environment_model()
    # The first page may come before the first sweep.
    Heartbeat.objects.beat()
    _serve_pages(listener, host, start_worker(), start_beat())


def web(host: str, port: int) -> None:
    listener = startup.listen(host, port)
    _prepare("web")
    # The workers make the calls, so only they can say that the environment has no model.
    if settings.MODEL_NAME:
        adopt_environment_model()
    _serve_pages(listener, host)


def worker() -> None:
    _prepare("worker")
    adopt_environment_model()
    _run_until_stopped([start_worker()], lambda: say("The AgentRQ worker is running."))


def beat() -> None:
    startup.check_broker("beat")
    _run_until_stopped([start_beat()], lambda: say("The AgentRQ beat is running."))


def _prepare(command: str) -> None:
    startup.check_broker(command)
    startup.prepare_to_serve()
    limit_locks()


def web_server(listener: socket.socket, host: str) -> tuple[uvicorn.Server, str]:
    """Make the server without starting it, and return it with its address."""
    from agentrq.asgi import application

    name = "localhost" if host in EVERY_ADDRESS else f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS += [name, socket.gethostname()] if host in EVERY_ADDRESS else [name]
    config = uvicorn.Config(
        application,
        lifespan="off",
        log_config=None,
        # An MCP token may be in the URL.
        access_log=False,
        server_header=False,
        # Without a proxy in front, a visitor could forge an address to get round the login throttle.
        proxy_headers=bool(settings.PUBLIC_URL),
        timeout_graceful_shutdown=1,
    )
    return uvicorn.Server(config), f"http://{name}:{listener.getsockname()[1]}"


def _serve_pages(listener: socket.socket, host: str, *others: threading.Thread) -> None:
    server, address = web_server(listener, host)
    stay_present(settings.PUBLIC_URL or address)
    pages = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
    pages.start()

    def finish_requests() -> None:
        # Ends MCP streams and waits, which would otherwise hold the server open.
        stopping.set()
        server.should_exit = True
        pages.join(1.5)

    _run_until_stopped([pages, *others], lambda: startup.greet(address), finish_requests)


def _run_until_stopped(
    parts: list[threading.Thread], greet: Callable[[], None], finish: Callable[[], None] = lambda: None
) -> None:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    greet()
    connection.close()
    freeze_loaded_objects()
    dead = None
    while not dead and not stop.wait(1):
        dead = next((part for part in parts if not part.is_alive()), None)
    if dead:
        say(f"agentrq: the {dead.name.lower()} thread has stopped; shutting down.", logging.ERROR)
    finish()
    shut_down(1 if dead else 0)


def start_worker() -> threading.Thread:
    stay_present()
    autodiscover_modules("jobs")
    controller: Any = app.WorkController
    worker = controller(
        pool_cls="threads",
        concurrency=threads_for_jobs() + SPARE_THREADS,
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
        Heartbeat.objects.sign_off()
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
