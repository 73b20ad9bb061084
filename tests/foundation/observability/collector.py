"""An OTLP receiver on loopback, which decodes with the protocol's own protobuf classes."""

import gzip
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status


@dataclass
class Received:
    raw: Span
    resource: dict

    def __post_init__(self):
        self.name, self.attributes = self.raw.name, _as_dict(self.raw.attributes)
        self.trace_id, self.id = self.raw.trace_id.hex(), self.raw.span_id.hex()
        self.parent_id = self.raw.parent_span_id.hex()
        self.has_failed = self.raw.status.code == Status.STATUS_CODE_ERROR


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.spans, self.bytes, self.keys = [], b"", set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def named(self, name):
        return [span for span in self.spans if span.name == name]

    def one(self, name):
        (span,) = self.named(name)
        return span

    def path_to(self, span):
        """The names from the first span that was received down to this one."""
        parents = [each for each in self.spans if (each.trace_id, each.id) == (span.trace_id, span.parent_id)]
        return f"{self.path_to(parents[0])} > {span.name}" if parents else span.name

    def paths_in(self, trace_id):
        return {self.path_to(span) for span in self.spans if span.trace_id == trace_id}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        is_otlp = (self.path, self.headers["Content-Type"]) == ("/v1/traces", "application/x-protobuf")
        if is_otlp:
            self.server.bytes += body
            self.server.keys.add(self.headers["X-Key"])
            for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
                spans = [span for scope in batch.scope_spans for span in scope.spans]
                self.server.spans += [Received(span, _as_dict(batch.resource.attributes)) for span in spans]
        self.send_response(200 if is_otlp else 404)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *arguments):
        pass


def _as_dict(attributes):
    return {each.key: _plain(each.value) for each in attributes}


def _plain(value):
    kind = value.WhichOneof("value")
    return [*map(_plain, value.array_value.values)] if kind == "array_value" else getattr(value, kind)
