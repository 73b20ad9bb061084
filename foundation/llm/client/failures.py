"""Tells from a server's error what went wrong, and whether trying again can help."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from enum import Enum

from foundation.llm.servers import host_of
from foundation.llm.types import Endpoint, Failure, ModelError
from foundation.text import one_line, storable

LONGEST_WAIT = 3600.0
QUOTE_LENGTH = 400
_EXAMINED_LENGTH = 4000


class Cause(Enum):
    BALANCE = Failure.SETUP, "The account at {host} has no credit left. Top it up, or use another model."
    KEY = Failure.SETUP, "{host} did not accept the API key. Check the key."
    NO_KEY = Failure.SETUP, "{host} needs an API key. Add one."
    ACCESS = Failure.SETUP, "{host} denied access. Check that the API key may use “{model}”."
    MODEL = Failure.SETUP, "{host} does not have the model “{model}”. Check the model's name."
    ADDRESS = Failure.SETUP, "{host} has no chat API at this URL. Check the base URL; most end in /v1."
    CONTEXT = Failure.TOO_LONG, "The request is too long for the context of “{model}”."
    RATE = Failure.BUSY, "{host} is limiting the rate of requests."
    OVERLOAD = Failure.PASSING, "{host} is overloaded or down."
    FAULT = Failure.PASSING, "{host} failed to answer."
    REQUEST = Failure.REJECTED, "{host} refused the request."


class ServerError(ModelError):
    """An error that the server itself reported."""

    def __init__(
        self, cause: Cause, endpoint: Endpoint, quote: str, wording: str = "", wait: float | None = None
    ) -> None:
        failure, advice = cause.value
        advice = advice.format(host=host_of(endpoint.base_url), model=endpoint.model)
        super().__init__(failure, f"{advice} {quote}".strip(), retry_after=wait)
        self.cause, self.advice = cause, advice
        # The server's words as a sentence for a person, and in lower case with its codes for matching.
        self.quote = quote
        self.wording = wording


_BALANCE = re.compile(
    r"insufficient[_ ](quota|balance|credit|funds)|credit balance is too low|billing_(hard_limit|not_active)"
    r"|credits are depleted|out of credits|reached your specified api usage limits"
)
_KEY = re.compile(
    r"api[_ -]key[_ ](is )?(not valid|invalid|expired)|(invalid|incorrect|pass a valid)[_ ](x-)?api[_ -]key"
    r"|authentication_error|missing (or invalid )?authorization"
)
_CONTEXT = re.compile(
    r"context[_ ](length|size|window)|context (the )?overflow|(prompt|input) (is )?too long"
    r"|maximum (model|prompt) length|input token count.{0,40}exceeds|request[_ ]too[_ ]large"
    r"|reduce the length of the messages|exceeds? (the )?context limit"
)
_MODEL = re.compile(
    r"model_not_found|\bmodels?\b.{0,200}(not found|not exist|decommissioned)|not a valid model"
    r"|(unknown|invalid|no such) model|no models loaded|no endpoints found|^model: .*not_found_error"
)
_ADDRESS = re.compile(r"unexpected endpoint|(invalid|unknown request) url")
_MODERATION = re.compile(r"moderation|flagged")
_RATE = re.compile(r"rate[_ ]limit|resource_exhausted|too many requests")
_WAIT = re.compile(r"(?:retry|try again) in (?:(\d{1,4})m)?(\d{1,9}(?:\.\d+)?)(ms|s)")
# vLLM quotes the request after its complaint, and the request may hold any words.
_ECHO = re.compile(r"""['"]input['"]: .*""", re.DOTALL)


def http_error(endpoint: Endpoint, status: int, text: str, headers: Mapping[str, str]) -> ServerError:
    if 300 <= status < 400:
        target = safe_quote(endpoint, headers.get("location", "another address"))
        return ServerError(Cause.ADDRESS, endpoint, f"It redirects to {target}")
    try:
        payload = json.loads(text)
    except (ValueError, RecursionError):
        payload = "" if text.lstrip().startswith("<") else text
    return reported_error(endpoint, payload, status, headers)


