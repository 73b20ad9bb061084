"""HTTP to a model server. Importing `openai` takes over a second, so it waits for the first call."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

import httpx2

from foundation import limits
from foundation.links import UNPROXIED
from foundation.llm.addresses import api_root, host_of
from foundation.llm.failures import http_error, safe_quote
from foundation.llm.types import Endpoint, Failure, Json, ModelError

if TYPE_CHECKING:
    from openai import OpenAI

CONNECT_SECONDS = 10
_building = threading.Lock()


@contextmanager
def post_chat(endpoint: Endpoint, body: Json) -> Iterator[httpx2.Response]:
    """A successful response, still unread. Every failure, also while reading, becomes a ModelError."""
    with _as_model_errors(endpoint):
        create = _client(endpoint).chat.completions.with_streaming_response.create
        # As `extra_body`, the body is sent exactly as it is.
        with create(model=endpoint.model, messages=[], extra_body=body, **_options(endpoint)) as response:
            yield response.http_response


def list_models(endpoint: Endpoint) -> list[str]:
    """The names that the server lists, or none if it will not say."""
    try:
        with _as_model_errors(endpoint):
            listing = _client(endpoint).models.with_raw_response.list(**_options(endpoint))
        return [model["id"] for model in listing.http_response.json()["data"] if isinstance(model["id"], str)]
    except (ModelError, ValueError, LookupError, TypeError):
        return []


def stalled(endpoint: Endpoint) -> ModelError:
    host = host_of(endpoint.base_url)
    return ModelError(Failure.PASSING, f"{host} stalled: nothing new came for {endpoint.timeout:g} seconds.")


def _client(endpoint: Endpoint) -> "OpenAI":
    with _building:
        return _client_for(api_root(endpoint.base_url)._replace(query="").geturl())


@lru_cache(maxsize=64)
def _client_for(base_url: str) -> "OpenAI":
    from openai import OpenAI

    # The key is set on each request. The placeholder keeps the package from reading one from the environment.
    return OpenAI(base_url=base_url, api_key="unused", max_retries=0, http_client=_pool())


@cache
def _pool() -> httpx2.Client:
    return httpx2.Client(
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=limits.RUNS_AT_ONCE),
        # Endpoints with different keys share this pool, so they must not share a session.
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        mounts=UNPROXIED,
    )


def _options(endpoint: Endpoint) -> dict[str, Any]:
    return {
        "extra_headers": _headers(endpoint),
        "extra_query": dict(parse_qsl(api_root(endpoint.base_url).query)),
        "timeout": httpx2.Timeout(endpoint.timeout, connect=min(endpoint.timeout, CONNECT_SECONDS)),
    }


def _headers(endpoint: Endpoint) -> dict[str, object]:
    from openai import omit

    key = endpoint.api_key.strip()
    if not (key.isascii() and key.isprintable()):
        raise ModelError(Failure.SETUP, "The API key holds a character that no key has. Paste it again.")
    client = _client(endpoint)
    # The defaults include whatever the environment holds for OpenAI, which is not for this server.
    return {name.lower(): omit for name in client.default_headers} | {
        "Accept": "application/json",
        "Authorization": f"Bearer {key}" if key else omit,
        "Content-Type": "application/json",
        "User-Agent": client.user_agent,
    }


@contextmanager
def _as_model_errors(endpoint: Endpoint) -> Iterator[None]:
    from openai import APIConnectionError, APIStatusError

    # The originals are not chained, since they may quote the key.
    try:
        yield
    except APIStatusError as error:
        response = error.response
        raise http_error(endpoint, response.status_code, response.text, response.headers) from None
    except APIConnectionError as error:
        raise _transport_error(endpoint, error.__cause__ or error) from None
    except (httpx2.RequestError, httpx2.InvalidURL) as error:
        raise _transport_error(endpoint, error) from None


def _transport_error(endpoint: Endpoint, error: BaseException) -> ModelError:
    host = host_of(endpoint.base_url)
    detail = safe_quote(endpoint, str(error)) or type(error).__name__
    match error:
        case httpx2.InvalidURL():
            return ModelError(Failure.SETUP, f"The base URL is not valid: {detail}")
        case httpx2.ConnectError() | httpx2.ConnectTimeout() | httpx2.ProxyError():
            advice = "Check that the server is running, and the URL's scheme, host and port."
            return ModelError(Failure.UNREACHABLE, f"Could not connect to {host} ({detail}). {advice}")
        case httpx2.TimeoutException():
            return stalled(endpoint)
    return ModelError(Failure.PASSING, f"The connection to {host} broke before the answer ended ({detail}).")
