"""The "Test connection" button: finds the URL and the API that work, or says what to change."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from itertools import product

from foundation.llm import quirks
from foundation.llm.addresses import api_root, url_forms
from foundation.llm.chat import Chat
from foundation.llm.client import list_models
from foundation.llm.failures import Cause, ServerError, safe_quote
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
from foundation.text import one_line, storable

_MODELS_NAMED = 5
_MODELS_LISTED = 2000
# Only offered, to find out whether the model takes tools.
_TOOL = ToolSpec("wait", "Waits for a moment.", {"type": "object", "properties": {"why": {"type": "string"}}})
# A gateway may ask for a key at any path, so these do not show that the path is right.
_INCONCLUSIVE = (Cause.ADDRESS, Cause.KEY, Cause.NO_KEY, Cause.ACCESS)


def probe(endpoint: Endpoint, listener: Listener | None = None) -> Endpoint:
    """The endpoint with the URL that works and the quirks found on the way. Raises ModelError."""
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
    """The names that the server lists at the first form of the URL that has any. Raises ModelError."""
    for url in url_forms(endpoint.base_url):
        try:
            if names := list_models(replace(endpoint, base_url=url)):
                return sorted({one_line(storable(name), 500) for name in names[:_MODELS_LISTED]})
        except ServerError as error:
            if error.cause not in (Cause.ADDRESS, Cause.MODEL):
                raise
    raise ModelError(Failure.SETUP, "The server lists no models at this address. Check it, or type the name.")


def _candidates(endpoint: Endpoint, failures: list[tuple[Endpoint, ModelError]]) -> Iterator[Endpoint]:
    """Each form of the URL, and then the other APIs, for as long as `failures` say that nothing is there."""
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
    """How much an error tells about the server."""
    cause = _cause(error)
    return error.failure is not Failure.UNREACHABLE, cause is not Cause.ADDRESS, cause not in _INCONCLUSIVE


def _with_models(error: ModelError, endpoint: Endpoint, models: list[str]) -> ModelError:
    if not models:
        return error
    nearest = get_close_matches(endpoint.model, models, n=_MODELS_NAMED, cutoff=0)
    more = f" and {len(models) - len(nearest)} more" if len(models) > len(nearest) else ""
    names = safe_quote(endpoint, ", ".join(nearest))
    return ModelError(Failure.SETUP, f"{str(error).removesuffix('.')}. The server lists {names}{more}.")
