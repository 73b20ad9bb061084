"""An OpenAI-compatible server on loopback that answers as a test tells it to."""

import json
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]

TICK = 0.01
DONE = "data: [DONE]\n\n"
KEEP_ALIVE = ": keep-alive\n\n"


@dataclass
class Reply:
    """A well-formed streamed answer."""

    text: str = ""
    reasoning: str = ""
    # Arguments are a dict, or text that is sent as it is.
    tool_calls: Sequence[tuple[str, Json | str]] = ()
    finish_reason: str | None = None
    # Input and output tokens, or the whole usage object. None reports no usage.
    usage: tuple[int, int] | Json | None = (10, 5)
    # The text is streamed; the answer finishes only once this is set.
    hold: threading.Event | None = None
    # Whether comment lines are sent while holding.
    keep_alive: bool = True
    piece_size: int = 16


@dataclass
class Error:
    """An HTTP error in OpenAI's shape."""

    status: int
    message: str = "Something went wrong."
    code: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    param: str | None = None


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


def chunk(finish_reason: str | None = None, **delta: Any) -> Json:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return {"id": "chat-1", "object": "chat.completion.chunk", "choices": [choice]}


class ModelServer:
    def __init__(self, prefix: str = "/v1", port: int = 0) -> None:
        self.prefix = prefix
        self.default: Scripted = "Done."
        # What GET /models lists. None answers 404.
        self.models: list[str] | None = ["test-model"]
        self.not_found: AnyReply = Body("404 page not found", 404, "text/plain")
        self.requests: list[Json] = []
        # The headers of each of `requests`, with names in lower case.
        self.headers: list[dict[str, str]] = []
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

    def reply_to(self, body: Json, headers: dict[str, str]) -> AnyReply:
        with self._lock:
            self.requests.append(body)
            self.headers.append(headers)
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
        owner = self.server.owner
        if self.path.partition("?")[0] != f"{owner.prefix}/models" or owner.models is None:
            return self._send(owner.not_found)
        return self._send(Body({"object": "list", "data": [{"id": name} for name in owner.models]}))

    def do_POST(self) -> None:
        owner = self.server.owner
        content = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.partition("?")[0] != f"{owner.prefix}/chat/completions":
            return self._send(owner.not_found)
        headers = {name.lower(): value for name, value in self.headers.items()}
        return self._send(owner.reply_to(json.loads(content), headers))

    def _send(self, reply: AnyReply) -> None:
        match reply:
            case str():
                self._send(Reply(reply))
            case Reply():
                self._send_chunks(Chunks(_events(reply, self.server.owner)))
            case Error():
                error = {"message": reply.message, "code": reply.code, "param": reply.param}
                self._send_body(Body({"error": error}, reply.status, headers=reply.headers))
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
        event = f"data: {json.dumps(event)}\n\n"
    return event.encode() if isinstance(event, str) else event


def _events(reply: Reply, server: ModelServer) -> Iterator[Json | str]:
    yield chunk(role="assistant", content="")
    for name, text in (("reasoning_content", reply.reasoning), ("content", reply.text)):
        for start in range(0, len(text), reply.piece_size):
            yield chunk(**{name: text[start : start + reply.piece_size]})
    while reply.hold and not reply.hold.wait(TICK):
        yield KEEP_ALIVE if reply.keep_alive else ""
    for index, (name, arguments) in enumerate(reply.tool_calls):
        yield from _tool_call_events(index, f"call_{len(server.requests)}_{index}", name, arguments)
    yield chunk(reply.finish_reason or ("tool_calls" if reply.tool_calls else "stop"))
    if isinstance(reply.usage, tuple):
        yield {"choices": [], "usage": {"prompt_tokens": reply.usage[0], "completion_tokens": reply.usage[1]}}
    elif reply.usage:
        yield {"choices": [], "usage": reply.usage}
    yield DONE


def _tool_call_events(index: int, call_id: str, name: str, arguments: Json | str) -> Iterator[Json]:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    opening = {"index": index, "id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
    yield chunk(tool_calls=[opening])
    for half in (text[: len(text) // 2], text[len(text) // 2 :]):
        yield chunk(tool_calls=[{"index": index, "function": {"arguments": half}}])
