"""Hangs up on a response that has gone silent. A socket's own time-out cannot change while it is read."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import httpx2

_LOOK_SECONDS = 0.25
_watched: dict[socket.socket, Callable[[], bool]] = {}
_changed = threading.Condition()
_watcher: threading.Thread | None = None


@contextmanager
def hanging_up(response: httpx2.Response, *, when: Callable[[], bool]) -> Iterator[None]:
    """End the read that is under way as soon as `when`, which another thread calls, is true."""
    global _watcher
    connection = response.extensions["network_stream"].get_extra_info("socket")
    with _changed:
        _watched[connection] = when
        _changed.notify()
        if not (_watcher and _watcher.is_alive()):
            _watcher = threading.Thread(target=_watch, name="stalls", daemon=True)
            _watcher.start()
    try:
        yield
    finally:
        with _changed:
            # A response that was read to its end has already passed its connection on.
            if _watched.get(connection) is when:
                del _watched[connection]


def _watch() -> None:
    while True:
        with _changed:
            _changed.wait_for(lambda: _watched)
            for connection in [connection for connection, is_due in _watched.items() if is_due()]:
                with suppress(OSError):
                    # Beneath TLS, whose state belongs to the thread that reads.
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)
        time.sleep(_LOOK_SECONDS)
