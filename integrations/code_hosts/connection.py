"""Calls a code host's API: with the token, conditionally, page by page, and within bounds."""

import hashlib
import json
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cache
from importlib.metadata import version
from typing import Any, Generic, TypeVar

import httpx2
from django.db import IntegrityError
from django.utils import timezone
from pydantic import BaseModel, ValidationError

from foundation import limits
from foundation.addresses import UNPROXIED, certificates, public_address
from foundation.database.leases import release_connection
from foundation.errors import Refused
from foundation.text import one_line, storable
from integrations.code_hosts.errors import BadToken, HostError, RateLimited, Rejected, Unavailable
from integrations.code_hosts.models import HostAnswer
from tasks.code.models import Repository

SECONDS = 30
REDIRECTS = 3
PAGE = 100
# GitHub asks for at least this, where it names no time.
SHORTEST_PAUSE = 60
LONGEST_PAUSE = 3600
T = TypeVar("T")
Query = Mapping[str, str | int]


class _Page(BaseModel, Generic[T]):
    items: list[T]
    # Of the next page. Empty on the last.
    query: str = ""


@dataclass(frozen=True)
class _Answer:
    response: httpx2.Response
    content: bytes


class Connection:
    """`read` turns one of the host's JSON objects into a `kind`, or into None to leave it out."""

    def __init__(self, repository: Repository, api: str, token: str) -> None:
        self._repository, self._api, self._token = repository, api, token
        self._host = httpx2.URL(api).netloc.decode()
        self.token_name = f"The token for {repository.url}"

    def get(self, path: str, kind: type[T], read: Callable[[Any], T]) -> T:
        return self._page(
            self._url(path), kind, lambda answer: ([read(json.loads(answer.content))], "")
        ).items[0]

    def pages(
        self,
        path: str,
        kind: type[T],
        read: Callable[[Any], T | None],
        query: Query,
        *,
        is_whole: bool = True,
    ) -> list[T]:
        """Read a list. One with too many pages is an error if it must be whole, and is otherwise cut off."""
        url = self._url(path).copy_with(params=query)
        items: list[T] = []
        seen = 0

        def read_page(answer: _Answer) -> tuple[list[T], str]:
            nonlocal seen
            rows = json.loads(answer.content) or []
            seen += len(rows)
            found = [item for item in map(read, rows) if item is not None]
            return found, _next_query(answer.response, url, seen) if rows else ""

        for _ in range(limits.HOST_PAGES):
            page = self._page(url, kind, read_page)
            items += page.items
            if not page.query:
                return items
            url = url.copy_with(query=page.query.encode())
        if is_whole:
            raise Rejected(f"A list at {self._host} has more than {limits.HOST_PAGES} pages.", 413)
        return items

    def post(self, path: str, body: object, read: Callable[[Any], T]) -> T:
        answer = self._call("POST", self._url(path), body)
        with self._understanding():
            return read(json.loads(answer.content))

    def delete(self, path: str) -> None:
        self._call("DELETE", self._url(path))

    def _url(self, path: str) -> httpx2.URL:
        return httpx2.URL(self._api + path)

    def _page(
        self, url: httpx2.URL, kind: type[T], read: Callable[[_Answer], tuple[list[T], str]]
    ) -> _Page[T]:
        """Ask whether what we made of the last answer still holds, and read the new one if not."""
        form: type[_Page[T]] = _Page[kind]  # type: ignore[valid-type]
        key = hashlib.sha256(f"{kind.__name__} {url}".encode()).hexdigest()
        etag, known = "", None
        if kept := HostAnswer.objects.filter(repository=self._repository, key=key).first():
            with suppress(ValidationError):  # Another release may have written it.
                known, etag = form.model_validate_json(kept.content), kept.etag
        answer = self._call("GET", url, etag=etag)
        if known and answer.response.status_code == 304:
            return known
        with self._understanding():
            items, query = read(answer)
            page = form(items=items, query=query)
            # A full last page keeps its ETag when another comes to follow it.
            may_grow = not query and len(json.loads(answer.content) or []) == PAGE
        if (etag := answer.response.headers.get("etag", "")) and etag.isascii() and not may_grow:
            new = {"etag": etag, "content": page.model_dump_json(), "created_at": timezone.now()}
            with suppress(IntegrityError):  # The repository has just been disconnected.
                HostAnswer.objects.update_or_create(new, repository=self._repository, key=key)
        return page

    @contextmanager
    def _understanding(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError, httpx2.InvalidURL):
            host = self._repository.get_host_display()
            raise Unavailable(f"{self._host} does not answer as {host} does.") from None

    def _call(self, method: str, url: httpx2.URL, body: object = None, etag: str = "") -> _Answer:
        release_connection()
        for _ in range(REDIRECTS + 1):
            answer = self._exchange(httpx2.Request(method, url, json=body, headers=self._headers(etag)))
            response = answer.response
            if response.is_success or response.status_code == 304:
                return answer
            if not response.has_redirect_location:
                raise self._error(answer)
            with self._understanding():
                target = url.join(response.headers["location"])
            if (target.scheme, target.netloc) != (url.scheme, url.netloc):
                elsewhere = one_line(f"{target.scheme}://{target.netloc.decode()}", 100)
                raise Rejected(
                    f"{self._host} redirects to {elsewhere}, where the token is not sent. "
                    "If the repository has moved, change its address.",
                    response.status_code,
                )
            url = target
        raise Unavailable(f"{self._host} redirects more than {REDIRECTS} times.")

    def _headers(self, etag: str) -> dict[str, str]:
        headers = {
            "accept": "application/json",
            "accept-encoding": "gzip",
            "user-agent": f"AgentRQ/{version('agentrq')}",
            "authorization": self._token and f"Bearer {self._token}",
            "if-none-match": etag,
        }
        return {name: value for name, value in headers.items() if value}

    def _exchange(self, request: httpx2.Request) -> _Answer:
        content, deadline = bytearray(), time.monotonic() + SECONDS
        request.extensions["timeout"] = httpx2.Timeout(SECONDS).as_dict()
        try:
            with closing(self._send(request)) as response:
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > limits.HOST_ANSWER_BYTES:
                        size = limits.HOST_ANSWER_BYTES // 10**6
                        raise Unavailable(f"An answer from {self._host} is larger than {size} MB.")
                    if time.monotonic() > deadline:
                        raise httpx2.ReadTimeout("")
        except Refused as refusal:
            raise Unavailable(str(refusal)) from None
        except httpx2.TimeoutException:
            raise Unavailable(f"{self._host} did not answer within {SECONDS} seconds.") from None
        except (httpx2.ConnectError, httpx2.ProxyError) as error:
            raise Unavailable(f"Could not connect to {self._host} ({self._fit(str(error))}).") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise Unavailable(f"The exchange with {self._host} broke off ({type(error).__name__}).") from None
        return _Answer(response, bytes(content))

    def _send(self, request: httpx2.Request) -> httpx2.Response:
        if not self._repository.may_be_private:
            host = request.extensions["sni_hostname"] = request.url.raw_host.decode()
            request.url = request.url.copy_with(host=public_address(host))
        return _client(is_pinned=not self._repository.may_be_private).send(request, stream=True)

    def _error(self, answer: _Answer) -> HostError:
        status, headers, said = answer.response.status_code, answer.response.headers, _reason(answer.content)
        is_spent = headers.get("x-ratelimit-remaining") == "0"
        is_limit = is_spent or "retry-after" in headers or "rate limit" in said.lower()
        if status == 429 or (status == 403 and is_limit):
            return RateLimited(_pause(headers, is_spent))
        if status == 401 and not self._token:
            return BadToken(f"{self.token_name} is missing, and {self._host} asks for one.")
        if status == 401:
            return BadToken(f"{self.token_name} was refused. It may have expired: enter a new one.")
        message = f"{self._host} answered {status}" + (f": {self._fit(said).rstrip('.')}." if said else ".")
        return Unavailable(message) if status >= 500 or status == 408 else Rejected(message, status)

    def _fit(self, said: str) -> str:
        return one_line(storable(said.replace(self._token, "[token]") if self._token else said), 300)


