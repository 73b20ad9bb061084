"""A real server and its workspaces, seen from outside through a supervisor's token."""

import html
import re
from contextlib import closing

from tests.agentrq.mcp.agents import Wire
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

    def revise(self, task_id, note):
        """Send the output back, and wait for the next."""
        self.server.admin.judge(task_id, "revise", note=note)
        return self.wait_for(task_id, "in_review")

    def output_files(self, task_id):
        task = self.server.admin.http.get(
            f"/api/v1/tasks/{task_id}", headers={"Authorization": f"Bearer {self.server.supervisor_token}"}
        )
        return [file["filename"] for file in task.json()["output"]["files"]]

    def needs(self, kind):
        """Its cards of one kind in "Needs you"."""
        return self.server.admin.read(f"/?workspace={self.id}&kind={kind}")

    def permission_card(self, task_id):
        """The request that waits in "Needs you": its id, and the card as text."""

        def card():
            cards = re.findall(r'id="permission-(\w+)"(.*?)</article>', self.needs("permission"), re.S)
            return next((each for each in cards if task_id in each[1]), None)

        permission_id, markup = eventually(card)
        return permission_id, html.unescape(re.sub("<[^>]*>", "", markup))

    def answer(self, task_id, decision):
        """Answer the request that waits, and return what its card said."""
        permission_id, text = self.permission_card(task_id)
        self.server.admin.submit(f"/permissions/{permission_id}/", **{decision: "1"})
        return text

    def page(self, task_id):
        """The task's page, as text."""
        markup = self.server.admin.read(f"/tasks/{task_id}/")
        return " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())

    def transcript(self, task_id):
        events = self.server.call("getTranscript", taskId=task_id)["events"]
        return "\n".join(event["text"] for event in events)
