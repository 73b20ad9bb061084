"""A call that is sent again under one Idempotency-Key is answered again, but not done again."""

import hashlib
import json
from collections.abc import Callable

from django.db import transaction
from django.http import HttpResponse

from agentrq.api.bodies import body_of
from foundation import limits
from foundation.api.errors import ApiError
from foundation.api.schemas import without_nulls
from integrations.models import StoredAnswer
from workspaces.tokens.auth import Call

HEADER = "Idempotency-Key"


def once(call: Call, run: Callable[[], HttpResponse]) -> HttpResponse:
    """Run a call, or repeat the stored answer to its key.

    The key commits with the change, so a duplicate waits for the first, and a failure leaves it free.
    """
    key = call.headers.get(HEADER)
    if key is None:
        return run()
    if not (0 < len(key) <= limits.IDEMPOTENCY_KEY and key.isascii() and key.isprintable()):
        message = f"The key must be 1 to {limits.IDEMPOTENCY_KEY} printable ASCII characters."
        raise ApiError(400, message, HEADER)
    fingerprint = _fingerprint(call)
    with transaction.atomic():
        StoredAnswer.objects.expired().filter(token=call.token, key=key).delete()
        stored, is_new = StoredAnswer.objects.get_or_create(
            token=call.token, key=key, defaults={"fingerprint": fingerprint}
        )
        if not is_new:
            return _replay(stored, fingerprint)
        response = run()
        answer = json.loads(response.content)
        stored.status, stored.body = response.status_code, response.content.decode()
        stored.subject_id = answer.get("id") or answer["workspaceId"]
        stored.task_id = answer.get("taskId") or ""
        stored.save()
    return response


def _fingerprint(call: Call) -> str:
    said = [call.path_info.removesuffix("/"), without_nulls(body_of(call))]
    return hashlib.sha256(json.dumps(said, sort_keys=True).encode()).hexdigest()


def _replay(stored: StoredAnswer, fingerprint: str) -> HttpResponse:
    if not stored.body:
        raise ApiError(409, "A call with this key was done, and what it made has since been erased.", HEADER)
    if stored.fingerprint != fingerprint:
        raise ApiError(
            422, "This key was used for a different call. Give each call a key of its own.", HEADER
        )
    headers = {"Idempotent-Replayed": "true"}
    return HttpResponse(stored.body, "application/json", stored.status, headers=headers)
