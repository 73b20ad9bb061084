import pytest

from foundation.observability import spans
from tests.agentrq.mcp.conftest import connect, outside, server, url_for, worker  # noqa: F401
from tests.foundation.observability.collector import Collector
from tests.supervision.requests.conftest import team  # noqa: F401


@pytest.fixture
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture
def traced(collector, monkeypatch):
    """Traces this process. Call it to send everything, and get the collector."""
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
    spans.start_tracing()
    yield lambda: spans.stop_tracing() or collector
    spans.stop_tracing()
