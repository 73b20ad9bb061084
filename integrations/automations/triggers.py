"""Sets up triggers and their subscriptions. That grants rights and holds secrets, so it is for people."""

import re
from datetime import timedelta

from django.db import IntegrityError, transaction
from django.db.models import Exists, F, OuterRef
from django.db.models.functions import Left
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.accounts.models import audit, hash_secret, new_secret
from foundation.database.versions import VersionCheck
from foundation.encryption import encrypt
from foundation.errors import Refused, checked_text
from foundation.llm.types import Json
from integrations.automations.models import STUCK, Firing, Launch, Subscription, Trigger
from integrations.automations.services import Changes, delete_automation, save_automation, take_for_change

NAME = re.compile(rf"[a-z0-9][a-z0-9_.-]{{0,{limits.NAME - 1}}}")
SHORTEST_SECRET, LONGEST_SECRET = 16, 500
KEPT_FOR = timedelta(days=30)
PRUNED_AT_ONCE = 100
PAYLOAD_KEPT = 300


@transaction.atomic
def save_trigger(trigger: Trigger | None, fields: Json, *, by: Actor, check: VersionCheck) -> Trigger:
    by.require_owner()
    name = fields["name"].strip().lower()
    if not NAME.fullmatch(name):
        raise Refused(
            f"A name has up to {limits.NAME} letters, digits, dots, dashes and underscores, like bug_found.",
            field="name",
        )
    if trigger:
        lock_trigger(trigger)
        check()
    trigger = trigger or Trigger(**by.signature)
    trigger.name = name
    trigger.description = checked_text(fields["description"], "description", limits.ITEM, required=False)
    try:
        with transaction.atomic():
            trigger.save()
    except IntegrityError:
        raise Refused(f"The name “{name}” is taken.", field="name") from None
    watched, publishers = ([each.id for each in fields[side]] for side in ("watched", "publishers"))
    trigger.watched.set(watched)
    trigger.publishers.set(publishers)
    audit(by, "save_trigger", trigger.id, watched=watched, publishers=publishers)
    return trigger


@transaction.atomic
def pause_trigger(trigger: Trigger, is_paused: bool, *, by: Actor) -> None:
    _change(trigger, by, "pause_trigger" if is_paused else "resume_trigger", is_paused=is_paused)


@transaction.atomic
def open_address(trigger: Trigger, *, by: Actor) -> str:
    """Give it a new inbound address, and return its secret part, which cannot be had again."""
    secret = new_secret()
    _change(trigger, by, "open_trigger_address", address_hash=hash_secret(secret))
    return secret


@transaction.atomic
def close_address(trigger: Trigger, *, by: Actor) -> None:
    _change(trigger, by, "close_trigger_address", address_hash="")


@transaction.atomic
def set_signing_secret(trigger: Trigger, secret: str | None, *, by: Actor) -> None:
    """Set the secret that deliveries must be signed with. With None, they need no signature."""
    by.require_owner()
    if secret is not None and not (SHORTEST_SECRET <= len(secret) <= LONGEST_SECRET and secret.isprintable()):
        raise Refused(f"A signing secret has {SHORTEST_SECRET} to {LONGEST_SECRET} printable characters.")
    _change(trigger, by, "set_trigger_secret", encrypted_secret=encrypt(secret or ""))


@transaction.atomic
def delete_trigger(trigger: Trigger, *, by: Actor) -> None:
    """Delete a trigger with its subscriptions and payloads. What it has started stays."""
    _change(trigger, by, "delete_trigger", is_paused=True)
    for subscription in trigger.subscriptions.all():
        delete_automation(subscription)
    trigger.delete()


@transaction.atomic
def save_subscription(
    subscription: Subscription, changes: Changes, *, by: Actor, check: VersionCheck
) -> None:
    by.require_account_admin()
    if subscription._state.adding:
        lock_trigger(trigger := subscription.trigger)
        if trigger.subscriptions.count() >= limits.SUBSCRIPTIONS:
            raise Refused(f"A trigger can have {limits.SUBSCRIPTIONS} subscriptions.")
        audit(by, "subscribe", subscription.id, trigger=trigger.id)
    else:
        take_for_change(subscription, by, "update_subscription")
        check()
    save_automation(subscription, changes, by=by)


@transaction.atomic
def pause_subscription(subscription: Subscription, is_paused: bool, *, by: Actor) -> None:
    take_for_change(subscription, by, "pause_subscription" if is_paused else "resume_subscription")
    subscription.is_paused = is_paused
    subscription.save()


@transaction.atomic
def unsubscribe(subscription: Subscription, *, by: Actor) -> None:
    take_for_change(subscription, by, "unsubscribe")
    delete_automation(subscription)


def lock_trigger(trigger: Trigger) -> None:
    if not Trigger.objects.filter(pk=trigger.pk).update(is_paused=F("is_paused")):
        raise Refused("This trigger has just been deleted.")
    trigger.refresh_from_db()


def _change(trigger: Trigger, by: Actor, action: str, **fields: object) -> None:
    by.require_owner()
    Trigger.objects.filter(pk=trigger.pk).update(**fields)
    audit(by, action, trigger.id)


def prune_firings() -> None:
    """Shorten or delete old firings."""
    # One that started work stays, since erasure follows it. One that may yet start some stays whole.
    launches = Launch.objects.filter(firing=OuterRef("pk"))
    unstarted = launches.filter(state__in=(Launch.State.PENDING, *STUCK))
    old = Firing.objects.filter(~Exists(unstarted), is_pruned=False, created_at__lt=timezone.now() - KEPT_FOR)
    if ids := list(old.values_list("pk", flat=True)[:PRUNED_AT_ONCE]):
        batch = Firing.objects.filter(pk__in=ids)
        with transaction.atomic():
            batch.exclude(Exists(launches.filter(state=Launch.State.STARTED))).only("pk").delete()
            batch.update(payload=Left("payload", PAYLOAD_KEPT), is_pruned=True)
