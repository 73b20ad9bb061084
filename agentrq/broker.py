"""Celery's broker inside one process. Kombu's own looks for messages at intervals; this one is told."""

import threading
from queue import Empty
from typing import Any

from kombu.transport import memory

# A command such as `agentrq import` has no worker to take them. The sweep makes up for any that are dropped.
MOST_WAITING = 1000
_arrival = threading.Event()


class Channel(memory.Channel):
    def _put(self, queue: str, message: object, **options: object) -> None:
        if self._size(queue) < MOST_WAITING:
            super()._put(queue, message, **options)
        _arrival.set()


class Transport(memory.Transport):
    Channel = Channel

    def drain_events(self, connection: Any, timeout: float | None = None, **options: Any) -> None:
        assert self.cycle
        while True:
            _arrival.clear()
            try:
                self.cycle.get(self._deliver, timeout=timeout)
            except Empty:
                if not _arrival.wait(timeout):
                    raise TimeoutError from None
            else:
                return
