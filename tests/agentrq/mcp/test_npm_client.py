import pytest

from tests.agentrq.mcp.npm import run_node

pytestmark = pytest.mark.standalone


def test_a_worker_is_sent_back_then_approved_and_finds_the_lesson_in_its_next_task(product):
    workspace = product.create_workspace("Greetings")

    printed = run_node(
        "loop.js",
        workspace.id,
        SERVER_URL=product.url,
        WORKER_TOKEN=workspace.token,
        SUPERVISOR_TOKEN=product.supervisor_token,
    )

    assert "Learned: Always end a greeting with the name of the harbour." in printed
