"""Tests connections and downloads local models, in the background."""

import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from itertools import product

from django.db.models.functions import Now

from foundation.database.leases import claim_next, leased, release_connection
from foundation.llm.budgets.spend import is_self_hosted
from foundation.llm.calls import Meter, endpoint_of, report_fault
from foundation.llm.chat import Chat
from foundation.llm.client import quirks
from foundation.llm.client.failures import Cause, ServerError, safe_quote
from foundation.llm.client.http import list_models
from foundation.llm.local import LocalModelError
from foundation.llm.local.files import fetch_model
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.servers import api_root, url_forms
from foundation.llm.types import (
    ApiName,
    ChatRequest,
    Endpoint,
    Failure,
    Listener,
    Message,
    ModelError,
    ToolSpec,
)
from foundation.prompts import render_prompt
from foundation.signals import Topic, announce
from foundation.text import one_line, storable

State = ChatModel.State
PROGRESS_SECONDS = 0.5
OUTAGE_CHECK_SECONDS = 40
_MODELS_NAMED = 5
_MODELS_LISTED = 2000
# Only offered, to find out whether the model takes tools.
_TOOL = ToolSpec("wait", "Waits for a moment.", {"type": "object", "properties": {"why": {"type": "string"}}})
# A gateway may ask for a key at any path, so these do not show that the path is right.
_INCONCLUSIVE = (Cause.ADDRESS, Cause.KEY, Cause.NO_KEY, Cause.ACCESS)


class _Superseded(Exception):
    """The model was changed or removed during its download."""


def check_next_model() -> bool:
    if model := claim_next(ChatModel.objects.filter(check_at__lte=Now()), "check_at", count=["revision"]):
        _check(model)
    return model is not None


def _check(model: ChatModel) -> None:
    try:
        with leased(model.unchanged.exclude(check_at=None), "check_at") as lost:
            if model.is_local:
                _download(model, lost)
            release_connection()
            working = probe(_untried(model), Meter(model, ModelCall.Purpose.CHECK))
    except _Superseded:
        return
    except LocalModelError as error:
        model.unchanged.update(state=State.FAULTY, state_note=str(error), is_down=False, check_at=None)
    except ModelError as error:
        report_fault(model, error, str(error))
    else:
        base_url = model.base_url if model.is_local else working.base_url
        moved = f" The address that works is {base_url}" if base_url != model.base_url else ""
        model.unchanged.update(
            state=State.READY,
            state_note=f"The model answered.{moved}",
            base_url=base_url,
            quirks=sorted(working.quirks),
            is_down=False,
            failed_calls=0,
            check_at=None,
        )
    announce(Topic.MODEL, model.id)


def _untried(model: ChatModel) -> Endpoint:
    """Make an endpoint without the learned quirks, since the server may have been set up anew."""
    endpoint = replace(endpoint_of(model), quirks=frozenset(model.first_quirks))
    # A check that hangs must not hide the provider's return. One's own server may be loading the model.
    if model.is_down and not is_self_hosted(model):
        return replace(endpoint, timeout=min(endpoint.timeout, OUTAGE_CHECK_SECONDS), may_think=False)
    return endpoint


def _download(model: ChatModel, lost: threading.Event) -> None:
    reported_at = 0.0

    def progress(done: int, total: int) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at < PROGRESS_SECONDS and done < total:
            return
        reported_at = time.monotonic()
        is_wanted = model.unchanged.update(state=State.DOWNLOADING, downloaded_bytes=done, total_bytes=total)
        release_connection()
        if lost.is_set() or not is_wanted:
            raise _Superseded

    release_connection()
    model.path = str(fetch_model(model.name, progress).absolute())
    model.unchanged.update(path=model.path)
    model.unchanged.filter(state=State.DOWNLOADING).update(state=State.CHECKING)


