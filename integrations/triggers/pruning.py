"""Keeps the history of firings from growing by a whole payload for ever."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef
from django.db.models.functions import Left
from django.utils import timezone

from integrations.models import Firing, Launch
from integrations.models.errands import STUCK

KEPT_FOR = timedelta(days=30)
PRUNED_AT_ONCE = 100
PAYLOAD_KEPT = 300


def prune_firings() -> None:
    """One that started work stays, since erasure follows it. One that may yet start some stays whole."""
    launches = Launch.objects.filter(firing=OuterRef("pk"))
    unstarted = launches.filter(state__in=(Launch.State.PENDING, *STUCK))
    old = Firing.objects.filter(~Exists(unstarted), is_pruned=False, created_at__lt=timezone.now() - KEPT_FOR)
    if ids := list(old.values_list("pk", flat=True)[:PRUNED_AT_ONCE]):
        batch = Firing.objects.filter(pk__in=ids)
        with transaction.atomic():
            batch.exclude(Exists(launches.filter(state=Launch.State.STARTED))).only("pk").delete()
            batch.update(payload=Left("payload", PAYLOAD_KEPT), is_pruned=True)
