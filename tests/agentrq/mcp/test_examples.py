import sys
from pathlib import Path

import pytest

from tests.agentrq.mcp.outside import Workspace
from tests.product import Process

pytestmark = pytest.mark.standalone

EXAMPLES = Path(__file__).parents[3] / "examples"


def start(installation, example, url):
    process = Process(
        [sys.executable, EXAMPLES / example, url], installation.environment, installation.folder
    )
    installation.processes.append(process)
    return process


@pytest.mark.slow
def test_the_example_supervisor_approves_the_work_of_the_example_worker(product):
    supervisor = start(product.installation, "supervisor.py", product.supervisor_url)
    workspace = Workspace(product, supervisor.wait_for(r"(?<=--workspace )\w{11}"))
    worker = start(product.installation, "worker.py", workspace.url)

    assert supervisor.popen.wait(60) == 0
    assert "Approved: 9 words" in supervisor.printed
    assert [task["state"] for task in product.call("listTasks", workspaceId=workspace.id)["tasks"]] == [
        "approved"
    ]
    worker.wait_for("Fox: 9 words")
    assert worker.interrupt() == 0


def test_the_example_worker_delivers_what_breaks_a_lesson_and_carries_on(product):
    workspace = product.create_workspace("Counts")
    check = {"kind": "never", "phrases": ["words"]}
    product.call("teachWorkspace", workspaceId=workspace.id, text="Give the bare number.", check=check)
    first, _ = workspace.add_task("One two"), workspace.add_task("One two three")

    worker = start(product.installation, "worker.py", workspace.url)

    worker.wait_for("3 words")
    task = product.call("getTask", taskId=first)["task"]
    assert (task["state"], task["output"], task["checks"][0]["passed"]) == ("in_review", "2 words", False)
    assert worker.interrupt() == 0
