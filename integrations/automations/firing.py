"""Fires a trigger. It only writes rows, so it is safe under any lock; a job then starts the subscriptions."""

import hashlib
import hmac
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import parse_qs

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.models import audit, hash_secret
from foundation.encryption import decrypt
from foundation.errors import Refused, checked_text
from foundation.signals import wake
from integrations.automations.models import Chain, Firing, Launch, Offshoot, Trigger
from integrations.automations.triggers import lock_trigger
from supervision.models import Redirect
from supervision.plans.models import Piece
from tasks.models import Output, Run, Task

SENDER = Actor(ActorKind.SYSTEM, "Webhook", Role.VIEWER)
_ID_HEADERS = ("webhook-id", "x-github-delivery", "idempotency-key")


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
    """Fire a trigger, beginning a chain. With the key of an earlier firing, return that one."""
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
        Launch(errand_id=pk, firing=firing, chain=chain, depth=depth, **by.signature)
        for pk in trigger.subscriptions.filter(is_paused=False).values_list("pk", flat=True)
    )
    audit(by, "fire_trigger", trigger.id, firing=firing.id)
    wake("start_errands")
    return firing


class BadSignature(Refused):
    pass


def receive(trigger: Trigger, body: bytes, headers: Mapping[str, str]) -> Fired | None:
    """Check a delivery and fire the trigger. Return None for GitHub's test of a new address."""
    headers = {name.lower(): value for name, value in headers.items()}
    if trigger.encrypted_secret:
        _verify(decrypt(trigger.encrypted_secret, "signing secret"), body, headers)
    if headers.get("x-github-event") == "ping":
        return None
    key = next((headers[name] for name in _ID_HEADERS if headers.get(name)), "")
    return fire_from_outside(trigger, Firing.Source.WEBHOOK, _text_of(body, headers), by=SENDER, key=key)


def _verify(secret: str, body: bytes, headers: dict[str, str]) -> None:
    from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook, WebhookVerificationError

    if "webhook-signature" in headers:
        try:
            Webhook(secret).verify(body, headers, json_parse=False)
        except WebhookVerificationError as error:
            raise BadSignature(f"The signature was not accepted: {str(error).lower()}.") from None
        except (EmptyWebhookSecretError, ValueError):
            raise BadSignature("The signing secret is not in base64, as Standard Webhooks need.") from None
    elif "x-hub-signature-256" in headers:
        expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        if not hmac.compare_digest(expected.encode(), headers["x-hub-signature-256"].encode()):
            raise BadSignature("The signature was not accepted: it does not match the body.")
    else:
        raise BadSignature("This trigger needs a webhook-signature or an X-Hub-Signature-256 header.")


def _text_of(body: bytes, headers: dict[str, str]) -> str:
    try:
        text = body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Refused("The body must be text in UTF-8.") from None
    # Unless it is told otherwise, GitHub wraps its JSON in a form.
    if "x-github-event" in headers and text.startswith("payload="):
        return parse_qs(text).get("payload", [""])[0]
    return text


def launch_behind(task_id: str | None) -> Launch | None:
    """Find the trigger's launch that a task comes from: itself, as a piece, by a move or as a follow-up."""
    while task_id:
        leads_here = (
            Q(task=task_id)
            | Q(request__in=list(Piece.objects.filter(task=task_id).values_list("step__request", flat=True)))
            | Q(pk__in=list(Offshoot.objects.filter(task=task_id).values_list("launch", flat=True)))
        )
        if launch := Launch.objects.filter(leads_here, chain__isnull=False).first():
            return launch
        moved_from = Redirect.objects.filter(target=task_id).values_list("source", flat=True).first()
        task_id = moved_from or Task.objects.values_list("parent", flat=True).get(pk=task_id)
    return None


def join_chain(task: Task, worker: Actor) -> None:
    """Count a worker's new task under the deepest chain among the tasks that it holds, or else its last.

    A worker does not say why it makes a task.
    """
    runs = Run.objects.filter(token=worker.id).values_list("task", flat=True)
    in_hand = list(runs.filter(ended_at=None)) or runs.order_by("-started_at")[:1]
    if launches := [launch for task_id in in_hand if (launch := launch_behind(task_id))]:
        Offshoot.objects.create(task=task, launch=max(launches, key=lambda launch: launch.depth))
