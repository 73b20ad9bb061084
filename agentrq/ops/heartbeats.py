"""Whether any worker is alive."""

import os
import socket
import time
from importlib.metadata import version

from django.db.models import QuerySet
from django.db.models.functions import Now

from agentrq.models import Heartbeat
from foundation.database.leases import from_now

BEAT_SECONDS = 10
GONE_AFTER_SECONDS = 45
_last_beat = -float(BEAT_SECONDS)


def beat() -> None:
    global _last_beat
    if time.monotonic() - _last_beat < BEAT_SECONDS:
        return
    if not Heartbeat.objects.filter(pk=_own_name()).update(seen_at=Now()):
        Heartbeat.objects.exclude(pk__in=living()).delete()
        Heartbeat.objects.bulk_create(
            [Heartbeat(_own_name(), version("agentrq"), Now())], ignore_conflicts=True
        )
    _last_beat = time.monotonic()


def sign_off() -> None:
    Heartbeat.objects.filter(pk=_own_name()).delete()


def living() -> QuerySet[Heartbeat]:
    return Heartbeat.objects.filter(seen_at__gt=from_now(-GONE_AFTER_SECONDS))


def _own_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"
