"""A real server and its workspaces, seen from outside through a supervisor's token."""

import re
from contextlib import closing

from tests.mcp.agents import Wire
from tests.services import eventually


class Server:
    def __init__(self, installation):
        self.installation, self.admin = installation, installation.start().first_admin()
        self.url = installation.url
        self.supervisor_token = self.token("/settings/supervisor/")
        self.supervisor_url = f"{self.url}/mcp?token={self.supervisor_token}"

    def token(self, page):
        return re.search(r"arq_[\w-]+", self.admin.submit(page, name="agent").text)[0]

    def call(self, tool, **arguments):
        with closing(Wire(self.supervisor_url, handshake=False)) as wire:
            return wire.data(tool, **arguments)

    def create_workspace(self, name="Outside", runner="external", **more):
        made = self.call(
            "createWorkspace", name=name, description="Answer every letter.", runner=runner, **more
        )
        return Workspace(self, made["workspace"]["id"])


class Workspace:
    def __init__(self, server, workspace_id):
        self.server, self.id = server, workspace_id
        self.token = server.token(f"/workspaces/{workspace_id}/connect/")
        self.bare_url = f"{server.url}/mcp/{workspace_id}"
        self.url = f"{self.bare_url}?token={self.token}"

    def add_task(self, body, **more):
        made = self.server.call(
            "createTask", workspaceId=self.id, title="A letter", body=body, assignee="agent", **more
        )
        return made["task"]["id"]

    def task(self, task_id):
        return self.server.call("getTask", workspaceId=self.id, taskId=task_id)["task"]

    def wait_for(self, task_id, state):
        return eventually(lambda: (task := self.task(task_id))["state"] == state and task)

    def reply(self, task_id, text):
        self.server.call("replyToTask", workspaceId=self.id, taskId=task_id, text=text)

    def transcript(self, task_id):
        events = self.server.call("getTranscript", taskId=task_id)["events"]
        return "\n".join(event["text"] for event in events)
