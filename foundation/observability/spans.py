"""A piece of work as an operator sees it: ids for the log, a line when it ends, and a span of a trace.

A Celery message carries nothing, so a request's or a task's row keeps its `trace`, from which later work
goes on in any process.
"""

import logging
import time
from collections.abc import Mapping
from contextvars import ContextVar
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import parse_qsl, urlencode

from django.db import transaction

from foundation.llm.types import ModelError

if TYPE_CHECKING:
    from foundation.observability.exporting import Exporter, Recording

logger = logging.getLogger("agentrq.activity")

Attributes = Mapping[str, Any]
Kind = Literal["internal", "server", "client"]

_current: ContextVar["Span | None"] = ContextVar("span", default=None)
_exporter: "Exporter | None" = None


class Span:
    """Goes on from a row's `trace`, or else under the open span. As a context manager, it covers a block."""

    def __init__(
        self,
        name: str,
        attributes: Attributes | None = None,
        *,
        trace: str = "",
        kind: Kind = "internal",
        is_traced: bool = True,
        since: datetime | None = None,
        **ids: str,
    ) -> None:
        outer, stored = _current.get(), dict(parse_qsl(trace))
        self.name, self.attributes = name, dict(attributes or {})
        self.error, self.is_logged = "", True
        self.ids: dict[str, str] = dict(outer.ids) if outer else {}
        if request_id := stored.pop("request_id", ""):
            self.ids["request_id"] = request_id
        self.ids |= ids
        self._started = since.timestamp() if since else time.time()
        self.recording: Recording | None = None
        if _exporter and is_traced:
            around = outer.recording if outer else None
            self.recording = _exporter.begin(name, kind, self._started, stored, around)

    def __enter__(self) -> "Span":
        self._token = _current.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        _current.reset(self._token)
        if error is not None:
            # Never its message, which may quote a prompt.
            self.error = str(error.failure) if isinstance(error, ModelError) else type(error).__name__
            # Whoever logs it does so further out.
            vars(error).setdefault("_log_ids", self.log_ids)
        self.end()

    @property
    def trace(self) -> str:
        """What a row keeps."""
        request = {"request_id": self.ids["request_id"]} if "request_id" in self.ids else {}
        return urlencode(request | (self.recording.headers if self.recording else {}))

    @property
    def log_ids(self) -> dict[str, str]:
        return self.ids | (self.recording.ids if self.recording else {})

    def end(self) -> None:
        known = {name: value for name, value in self.attributes.items() if value not in (None, "")}
        if self.error:
            known["error.type"] = self.error
        if self.recording:
            self.recording.end(self.name, known | {f"agentrq.{name}": id_ for name, id_ in self.ids.items()})
        if self.is_logged and logger.isEnabledFor(logging.INFO):
            details = {"seconds": round(time.time() - self._started, 4)} | known
            logger.info("%s", self.name, extra={"ids": self.log_ids, "details": details})

    def end_on_commit(self) -> str:
        """End the span with the transaction, so that a rollback leaves none. Returns its `trace`."""
        if is_observed():
            transaction.on_commit(self.end)
        return self.trace


def is_observed() -> bool:
    return _exporter is not None or logger.isEnabledFor(logging.INFO)


def annotate(attributes: Attributes) -> None:
    if span := _current.get():
        span.attributes |= attributes


def ids_for_log(error: BaseException | None) -> dict[str, str]:
    span = _current.get()
    return (span.log_ids if span else {}) | getattr(error, "_log_ids", {})


def callers_trace(headers: Mapping[str, Any]) -> str:
    """Make the `trace` that continues a caller's, from W3C headers."""
    sent = {name: headers.get(name) for name in ("traceparent", "tracestate")}
    return urlencode({name: text for name, text in sent.items() if isinstance(text, str) and text.isascii()})


def start_tracing() -> None:
    """Start exporting spans. This is the only import of OpenTelemetry."""
    global _exporter
    from foundation.observability.exporting import Exporter

    _exporter = Exporter()


def stop_tracing() -> None:
    """Send what is left, without waiting long for a collector that is down."""
    global _exporter
    exporter, _exporter = _exporter, None
    if exporter:
        exporter.close()
