"""The "Test connection" button: finds the form of the URL that works, or says what to change."""

from dataclasses import replace
from difflib import get_close_matches

from foundation.llm.addresses import api_root, url_forms
from foundation.llm.chat import Chat
from foundation.llm.client import list_models
from foundation.llm.failures import Cause, ServerError, safe_quote
from foundation.llm.types import ChatRequest, Endpoint, Failure, Listener, Message, ModelError
from foundation.prompts import render_prompt

_MODELS_NAMED = 5
# A gateway may ask for a key at any path, so these do not show that the path is right.
_INCONCLUSIVE = (Cause.ADDRESS, Cause.KEY, Cause.NO_KEY, Cause.ACCESS)


def probe(endpoint: Endpoint, listener: Listener | None = None) -> Endpoint:
    """The endpoint with the URL that works and the quirks found on the way. Raises ModelError."""
    request = ChatRequest((Message("user", render_prompt("llm/probe")),), max_tokens=16)
    failures: list[tuple[Endpoint, ModelError]] = []
    dead_schemes = set()
    for url in url_forms(endpoint.base_url):
        if (scheme := api_root(url).scheme) in dead_schemes:
            continue
        chat = Chat(replace(endpoint, base_url=url), request, listener or Listener())
        try:
            chat.complete()
        except ModelError as error:
            failures.append((chat.endpoint, error))
            if not isinstance(error, ServerError):
                dead_schemes.add(scheme)
            elif error.cause not in _INCONCLUSIVE:
                break
        else:
            return chat.endpoint
    raise _explained(failures)


def _explained(failures: list[tuple[Endpoint, ModelError]]) -> ModelError:
    endpoint, error = max(failures, key=lambda failure: _weight(failure[1]))
    if _cause(error) is Cause.MODEL:
        return _with_models(error, endpoint, list_models(endpoint))
    if _cause(error) is Cause.ADDRESS:
        # A bare 404 can also mean an unknown model; a list of models at the same URL tells them apart.
        for tried in (tried for tried, failure in failures if _cause(failure) is Cause.ADDRESS):
            if (models := list_models(tried)) and tried.model not in models:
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
