"""The Celery application. Its messages only wake workers; the database holds the work."""

import os
import threading
from queue import Empty
from typing import Any

from celery import Celery
from kombu.transport import memory

SWEEP_SECONDS = 1
app = Celery("agentrq")
# A command such as `agentrq import` has no worker to take them. The sweep makes up for any that are dropped.
MOST_WAITING = 1000
_arrival = threading.Event()

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "agentrq.settings")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks(related_name="jobs")
app.conf.beat_schedule = {"sweep": {"task": "sweep", "schedule": SWEEP_SECONDS, "options": {"expires": 10}}}
# Otherwise threads other than this one would get an unconfigured application.
app.set_default()


class Channel(memory.Channel):
    def _put(self, queue: str, message: object, **options: object) -> None:
        if self._size(queue) < MOST_WAITING:
            super()._put(queue, message, **options)
        _arrival.set()


class Transport(memory.Transport):
    """Celery's broker inside one process. It is told of messages, where Kombu's own polls for them."""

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
