"""Sends spans by OTLP. The SDK reads the OTEL_* variables itself."""

import threading
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from foundation.text import storable

CLOSE_SECONDS = 2
_w3c = TraceContextTextMapPropagator()


class Recording:
    def __init__(self, span: trace.Span) -> None:
        self.span = span
        self.context = trace.set_span_in_context(span, Context())

    @property
    def headers(self) -> dict[str, str]:
        headers: dict[str, str] = {}
        _w3c.inject(headers, self.context)
        return headers

    @property
    def ids(self) -> dict[str, str]:
        own = self.span.get_span_context()
        return {"trace_id": trace.format_trace_id(own.trace_id), "span_id": trace.format_span_id(own.span_id)}

    def add(self, attributes: Mapping[str, Any]) -> None:
        # One text that is not valid Unicode would cost the whole batch.
        for name, value in attributes.items():
            self.span.set_attribute(name, storable(value) if isinstance(value, str) else value)

    def end(self, name: str, attributes: Mapping[str, Any]) -> None:
        self.add(attributes)
        self.span.update_name(name)
        if "error.type" in attributes:
            self.span.set_status(trace.StatusCode.ERROR)
        self.span.end()


class Exporter:
    """Its provider is not the global one, to which the MCP SDK would give the text of errors."""

    def __init__(self) -> None:
        ours = Resource.create({"service.name": "agentrq", "service.version": version("agentrq")})
        try:
            resource = ours.merge(OTELResourceDetector().detect())
            self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
            self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        except (ValueError, OSError) as error:
            raise ImproperlyConfigured(f"An OTEL_* variable is not valid: {error}") from None
        self._tracer = self._provider.get_tracer("agentrq")

    def begin(
        self, name: str, kind: str, started: float, stored: Mapping[str, str], outer: Recording | None
    ) -> Recording:
        """Start a span. A stored parent comes before the open span, which is then linked to."""
        parent, links = _w3c.extract(stored, Context()), []
        if outer and trace.get_current_span(parent).get_span_context().is_valid:
            links = [trace.Link(outer.span.get_span_context())]
        elif outer:
            parent = outer.context
        span_kind, nanoseconds = trace.SpanKind[kind.upper()], int(started * 1e9)
        return Recording(
            self._tracer.start_span(name, parent, span_kind, links=links, start_time=nanoseconds)
        )

    def close(self) -> None:
        closing = threading.Thread(target=self._provider.shutdown, daemon=True)
        closing.start()
        closing.join(CLOSE_SECONDS)
