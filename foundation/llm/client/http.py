"""HTTP to a model server. Importing a vendor's SDK takes over a second, so it waits for the first call."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, lru_cache
from http.cookiejar import CookieJar, DefaultCookiePolicy
from importlib import import_module
from types import ModuleType
from typing import Any
from urllib.parse import parse_qsl

import httpx2

from foundation import limits
from foundation.addresses import UNPROXIED
from foundation.llm.client.events import NotAnApi
from foundation.llm.client.failures import http_error, safe_quote
from foundation.llm.json_text import as_object, as_objects, as_text
from foundation.llm.servers import api_root, host_of
from foundation.llm.types import ApiName, Endpoint, Failure, Json, ModelError

CONNECT_SECONDS = 10
LISTING_SECONDS = 10
_building = threading.Lock()
_LOOK_SECONDS = 0.25
_watched: dict[socket.socket, Callable[[], bool]] = {}
_changed = threading.Condition()
_watcher: threading.Thread | None = None


@contextmanager
def post(endpoint: Endpoint, api: ApiName, body: Json) -> Iterator[httpx2.Response]:
    """Send a request, and give its response unread. Every failure, also in reading, becomes a ModelError."""
    if api is ApiName.OLLAMA:
        with _calling(endpoint, "/api/chat", body) as response:
            yield response
        return
    sdk, client = _sdk_and_client(endpoint, api)
    required: Json = {"messages": []}
    match api:
        case ApiName.RESPONSES:
            resource, required = client.responses, {}
        case ApiName.MESSAGES:
            resource, required = client.messages, required | {"max_tokens": 1}
        case _:
            resource = client.chat.completions
    create, options = resource.with_streaming_response.create, _options(endpoint, sdk, client)
    # As `extra_body`, the body is sent exactly as it is.
    with (
        _as_model_errors(endpoint, sdk),
        create(model=endpoint.model, extra_body=body, **required, **options) as streamed,
    ):
        yield streamed.http_response


def ask_server(endpoint: Endpoint, route: str, body: Json | None = None) -> Json:
    """Call a route of the server's own, beside /v1. Raises ModelError and NotAnApi."""
    with _calling(replace(endpoint, may_think=False), route, body) as response:
        response.read()
    try:
        return as_object(response.json())
    except ValueError:
        raise NotAnApi from None


def list_models(endpoint: Endpoint) -> list[str]:
    """List the server's models, apart from retired ones. Raises ModelError."""
    endpoint = replace(endpoint, timeout=LISTING_SECONDS, may_think=False)
    sdk, client = _sdk_and_client(endpoint, endpoint.api)
    paging = {"limit": 1000} if endpoint.api is ApiName.MESSAGES else {}
    with _as_model_errors(endpoint, sdk):
        listing = client.models.with_raw_response.list(**paging, **_options(endpoint, sdk, client))
    with suppress(ValueError):
        models = as_objects(as_object(listing.http_response.json()).get("data"))
        return [name for m in models if m.get("lifecycle") != "retired" and (name := as_text(m.get("id")))]
    return []


def stalled(endpoint: Endpoint, seconds: float) -> ModelError:
    host = host_of(endpoint.base_url)
    return ModelError(Failure.PASSING, f"{host} stalled: nothing new came for {seconds:g} seconds.")


@contextmanager
def _calling(endpoint: Endpoint, route: str, body: Json | None) -> Iterator[httpx2.Response]:
    root, key = api_root(endpoint.base_url), _key(endpoint)
    url = root._replace(path=f"{root.path.removesuffix('/v1')}{route}").geturl()
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        with _pool().stream(
            "POST" if body else "GET", url, json=body, headers=headers, timeout=_timeout(endpoint)
        ) as response:
            if not response.is_success:
                response.read()
                raise http_error(endpoint, response.status_code, response.text, response.headers)
            yield response
    except (httpx2.RequestError, httpx2.InvalidURL) as error:
        raise _transport_error(endpoint, error) from None


