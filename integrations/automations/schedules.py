"""Makes and changes schedules, and turns the slots that have come into launches."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import SYSTEM, Actor, ActorKind
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import Refused
from integrations.automations.launches import attempt
from integrations.automations.models import Launch, Schedule
from integrations.automations.services import (
    Changes,
    delete_automation,
    save_automation,
    take_for_change,
)
from integrations.automations.timing import Timing
from workspaces.models import Workspace, lock_workspace


@transaction.atomic
def save_schedule(
    schedule: Schedule, changes: Changes, timing: Timing, *, by: Actor, check: VersionCheck = any_version
) -> Schedule:
    if schedule._state.adding:
        if by.kind == ActorKind.WORKER:
            _check_worker_may(changes.fields["workspace"], timing)
        if Schedule.objects.count() >= limits.SCHEDULES:
            raise Refused(f"There are {limits.SCHEDULES:,} schedules, which is the limit. Delete one first.")
        audit(by, "create_schedule", schedule.id)
    else:
        take_for_change(schedule, by, "update_schedule")
        check()
    if timing != schedule.timing:
        if (next_at := timing.next_after(timezone.now())) is None:
            raise Refused("That time has passed.", field="once_at")
        schedule.zone, schedule.cron, schedule.once_at = timing.zone, timing.cron, timing.once_at
        schedule.next_at = None if schedule.is_paused else next_at
    save_automation(schedule, changes, by=by)
    return schedule


@transaction.atomic
def pause_schedule(schedule: Schedule, is_paused: bool, *, by: Actor) -> None:
    """Pause a schedule, or resume it. Of the slots that passed meanwhile, only a one-off's is made up for."""
    take_for_change(schedule, by, "pause_schedule" if is_paused else "resume_schedule")
    if is_paused != schedule.is_paused:
        schedule.is_paused = is_paused
        schedule.next_at = None if is_paused else schedule.timing.next_after(timezone.now())
        if schedule.once_at and not is_paused:
            has_fired = Launch.objects.filter(errand=schedule, slot=schedule.once_at).exists()
            schedule.next_at = None if has_fired else schedule.once_at
        schedule.save()


@transaction.atomic
def run_now(schedule: Schedule, *, by: Actor) -> Launch:
    """Start a schedule's work now, besides its slots and even while it is paused."""
    take_for_change(schedule, by, "run_schedule")
    launch = Launch.objects.create(errand=schedule, **by.signature)
    attempt(launch)
    return launch


@transaction.atomic
def delete_schedule(schedule: Schedule, *, by: Actor) -> None:
    take_for_change(schedule, by, "delete_schedule")
    delete_automation(schedule)


def _check_worker_may(workspace: Workspace, timing: Timing) -> None:
    if timing.cron and not timing.cron.split()[0].isdecimal():
        raise Refused("A worker's schedule can fire once an hour at most. Make its minute one number.")
    lock_workspace(workspace.id)
    own = Schedule.objects.filter(workspace=workspace, by_kind=ActorKind.WORKER)
    if own.count() >= limits.SCHEDULES_BY_WORKERS:
        raise Refused(
            f"Workers have {limits.SCHEDULES_BY_WORKERS} schedules in this workspace, which is the limit. "
            'End one by setting its status to "rejected".'
        )


def due_schedules() -> QuerySet[Schedule]:
    return Schedule.objects.filter(next_at__lte=timezone.now())


def take_next_slot() -> bool:
    """Turn one due slot into a launch. The next is counted from now, so a downtime makes one launch."""
    schedule = due_schedules().only("zone", "cron", "once_at", "next_at").order_by("next_at").first()
    if schedule is None:
        return False
    slot, following = schedule.next_at, schedule.timing.next_after(timezone.now())
    with transaction.atomic():
        if Schedule.objects.filter(pk=schedule.pk, next_at=slot).update(next_at=following):
            launch = Launch(errand_id=schedule.pk, slot=slot, **SYSTEM.signature)
            Launch.objects.bulk_create([launch], ignore_conflicts=True)
    return True
