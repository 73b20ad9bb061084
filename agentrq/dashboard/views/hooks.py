"""A trigger's inbound address. Its secret stands in for a login."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from foundation import limits
from foundation.encryption import Unreadable
from foundation.errors import Refused
from integrations.triggers.firing import Paused, TooOften
from integrations.triggers.inbound import BadSignature, receive, trigger_at

_ANSWERS: dict[type[Refused], tuple[int, str]] = {
    BadSignature: (401, "bad_signature"),
    Paused: (409, "paused"),
    TooOften: (429, "rate_limited"),
    Unreadable: (503, "secret_unreadable"),
}


@csrf_exempt
@login_not_required
@require_POST
def hook(request: HttpRequest, secret: str) -> JsonResponse:
    trigger = trigger_at(secret)
    if trigger is None:
        return _refusal(404, "not_found", "No trigger has this address.")
    body = request.read(limits.PAYLOAD + 1)
    if len(body) > limits.PAYLOAD:
        return _refusal(413, "too_large", f"The body is over the limit of {limits.PAYLOAD:,} bytes.")
    try:
        fired = receive(trigger, body, request.headers)
    except Refused as refusal:
        return _refusal(*_ANSWERS.get(type(refusal), (400, "refused")), str(refusal))
    if fired is None:
        return JsonResponse({"status": "ready"})
    status = "repeated" if fired.is_repeat else "fired"
    return JsonResponse({"status": status, "id": fired.firing.id}, status=200 if fired.is_repeat else 202)


def _refusal(status: int, code: str, message: str) -> JsonResponse:
    headers = {"Retry-After": "60"} if status == 429 else {}
    return JsonResponse({"error": {"code": code, "message": message}}, status=status, headers=headers)
