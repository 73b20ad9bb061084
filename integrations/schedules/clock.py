"""Turns the slots that have come into launches."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from foundation.accounts.actors import SYSTEM
from integrations.models import Launch, Schedule
from integrations.schedules.timing import Timing


def due_schedules() -> QuerySet[Schedule]:
    return Schedule.objects.filter(next_at__lte=timezone.now())


def take_next_slot() -> bool:
    """The slot after it is counted from now, so all that were missed in a downtime make one launch."""
    schedule = due_schedules().only("zone", "cron", "once_at", "next_at").order_by("next_at").first()
    if schedule is None:
        return False
    slot, following = schedule.next_at, Timing.of(schedule).next_after(timezone.now())
    with transaction.atomic():
        if Schedule.objects.filter(pk=schedule.pk, next_at=slot).update(next_at=following):
            launch = Launch(errand_id=schedule.pk, slot=slot, **SYSTEM.signature)
            Launch.objects.bulk_create([launch], ignore_conflicts=True)
    return True
