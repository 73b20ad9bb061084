from tests.agentrq.mcp.conftest import boss, connect, server, url_for  # noqa: F401
from tests.supervision.routing.conftest import either_way, embeddings  # noqa: F401
