"""Follows the recipe on the real command, with the commands, values and buttons that its page gives."""

import html
import re
import subprocess
from pathlib import Path

import pytest

from tests.model_server import Reply

pytestmark = pytest.mark.standalone

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/recipes/tool-with-permission.md").read_text()
TITLE = "The second floor's printer is jammed"


def rows_of(step):
    return dict(re.findall(r"^\| `?(.+?)`? \| (.+) \|$", step, re.MULTILINE))


@pytest.mark.slow
def test_a_worker_opens_one_ticket_with_permission_across_a_restart(installation, model_server, tmp_path):
    def shell(script):
        environment = installation.environment | {"TMPDIR": str(tmp_path)}
        return subprocess.run(["sh", "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True)

    start, describe, restart, show = re.findall(r"```sh\n(.*?)\n```", PAGE, re.DOTALL)
    worker, server, task, _ = map(rows_of, PAGE.split("\n## ")[1:])
    assert start == restart == "make run"

    admin = installation.start().first_admin()
    workspace = admin.create_workspace(worker["Name"], worker["Mission"])
    tab = f"/workspaces/{workspace}/tools/"
    command, secrets = shell(describe).stdout.splitlines()
    admin.submit(
        f"{tab}servers/new/", name=server["Name"], command=command, secrets=secrets, timeout_seconds=60
    )
    pages = admin.wait_for(tab, "tickets__open_ticket") + admin.read(f"{tab}servers/new/")
    for name in ("tickets__list_tickets", "tickets__open_ticket"):
        admin.submit(f"{tab}modes/", tool=name, mode=server[name].lower())

    model_server.script(
        Reply(tool_calls=[("tickets__list_tickets", {})]),
        Reply(tool_calls=[("tickets__open_ticket", {"title": TITLE})]),
        lambda request: request["messages"][-1]["content"],
    )
    task_id = admin.add_task(workspace, task["Brief"])
    assert TITLE in html.unescape(admin.wait_for("/", "The worker wants to use"))
    assert model_server.requests[-1]["messages"][-1]["content"] == "There are no tickets."

    assert installation.web.interrupt() == 0
    installation.start()
    assert shell(show).stdout == ""
    needs = admin.read("/")
    admin.submit(re.search(r"/permissions/\w+/", needs)[0], allow="")

    admin.output_id(task_id)
    assert "Opened ticket #1." in admin.read(f"/review/{task_id}/")
    assert shell(show).stdout == f"#1 {TITLE}\n"
    pages += needs + admin.read("/workspaces/new/")
    assert [label for label in re.findall(r"\*\*(.+?)\*\*", PAGE) if label not in pages] == []
