"""Pages that show everything that an outside agent can send."""

import re

from tests.agentrq.mcp.agents import Wire
from tests.browser.filling.hostile import HOSTILE, TAG


def fill(admin, model_server):
    outside = admin.create_workspace("Outside", runner="external", runs_at_once="")
    secret = re.search(
        r"arq_[\w-]+", admin.submit(f"/workspaces/{outside}/connect/", name=TAG, follow=True).text
    )[0]
    admin.submit("/settings/supervisor/", name=TAG)
    agent = Wire(f"{admin.http.base_url}/mcp/{outside}?token={secret}")
    files = [{"filename": f"{'W' * 90}<img src=x onerror=alert(1)>.html", "data": "PHNjcmlwdD4="}]
    for assignee in ("agent", "agent", "human"):
        agent.text("createTask", title=TAG, body=HOSTILE, assignee=assignee, attachments=files)
    done, busy = agent.start_next(), agent.start_next()
    agent.text("submitOutput", taskId=done, text=HOSTILE, attachments=files)
    agent.text("reply", chatId=busy, text=HOSTILE)
    agent.text("reportProgress", taskId=busy, text=HOSTILE)
    agent.text("suggestLesson", text=HOSTILE)
    agent.ask_permission(tool_name=TAG, input_preview=HOSTILE)
    field = {"title": TAG, "description": TAG}
    fields = {
        "a": field,
        "b": field | {"enum": [TAG]},
        "c": field | {"type": "array", "items": {"enum": [TAG]}},
    }
    agent.text("elicit", taskId=busy, message=HOSTILE, requestedSchema={"properties": fields}, waitSeconds=0)
    form = re.search(r"/forms/\w{11}/", admin.read("/"))[0]
    return [
        f"/workspaces/{outside}/connect/",
        "/settings/supervisor/",
        f"/tasks/{busy}/",
        f"/review/{done}/?do=move",
        form,
    ]
