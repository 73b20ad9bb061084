"""Firing only writes rows, so it is safe under any lock. A job then starts the subscriptions."""

from dataclasses import dataclass
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.accounts.audit import audit
from foundation.accounts.secrets import hash_secret
from foundation.errors import Refused, checked_text
from foundation.news import wake
from integrations.models import Chain, Firing, Launch, Trigger
from integrations.triggers.managing import lock_trigger
from tasks.models import Output, Task


class TooOften(Refused):
    pass


class Paused(Refused):
    pass


@dataclass(frozen=True)
class Fired:
    firing: Firing
    is_repeat: bool = False


def fire_by_hand(trigger: Trigger, payload: str, *, by: Actor, key: str = "") -> Fired:
    by.require_account_admin()
    return fire_from_outside(trigger, Firing.Source.HAND, payload, by=by, key=key)


@transaction.atomic
def fire_from_outside(trigger: Trigger, source: Firing.Source, payload: str, *, by: Actor, key: str) -> Fired:
    """It begins a chain. With the key of an earlier firing, it is that one."""
    payload = checked_text(payload, "payload", limits.PAYLOAD, required=False)
    lock_trigger(trigger)
    if earlier := firing_with(trigger, key):
        return Fired(earlier, is_repeat=True)
    if trigger.is_paused:
        raise Paused("This trigger is paused.")
    recent = trigger.firings.filter(created_at__gt=timezone.now() - timedelta(minutes=1), task=None)
    if recent.count() >= limits.FIRINGS_A_MINUTE:
        raise TooOften(f"A trigger can be fired {limits.FIRINGS_A_MINUTE} times a minute. Try again later.")
    return Fired(fire(trigger, source, payload, by=by, key=key, chain=Chain.objects.create()))


def firing_with(trigger: Trigger, key: str) -> Firing | None:
    # The exclusion repeats the index's condition, without which SQLite would not use it.
    return trigger.firings.exclude(key="").filter(key=hash_secret(key)).first() if key else None


def fire(
    trigger: Trigger,
    source: Firing.Source,
    payload: str,
    *,
    by: Actor,
    key: str,
    chain: Chain,
    depth: int = 1,
    task: Task | None = None,
    output: Output | None = None,
) -> Firing:
    firing = trigger.firings.create(
        source=source, payload=payload, key=key and hash_secret(key), task=task, output=output, **by.signature
    )
    Launch.objects.bulk_create(
        Launch(errand_id=errand_id, firing=firing, chain=chain, depth=depth, **by.signature)
        for errand_id in trigger.subscriptions.filter(is_paused=False).values_list("pk", flat=True)
    )
    audit(by, "fire_trigger", trigger.id, firing=firing.id)
    wake("start_errands")
    return firing
