"""Gives each HTTP request an id, a line in the log and, unless it only reads, a span."""

import re
import uuid
from http import HTTPMethod

from agentrq.body_limit import Application, Message, Receive, Send
from foundation.observing.redaction import redact
from foundation.observing.spans import Span, callers_trace

LONGEST_PATH = 200
_ID = re.compile(r"[0-9A-Za-z-]{8,64}")
_NOT_LOGGED = ("/static/", "/healthz")
# What a live page's poll gets when nothing has changed.
_NO_NEWS = 204


def observed(application: Application) -> Application:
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
