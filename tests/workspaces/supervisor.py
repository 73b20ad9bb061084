"""Calls the supervisor's tools as its endpoint does, without a server."""

from agentrq.mcp.toolboxes import supervisor_tools
from foundation.accounts.actors import COMMAND_LINE
from foundation.api.tools import ByClient
from workspaces.tokens.models import Token
from workspaces.tokens.services import create_token
from workspaces.tokens.sessions import Agent


def call(tool, /, **arguments):
    if not Token.objects.filter(name="Planner").exists():
        create_token("Planner", None, by=COMMAND_LINE)
    answer = supervisor_tools.tools[tool].call(Agent(Token.objects.get(name="Planner")), arguments)
    return (answer.for_program() if isinstance(answer, ByClient) else answer).as_json()