def _sdk_and_client(endpoint: Endpoint, api: ApiName) -> tuple[ModuleType, Any]:
    """Load the vendor's SDK. The two have the same shape, as far as this module uses them."""
    base_url = api_root(endpoint.base_url)._replace(query="").geturl()
    with _building:
        if api is ApiName.MESSAGES:
            return import_module("anthropic"), _client("anthropic", "Anthropic", base_url.removesuffix("/v1"))
        return import_module("openai"), _client("openai", "OpenAI", base_url)


@lru_cache(maxsize=64)
def _client(package: str, name: str, base_url: str) -> Any:
    # The key is set on each request. The placeholder keeps the package from reading one from the environment.
    make = getattr(import_module(package), name)
    return make(base_url=base_url, api_key="unused", max_retries=0, http_client=_pool())


@cache
def _pool() -> httpx2.Client:
    return httpx2.Client(
        limits=httpx2.Limits(max_connections=None, max_keepalive_connections=limits.RUNS_AT_ONCE),
        # Endpoints with different keys share this pool, so they must not share a session.
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        mounts=UNPROXIED,
    )


def _options(endpoint: Endpoint, sdk: ModuleType, client: Any) -> dict[str, Any]:
    key = _key(endpoint)
    # The defaults include whatever the environment holds for the vendor, which is not for this server.
    headers = {name.lower(): sdk.omit for name in client.default_headers} | {
        "Accept": "application/json",
        "Authorization": f"Bearer {key}" if key else sdk.omit,
        "Content-Type": "application/json",
        "User-Agent": client.user_agent,
    }
    if version := client.default_headers.get("anthropic-version"):
        # Gateways know the key by its older header.
        headers |= {"anthropic-version": version, "X-Api-Key": key or sdk.omit}
    query = dict(parse_qsl(api_root(endpoint.base_url).query))
    return {"extra_headers": headers, "extra_query": query, "timeout": _timeout(endpoint)}


def _timeout(endpoint: Endpoint) -> httpx2.Timeout:
    connect = min(endpoint.timeout, CONNECT_SECONDS)
    return httpx2.Timeout(endpoint.timeout, connect=connect, read=endpoint.thinking_timeout)


def _key(endpoint: Endpoint) -> str:
    key = endpoint.api_key.strip()
    if not (key.isascii() and key.isprintable()):
        raise ModelError(Failure.SETUP, "The API key holds a character that no key has. Paste it again.")
    return key


@contextmanager
def _as_model_errors(endpoint: Endpoint, sdk: ModuleType) -> Iterator[None]:
    # The originals are not chained, since they may quote the key.
    try:
        yield
    except sdk.APIStatusError as error:
        response = error.response
        raise http_error(endpoint, response.status_code, response.text, response.headers) from None
    except sdk.APIConnectionError as error:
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
            return stalled(endpoint, endpoint.thinking_timeout)
    return ModelError(Failure.PASSING, f"The connection to {host} broke before the answer ended ({detail}).")


@contextmanager
def hanging_up(response: httpx2.Response, *, when: Callable[[], bool]) -> Iterator[None]:
    """End a read once `when`, called on another thread, is true. A time-out cannot change during one."""
    global _watcher
    connection = response.extensions["network_stream"].get_extra_info("socket")
    with _changed:
        _watched[connection] = when
        _changed.notify()
        if not (_watcher and _watcher.is_alive()):
            _watcher = threading.Thread(target=_watch, name="stalls", daemon=True)
            _watcher.start()
    try:
        yield
    finally:
        with _changed:
            # A response that was read to its end has already passed its connection on.
            if _watched.get(connection) is when:
                del _watched[connection]


def _watch() -> None:
    while True:
        with _changed:
            _changed.wait_for(lambda: _watched)
            for connection in [connection for connection, is_due in _watched.items() if is_due()]:
                with suppress(OSError):
                    # Beneath TLS, whose state belongs to the thread that reads.
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)
        time.sleep(_LOOK_SECONDS)
