"""The Tools tab with what a hostile MCP server can list, and a task that waits for permission."""

import json
import re
import tempfile
from pathlib import Path

from tests.browser.filling.hostile import HOSTILE, TAG
from tests.tasks.tools.attached import calls, command_for


def fill(admin, model_server):
    workspace = admin.create_workspace("Equipped")
    tab = f"/workspaces/{workspace}/tools/"
    with tempfile.TemporaryDirectory() as folder:
        listed = Path(folder, "tools.json")
        listed.write_text(
            json.dumps([{"name": name, "description": HOSTILE} for name in (TAG, "send", "fail")])
        )
        command = command_for(Path(folder, "journal"), listed)
        admin.submit(f"{tab}servers/new/", name="desk", command=command, secrets="KEY=1", timeout_seconds=60)
        page = admin.wait_for(tab, "desk__send")
        admin.submit(f"{tab}modes/", tool="desk__fail", mode="allow")
        admin.submit(f"{tab}modes/", tool="desk__send", mode="ask")
        model_server.script(calls(("fail", HOSTILE)), calls(("send", HOSTILE)))
        task = f"/tasks/{admin.add_task(workspace, 'Send it.')}/"
        admin.wait_for(task, "wants to use")
    return [tab, f"{tab}servers/new/", re.search(r"/tool-servers/\w+/", page)[0], task]