def probe(endpoint: Endpoint, listener: Listener | None = None) -> Endpoint:
    """Test a connection. Returns it with the URL that works and the quirks found. Raises ModelError."""
    failures: list[tuple[Endpoint, ModelError]] = []
    dead_schemes = set()
    for candidate in _candidates(endpoint, failures):
        if (scheme := api_root(candidate.base_url).scheme) in dead_schemes:
            continue
        try:
            return _answering(candidate, listener or Listener())
        except ModelError as error:
            failures.append((candidate, error))
            if not isinstance(error, ServerError):
                dead_schemes.add(scheme)
            elif error.cause not in _INCONCLUSIVE:
                break
    raise _explained(failures)


def find_models(endpoint: Endpoint) -> list[str]:
    """List the server's models, at the first form of the URL that has any. Raises ModelError."""
    for url in url_forms(endpoint.base_url):
        try:
            if names := list_models(replace(endpoint, base_url=url)):
                return sorted({one_line(storable(name), 500) for name in names[:_MODELS_LISTED]})
        except ServerError as error:
            if error.cause not in (Cause.ADDRESS, Cause.MODEL):
                raise
    raise ModelError(Failure.SETUP, "The server lists no models at this address. Check it, or type the name.")


def _candidates(endpoint: Endpoint, failures: list[tuple[Endpoint, ModelError]]) -> Iterator[Endpoint]:
    """Give each form of the URL, and then the other APIs, while `failures` say that nothing is there."""
    urls = url_forms(endpoint.base_url)
    yield from (replace(endpoint, base_url=url) for url in urls)
    for api, url in product((ApiName.RESPONSES, ApiName.MESSAGES), urls[:2]):
        if api is not endpoint.api and all(_cause(error) is Cause.ADDRESS for _, error in failures):
            yield replace(endpoint, base_url=url, quirks=endpoint.quirks | {quirks.NEEDS_API[api]})


def _answering(endpoint: Endpoint, listener: Listener) -> Endpoint:
    request = ChatRequest((Message("user", render_prompt("llm/probe")),), (_TOOL,), max_tokens=16)
    chat = Chat(endpoint, request, listener)
    try:
        chat.complete()
    except ServerError as error:
        # If the same works without the tool, that was the trouble, whatever the server's words.
        if error.cause is not Cause.REQUEST or quirks.NO_TOOLS in endpoint.quirks:
            raise
        return _answering(replace(endpoint, quirks=endpoint.quirks | {quirks.NO_TOOLS}), listener)
    return chat.endpoint


def _listed(endpoint: Endpoint) -> list[str]:
    try:
        return list_models(endpoint)
    except ModelError:
        return []


def _explained(failures: list[tuple[Endpoint, ModelError]]) -> ModelError:
    endpoint, error = max(failures, key=lambda failure: _weight(failure[1]))
    if _cause(error) is Cause.MODEL:
        return _with_models(error, endpoint, _listed(endpoint))
    if _cause(error) is Cause.ADDRESS:
        # A bare 404 can also mean an unknown model; a list of models at the same URL tells them apart.
        for tried in (tried for tried, failure in failures if _cause(failure) is Cause.ADDRESS):
            if (models := _listed(tried)) and tried.model not in models:
                return _with_models(ServerError(Cause.MODEL, tried, ""), tried, models)
    return error


def _cause(error: ModelError) -> Cause | None:
    return error.cause if isinstance(error, ServerError) else None


def _weight(error: ModelError) -> tuple[bool, bool, bool]:
    """Rate how much an error tells about the server."""
    cause = _cause(error)
    return error.failure is not Failure.UNREACHABLE, cause is not Cause.ADDRESS, cause not in _INCONCLUSIVE


def _with_models(error: ModelError, endpoint: Endpoint, models: list[str]) -> ModelError:
    if not models:
        return error
    nearest = get_close_matches(endpoint.model, models, n=_MODELS_NAMED, cutoff=0)
    more = f" and {len(models) - len(nearest)} more" if len(models) > len(nearest) else ""
    names = safe_quote(endpoint, ", ".join(nearest))
    return ModelError(Failure.SETUP, f"{str(error).removesuffix('.')}. The server lists {names}{more}.")
