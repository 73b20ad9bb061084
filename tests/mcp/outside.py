"""A real server and its workspaces, seen from outside through a supervisor's token."""

import asyncio
from contextlib import contextmanager

from mcp import Client

from tests.product import Installation
from tests.services import eventually


class Server:
    def __init__(self, installation):
        self.installation = installation.start()
        self.url = installation.url
        self.supervisor_token = self.token("--supervisor")
        self.supervisor_url = f"{self.url}/mcp?token={self.supervisor_token}"

    def token(self, *options):
        done = self.installation.run("token", "create", *options)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def call(self, tool, **arguments):
        async def call():
            async with Client(self.supervisor_url, validate_tool_results=False) as client:
                return await client.call_tool(tool, arguments)

        result = asyncio.run(call())
        assert not result.is_error, result.content
        return result.structured_content

    def create_workspace(self, name="Outside", runner="external", **more):
        made = self.call(
            "createWorkspace", name=name, description="Answer every letter.", runner=runner, **more
        )
        return Workspace(self, made["workspace"]["id"])


class Workspace:
    def __init__(self, server, workspace_id):
        self.server, self.id = server, workspace_id
        self.token = server.token("--workspace", workspace_id)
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


@contextmanager
def shared_server(tmp_path_factory):
    """For a fixture that outlives one test. It has no model, which outside workers do not need."""
    with Installation(
        tmp_path_factory.mktemp("server"), OPENAI_BASE_URL="", OPENAI_API_KEY=""
    ) as installation:
        yield Server(installation)
