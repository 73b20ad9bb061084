from tests.agentrq.mcp.conftest import boss, connect, outside, product, server, url_for, worker  # noqa: F401
