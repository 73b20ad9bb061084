"""What every HTTP request passes through: a limit on its size, a span, and one thread from start to end."""

import asyncio
import re
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from http import HTTPMethod
from typing import IO, Any

from asgiref.sync import ThreadSensitiveContext, iscoroutinefunction, sync_to_async
from django.core import signals
from django.core.exceptions import MiddlewareNotUsed, RequestAborted
from django.core.handlers.asgi import ASGIHandler, get_script_prefix
from django.db import close_old_connections, connections
from django.http import HttpResponseBase
from django.urls import set_script_prefix
from servestatic.middleware import ServeStaticMiddleware

from foundation import limits
from foundation.api.errors import is_api, too_large
from foundation.observability.logs import redact
from foundation.observability.spans import Span, callers_trace

THREADS = 64
Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]

TOO_LARGE = (
    f"This request is over the limit of {limits.FORM_BYTES:,} bytes of text "
    f"and {limits.FILE_BYTES_A_MESSAGE:,} of files. Go back and send less."
)
LONGEST_PATH = 200
_ID = re.compile(r"[0-9A-Za-z-]{8,64}")
_NOT_LOGGED = ("/static/", "/healthz")
# What a live page's poll gets when nothing has changed.
_NO_NEWS = 204


class StaticFiles(ServeStaticMiddleware):  # type: ignore[misc]
    """Serves static files. It needs the event loop, so it runs only in Django's own handler."""

    sync_capable = True

    def __init__(self, get_response: Any) -> None:
        if not iscoroutinefunction(get_response):
            raise MiddlewareNotUsed
        super().__init__(get_response)


class OneThreadHandler(ASGIHandler):
    """Answers each request on one thread from start to end.

    Django's own ASGI handler starts a thread and opens a database connection for each request, and returns to
    the event loop around each middleware. That takes several times as long as answering a poll.
    """

    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        self._threads = ThreadPoolExecutor(THREADS, thread_name_prefix="pages")

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            body = await self.read_body(receive)
        except RequestAborted:
            return
        loop = asyncio.get_running_loop()
        response = await loop.run_in_executor(self._threads, copy_context().run, self._respond, scope, body)
        if response.streaming:
            await self._stream(response, receive, send)
        else:
            await self.send_response(response, send)

    def _respond(self, scope: Any, body: IO[bytes]) -> HttpResponseBase:
        with body:
            set_script_prefix(get_script_prefix(scope))
            signals.request_started.send(sender=type(self), scope=scope)
            request, refusal = self.create_request(scope, body)
            response = self.get_response(request) if request else refusal
        assert response is not None
        if response.streaming:
            close_old_connections()
        else:
            response.close()
        return response

    async def _stream(self, response: HttpResponseBase, receive: Any, send: Any) -> None:
        """Send a streaming response while somebody listens, on its own thread since it may hold a cursor."""
        async with ThreadSensitiveContext():
            sending = asyncio.ensure_future(self.send_response(response, send))
            leaving = asyncio.ensure_future(receive())
            leaving.add_done_callback(lambda _: sending.cancel())
            try:
                await asyncio.wait([sending])
            finally:
                leaving.cancel()
                await sync_to_async(response.close)()
                await sync_to_async(connections.close_all)()
        if not sending.cancelled():
            sending.result()


def limit_body(application: Callable[..., Awaitable[None]]) -> Application:
    """Refuse an oversized request as it arrives. Django would first spool all of it to disk."""

    async def limited(scope: Message, receive: Receive, send: Send) -> None:
        received = 0

        async def counting() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            return {"type": "http.disconnect"} if received > limits.REQUEST_BYTES else message

        await application(scope, counting, send)
        if received > limits.REQUEST_BYTES:
            kind, body = b"text/plain; charset=utf-8", TOO_LARGE.encode()
            if is_api(scope["path"]):
                kind, body = b"application/json", too_large().body
            headers = [(b"content-type", kind)]
            await send({"type": "http.response.start", "status": 413, "headers": headers})
            await send({"type": "http.response.body", "body": body})

    return limited


def observed(application: Application) -> Application:
    """Give each HTTP request an id, a line in the log and, unless it only reads, a span."""

    async def observe(scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await application(scope, receive, send)
            return
        span, status = _span_for(scope), 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, id_ = message["status"], span.ids["http_request_id"]
                message = {**message, "headers": [*message["headers"], (b"x-request-id", id_.encode())]}
            await send(message)

        with span:
            await application(scope, receive, send_with_id)
            is_routine = scope["path"].startswith(_NOT_LOGGED) or (span.name, status) == ("GET", _NO_NEWS)
            span.is_logged = status >= 400 or not is_routine
            span.error = str(status) if status >= 500 else ""
            span.attributes["http.response.status_code"] = status or None
            span.name = f"{span.name} {span.attributes.get('http.route', '')}".strip()

    return observe


def _span_for(scope: Message) -> Span:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "_OTHER"
    sent_id = headers.get("x-request-id", "")
    attributes = {
        "http.request.method": method,
        "url.scheme": scope.get("scheme", "http"),
        # Never the query, which may hold a token or what somebody searched for.
        "url.path": redact(scope["path"][: 2 * LONGEST_PATH])[:LONGEST_PATH],
        "client.address": (scope.get("client") or [""])[0],
    }
    return Span(
        method,
        attributes,
        trace=callers_trace(headers),
        kind="server",
        is_traced=method not in ("GET", "HEAD"),
        http_request_id=sent_id if _ID.fullmatch(sent_id) else uuid.uuid4().hex,
    )