def reported_error(
    endpoint: Endpoint, payload: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> ServerError:
    fields = _error_fields(payload)
    message = _ECHO.sub("", _message(fields))
    codes = [str(fields.get(name) or "")[:100] for name in ("code", "type", "status", "param")]
    wording = " ".join([message[:_EXAMINED_LENGTH], *codes]).lower()
    if status == 200 and re.fullmatch(r"[45][0-9][0-9]", codes[0]):
        status = int(codes[0])
    cause = _setup_cause(status, wording) or _request_cause(status, wording)
    if cause is Cause.KEY and not endpoint.api_key:
        cause = Cause.NO_KEY
    said = safe_quote(endpoint, message)
    quote = "It said" if status == 200 else f"It answered {status}"
    quote = f"{quote}: {said}" if said else f"{quote} and gave no reason."
    return ServerError(cause, endpoint, quote, wording, _retry_after(headers or {}, wording))


def safe_quote(endpoint: Endpoint, text: str) -> str:
    """Quote someone else's words, short and without the key."""
    if key := re.escape(endpoint.api_key.strip()):
        # A placeholder such as "x" would otherwise be found inside ordinary words.
        text = re.sub(key if len(key) >= 8 else rf"(?<!\w){key}(?!\w)", "[key]", text)
    return storable(one_line(text, QUOTE_LENGTH))


def _error_fields(payload: object) -> Mapping[str, object]:
    if isinstance(payload, list) and payload:  # Gemini
        payload = payload[0]
    if not isinstance(payload, dict):
        return {"message": payload}
    error = payload.get("error")
    return error if isinstance(error, dict) else payload


def _message(fields: Mapping[str, object]) -> str:
    message = fields.get("message") or fields.get("error") or fields.get("detail") or ""
    if isinstance(message, dict):  # Mistral
        message = message.get("detail", message)
    if isinstance(message, list):  # FastAPI
        message = "; ".join(
            f"{item.get('loc')}: {item.get('msg')}" if isinstance(item, dict) else str(item)
            for item in message
        )
    # OpenRouter only says "Provider returned error", and keeps the provider's words here.
    metadata = fields.get("metadata")
    upstream = metadata.get("raw") if isinstance(metadata, dict) else None
    return f"{message}: {upstream}" if upstream else str(message)


def _setup_cause(status: int, wording: str) -> Cause | None:
    # Gemini words its rate limit as OpenAI words an empty balance.
    over_quota = "exceeded your current quota" in wording and "resource_exhausted" not in wording
    if status == 402 or over_quota or _BALANCE.search(wording):
        return Cause.BALANCE
    if status == 401 or _KEY.search(wording):
        return Cause.KEY
    if status == 403 and not _MODERATION.search(wording):
        return Cause.ACCESS
    if status == 429 or status >= 500:
        return None
    if _ADDRESS.search(wording):
        return Cause.ADDRESS
    if _MODEL.search(wording):
        return Cause.MODEL
    return Cause.ADDRESS if status in (404, 405) else None


def _request_cause(status: int, wording: str) -> Cause:
    if status == 413 or _CONTEXT.search(wording):
        return Cause.CONTEXT
    if status == 429 or _RATE.search(wording):
        return Cause.RATE
    if status in (502, 503, 529) or "overloaded" in wording:
        return Cause.OVERLOAD
    return Cause.FAULT if status in (200, 408, 409, 425) or status >= 498 else Cause.REQUEST


def _retry_after(headers: Mapping[str, str], wording: str) -> float | None:
    waits = (
        _seconds(headers.get("retry-after-ms", ""), per_second=1000),
        _seconds(headers.get("retry-after", "")),
        _seconds_until(headers.get("retry-after", "")),
        _seconds_named_in(wording),
    )
    return next((min(max(wait, 0.0), LONGEST_WAIT) for wait in waits if wait is not None), None)


def _seconds(text: str, per_second: int = 1) -> float | None:
    return float(text) / per_second if re.fullmatch(r"[0-9]+(\.[0-9]+)?", text.strip()) else None


def _seconds_until(text: str) -> float | None:
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(text):
            return mktime_tz(date) - time.time()
    return None


def _seconds_named_in(wording: str) -> float | None:
    if not (found := _WAIT.search(wording)):
        return None
    minutes, amount, unit = found.groups("0")
    return int(minutes) * 60 + float(amount) / (1000 if unit == "ms" else 1)
