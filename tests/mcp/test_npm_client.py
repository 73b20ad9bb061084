import pytest

from tests.mcp.npm import run_node
from tests.mcp.outside import Server

pytestmark = pytest.mark.standalone


def test_a_worker_is_sent_back_then_approved_and_finds_the_lesson_in_its_next_task(installation):
    server = Server(installation)
    workspace = server.create_workspace()

    printed = run_node(
        "loop.js",
        workspace.id,
        SERVER_URL=server.url,
        WORKER_TOKEN=workspace.token,
        SUPERVISOR_TOKEN=server.supervisor_token,
    )

    assert "Learned: Always end a greeting with the name of the harbour." in printed
