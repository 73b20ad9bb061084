"""Whether any worker is alive."""

import os
import socket
import time
from importlib.metadata import version

from django.db import models
from django.db.models.functions import Now

from foundation.database.leases import from_now

BEAT_SECONDS = 10
GONE_AFTER_SECONDS = 45


class HeartbeatManager(models.Manager["Heartbeat"]):
    _last_beat = -float(BEAT_SECONDS)

    def living(self) -> "models.QuerySet[Heartbeat]":
        return self.filter(seen_at__gt=from_now(-GONE_AFTER_SECONDS))

    def beat(self) -> None:
        """Record that this process is alive, unless it has just done so."""
        if time.monotonic() - HeartbeatManager._last_beat < BEAT_SECONDS:
            return
        if not self.filter(pk=_own_name()).update(seen_at=Now()):
            self.exclude(pk__in=self.living()).delete()
            self.bulk_create([Heartbeat(_own_name(), version("agentrq"), Now())], ignore_conflicts=True)
        HeartbeatManager._last_beat = time.monotonic()

    def sign_off(self) -> None:
        self.filter(pk=_own_name()).delete()


class Heartbeat(models.Model):
    """A worker process that has lately run the sweep, which shows that beat and the broker work too."""

    # Its host and its process id.
    process = models.CharField(primary_key=True, max_length=300)
    version = models.CharField(max_length=40)
    seen_at = models.DateTimeField()

    objects = HeartbeatManager()


def _own_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"
