"""The long-running commands: `serve`, and the three parts into which a team installation splits it."""

import logging
import signal
import socket
import threading
from collections.abc import Callable

import uvicorn
from django.conf import settings
from django.db import connection

from agentrq.cli import background, startup
from agentrq.cli.garbage import keep_what_is_loaded
from agentrq.observing import say
from agentrq.operating import heartbeats
from foundation.database.outages import limit_locks
from foundation.leases import stopping
from foundation.llm.catalog import adopt_environment_model
from integrations.presence import stay_present

EVERY_ADDRESS = ("0.0.0.0", "::")


def serve(host: str, port: int) -> None:
    listener = startup.listen(host, port)
    _prepare("serve")
    adopt_environment_model()
    # The first page may come before the first sweep.
    heartbeats.beat()
    _serve_pages(listener, host, background.start_worker(), background.start_beat())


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
    _run_until_stopped([background.start_worker()], lambda: say("The AgentRQ worker is running."))


def beat() -> None:
    startup.check_broker("beat")
    _run_until_stopped([background.start_beat()], lambda: say("The AgentRQ beat is running."))


def _prepare(command: str) -> None:
    startup.check_broker(command)
    startup.prepare_to_serve()
    limit_locks()


def web_server(listener: socket.socket, host: str) -> tuple[uvicorn.Server, str]:
    """The server, not yet running, and its address."""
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
    keep_what_is_loaded()
    dead = None
    while not dead and not stop.wait(1):
        dead = next((part for part in parts if not part.is_alive()), None)
    if dead:
        say(f"agentrq: the {dead.name.lower()} thread has stopped; shutting down.", logging.ERROR)
    finish()
    background.shut_down(1 if dead else 0)
