"""Pages that show a change, and comments on it."""

import base64
import re

from tests.agentrq.mcp.agents import Wire
from tests.browser.filling.hostile import HOSTILE, TAG

NAME = f"{TAG}/{'W' * 90}.html"
DIFF = f"""diff --git a/{NAME} b/{NAME}
--- a/{NAME}
+++ b/{NAME}
@@ -1,2 +1,2 @@ {TAG}
 {TAG}
-{TAG} a
+{TAG} b
"""


def fill(admin, model_server):
    code = admin.create_workspace("Changes", runner="external", runs_at_once="")
    secret = re.search(r"arq_[\w-]+", admin.submit(f"/workspaces/{code}/connect/", name="Coder").text)[0]
    agent = Wire(f"{admin.http.base_url}/mcp/{code}?token={secret}")
    files = [{"filename": "given.patch", "data": base64.b64encode(DIFF.encode()).decode()}]
    agent.text("createTask", title=TAG, body=HOSTILE, assignee="agent", attachments=files)
    task = agent.start_next()
    change = {"branch": "W" * 200, "base": "a" * 40, "commit": "b" * 40, "diff": DIFF}
    agent.text("submitOutput", taskId=task, text=HOSTILE, change=change)
    output = admin.output_id(task)
    new_comment = f"/outputs/{output}/comments/?file=0&side=new"
    review = admin.submit(new_comment, first_line=2, text=HOSTILE).text
    return [
        f"/review/{task}/?do=revise",
        f"/tasks/{task}/",
        f"/outputs/{output}/diff/?file=0",
        new_comment,
        re.search(r"/comments/\w{11}/", review)[0],
        re.search(r"/attachments/\w{11}/diff/", review)[0],
    ]
