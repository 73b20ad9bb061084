"""Setting up a webhook, trying it, and sending again what it missed."""

import base64
import secrets
from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from foundation.accounts.actors import Actor
from foundation.accounts.audit import audit
from foundation.encryption import encrypt
from foundation.errors import Refused
from foundation.links import checked_link
from foundation.llm.addresses import host_of
from foundation.news import wake
from foundation.versions import VersionCheck, any_version
from integrations.models import Delivery, Webhook
from integrations.outlets import OutletSettings, note_problem, store
from integrations.webhooks.events import queue_delivery


@transaction.atomic
def save_webhook(
    webhook: Webhook,
    settings: OutletSettings,
    events: Collection[str],
    *,
    by: Actor,
    check: VersionCheck = any_version,
) -> str:
    """Returns the secret of a new webhook, which is not shown again."""
    by.require_owner()
    webhook.events = [event for event in Webhook.Event.values if event in events]
    if not webhook.events:
        raise Refused("Choose at least one event.", field="events")
    if settings.url.strip():
        webhook.destination = host_of(checked_link(settings.url, "url"))
    secret = "" if webhook.encrypted_secret else _give_secret(webhook)
    store(webhook, settings, ["events"], by=by, check=check)
    if settings.url.strip():
        webhook.deliveries.exclude(due_at=None).update(due_at=Now())
    return secret


@transaction.atomic
def replace_secret(webhook: Webhook, *, by: Actor) -> str:
    by.require_owner()
    secret = _give_secret(webhook)
    webhook.save(update_fields=["encrypted_secret"])
    audit(by, "replace_webhook_secret", webhook.id)
    return secret


@transaction.atomic
def send_test(webhook: Webhook, *, by: Actor) -> None:
    by.require_owner()
    queue_delivery(webhook, "ping", {})
    audit(by, "test_webhook", webhook.id)


@transaction.atomic
def send_again(webhook: Webhook, deliveries: QuerySet[Delivery], *, by: Actor) -> int:
    """Now, with the same ids, and with all their retries ahead of them."""
    by.require_owner()
    count = deliveries.filter(webhook=webhook).update(state=Delivery.State.PENDING, due_at=Now(), failures=0)
    audit(by, "send_again", webhook.id, count=count)
    wake("deliver_webhooks")
    return count


@transaction.atomic
def discard_given_up(webhook: Webhook, *, by: Actor) -> None:
    by.require_owner()
    note_problem(webhook, "")
    webhook.deliveries.filter(state=Delivery.State.FAILED).only("id").delete()
    audit(by, "discard_given_up", webhook.id)


def _give_secret(webhook: Webhook) -> str:
    secret = f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
    webhook.encrypted_secret = encrypt(secret)
    return secret
