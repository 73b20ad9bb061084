"""A model server on loopback that answers as a test tells it to, in whichever API it is asked."""

import json
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from tests.model_streams import DONE, KEEP_ALIVE, STREAMS, TICK, Json, Reply, chunk

__all__ = ["DONE", "KEEP_ALIVE", "Body", "Chunks", "Error", "ModelServer", "Reply", "chunk"]


@dataclass
class Error:
    """An HTTP error."""

    status: int
    message: str = "Something went wrong."
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    param: str | None = None

    def content(self, api: str) -> Json:
        if api == "messages":
            error = {"type": self.code or "invalid_request_error", "message": self.message}
            return {"type": "error", "error": error}
        if api == "ollama":
            return {"error": self.message}
        return {"error": {"message": self.message, "code": self.code, "param": self.param}}


@dataclass
class Chunks:
    """A stream written by the test. A dict becomes a `data:` event; text and bytes are sent as they are."""

    events: Iterable[Json | str | bytes]
    # Drop the connection after the events, without ending the HTTP body.
    broken: bool = False
    content_type: str = "text/event-stream"


@dataclass
class Body:
    """A response in one piece. Anything but text is sent as JSON."""

    content: Any
    status: int = 200
    content_type: str = "application/json"
    headers: Mapping[str, str] = field(default_factory=dict)


AnyReply = str | Reply | Error | Chunks | Body
Scripted = AnyReply | Callable[[Json], AnyReply]


class ModelServer:
    def __init__(self, prefix: str = "/v1", port: int = 0) -> None:
        self.prefix = prefix
        self.default: Scripted = "Done."
        # The APIs that it speaks. Ollama's own is "ollama".
        self.apis = {"chat", "responses", "messages"}
        # Answers to other paths, such as Ollama's /api/show.
        self.pages: dict[str, AnyReply] = {}
        # What GET /models lists. None answers 404.
        self.models: list[str] | None = ["test-model"]
        self.not_found: AnyReply = Body("404 page not found", 404, "text/plain")
        self.requests: list[Json] = []
        # The headers of each of `requests`, with names in lower case.
        self.headers: list[dict[str, str]] = []
        # The API of each of `requests`.
        self.asked_in: list[str] = []
        self.closing = threading.Event()
        self._queue: deque[Scripted] = deque()
        self._lock = threading.Lock()
        self._http = _HttpServer(self, port)
        self.origin = f"http://127.0.0.1:{self._http.server_port}"
        self.url = self.origin + prefix

    def __enter__(self) -> Self:
        threading.Thread(target=self._http.serve_forever, args=(TICK,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def script(self, *replies: Scripted) -> None:
        self._queue.extend(replies)

    def reply_to(self, body: Json, headers: dict[str, str], api: str) -> AnyReply:
        with self._lock:
            self.requests.append(body)
            self.headers.append(headers)
            self.asked_in.append(api)
            reply = self._queue.popleft() if self._queue else self.default
        return reply(body) if callable(reply) else reply


class _HttpServer(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, owner: ModelServer, port: int) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.owner = owner


class _Handler(BaseHTTPRequestHandler):
    server: _HttpServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        owner, path = self.server.owner, self.path.partition("?")[0]
        if path != f"{owner.prefix}/models" or owner.models is None:
            return self._send(owner.pages.get(path, owner.not_found))
        return self._send(Body({"object": "list", "data": [{"id": name} for name in owner.models]}))

    def do_POST(self) -> None:
        owner, path = self.server.owner, self.path.partition("?")[0]
        content = self.rfile.read(int(self.headers["Content-Length"]))
        if path == f"{owner.prefix}/messages/count_tokens":
            return self._send(Body({"input_tokens": len(content) // 4}))
        api = {
            f"{owner.prefix}/chat/completions": "chat",
            f"{owner.prefix}/responses": "responses",
            f"{owner.prefix}/messages": "messages",
            "/api/chat": "ollama",
        }.get(path)
        if api not in owner.apis:
            return self._send(owner.pages.get(path, owner.not_found))
        headers = {name.lower(): value for name, value in self.headers.items()}
        return self._send(owner.reply_to(json.loads(content), headers, api), api)

    def _send(self, reply: AnyReply, api: str = "chat") -> None:
        match reply:
            case str():
                self._send(Reply(reply), api)
            case Reply():
                content_type = "application/x-ndjson" if api == "ollama" else "text/event-stream"
                events = STREAMS[api](reply, len(self.server.owner.requests))
                self._send_chunks(Chunks(events, content_type=content_type))
            case Error():
                self._send_body(Body(reply.content(api), reply.status, headers=reply.headers))
            case Chunks():
                self._send_chunks(reply)
            case Body():
                self._send_body(reply)

    def _start(self, status: int, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        # No connection outlives its request, so a closed server is really gone.
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, value)
        self.end_headers()

    def _send_body(self, body: Body) -> None:
        data = (body.content if isinstance(body.content, str) else json.dumps(body.content)).encode()
        headers = {"Content-Type": body.content_type, "Content-Length": str(len(data)), **body.headers}
        self._start(body.status, headers)
        self.wfile.write(data)

    def _send_chunks(self, chunks: Chunks) -> None:
        self._start(200, {"Content-Type": chunks.content_type, "Transfer-Encoding": "chunked"})
        for event in chunks.events:
            if self.server.owner.closing.is_set():
                return
            if data := _encoded(event):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        if not chunks.broken:
            self.wfile.write(b"0\r\n\r\n")


def _encoded(event: Json | str | bytes) -> bytes:
    if isinstance(event, dict):
        name = f"event: {event['type']}\n" if "type" in event else ""
        event = f"{name}data: {json.dumps(event)}\n\n"
    return event.encode() if isinstance(event, str) else event
