from tests.agentrq.mcp.conftest import boss, connect, server, url_for  # noqa: F401
from tests.supervision.requests.conftest import team  # noqa: F401
from tests.tasks.code.conftest import coder, origin  # noqa: F401
