"""An outside agent that calls the worker's tools as their endpoint does, without a server."""

from agentrq.mcp.toolboxes import worker_tools
from foundation.accounts.actors import COMMAND_LINE
from workspaces.tokens.models import Token
from workspaces.tokens.services import create_token
from workspaces.tokens.sessions import Agent


class Outside:
    def __init__(self, workspace, *, is_model=False):
        create_token("Agent", workspace, by=COMMAND_LINE)
        self.agent = Agent(Token.objects.get(workspace=workspace), is_model=is_model)

    def __call__(self, tool, /, **arguments):
        return worker_tools.tools[tool].call(self.agent, arguments)