@cache
def _client(*, is_pinned: bool) -> httpx2.Client:
    """One pool for all repositories. Requests are built without it, so none is sent another's cookies."""
    if is_pinned:
        # A proxy would do the connecting, and a kept connection may have been verified for another name.
        single_use = httpx2.Limits(max_keepalive_connections=0)
        return httpx2.Client(verify=certificates(), trust_env=False, limits=single_use)
    return httpx2.Client(verify=certificates(), mounts=UNPROXIED)


def _next_query(response: httpx2.Response, url: httpx2.URL, seen: int) -> str:
    """Take only the query from a link: Gitea's may name an address that is not ours, and get no token."""
    if link := response.links.get("next"):
        return httpx2.URL(link["url"]).query.decode()
    # Gitea gives some lists only a count.
    if "page" in url.params and seen < int(response.headers.get("x-total-count", 0)):
        return url.copy_set_param("page", int(url.params["page"]) + 1).query.decode()
    return ""


def _reason(content: bytes) -> str:
    try:
        body = json.loads(content)
        details = [
            each.get("message") if isinstance(each, dict) else each for each in body.get("errors") or []
        ]
        return ": ".join(filter(None, [body.get("message"), *details]))
    except (ValueError, TypeError, AttributeError, RecursionError):
        return ""


def _pause(headers: httpx2.Headers, is_spent: bool) -> float:
    """Work out how long to wait, by the host's own clock."""
    seconds: float = SHORTEST_PAUSE
    with suppress(ValueError, KeyError, OverflowError):
        now = parsedate_to_datetime(headers["date"]).timestamp() if "date" in headers else time.time()
        if after := headers.get("retry-after"):
            seconds = int(after) if after.isdecimal() else parsedate_to_datetime(after).timestamp() - now
        elif is_spent:
            seconds = int(headers["x-ratelimit-reset"]) - now
    return min(max(seconds, 0), LONGEST_PAUSE) + 1
