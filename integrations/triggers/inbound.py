"""Deliveries to a trigger's secret address."""

import hashlib
import hmac
from collections.abc import Mapping
from urllib.parse import parse_qs

from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.secrets import hash_secret
from foundation.encryption import decrypt
from foundation.errors import Refused
from integrations.models import Firing, Trigger
from integrations.triggers.firing import Fired, fire_from_outside

SENDER = Actor(ActorKind.SYSTEM, "Webhook", Role.VIEWER)
_ID_HEADERS = ("webhook-id", "x-github-delivery", "idempotency-key")


class BadSignature(Refused):
    pass


def trigger_at(secret: str) -> Trigger | None:
    return Trigger.objects.filter(address_hash=hash_secret(secret)).first()


def receive(trigger: Trigger, body: bytes, headers: Mapping[str, str]) -> Fired | None:
    """None for GitHub's test of a new address."""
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
