import sys
from pathlib import Path

import pytest

from tests.mcp.outside import Server, Workspace
from tests.product import Process

pytestmark = pytest.mark.standalone

EXAMPLES = Path(__file__).parents[2] / "examples"


def start(installation, example, url):
    process = Process(
        [sys.executable, EXAMPLES / example, url], installation.environment, installation.folder
    )
    installation.processes.append(process)
    return process


def test_the_example_supervisor_approves_the_work_of_the_example_worker(installation):
    server = Server(installation)
    supervisor = start(installation, "supervisor.py", server.supervisor_url)
    workspace = Workspace(server, supervisor.wait_for(r"(?<=--workspace )\w{11}"))
    worker = start(installation, "worker.py", workspace.url)

    assert supervisor.popen.wait(60) == 0
    assert "Approved: 9 words" in supervisor.printed
    assert [task["state"] for task in server.call("listTasks", workspaceId=workspace.id)["tasks"]] == [
        "approved"
    ]
    worker.wait_for("Fox: 9 words")
    assert worker.interrupt() == 0
