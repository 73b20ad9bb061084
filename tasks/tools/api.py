"""The MCP tools that choose a worker's tools."""

from typing import Annotated, Literal

from foundation.api.schemas import From, JsonModel, Schema
from foundation.api.tools import Toolbox
from tasks.tools.catalog import CATALOG, TOOL_SUMMARIES
from tasks.tools.services import built_in_modes, server_tools, set_tool_mode
from workspaces.models import Workspace
from workspaces.schemas import WorkspaceId
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("workspaces")


class WorkerTool(Schema):
    name: str
    description: str
    mode: str
    server: Annotated[str | None, From("server.name")] = None


class ServerInfo(Schema):
    name: str
    state: str


class WorkerTools(JsonModel):
    tools: list[WorkerTool]
    servers: list[ServerInfo]


@tools.tool(read_only=True)
def list_worker_tools(agent: Agent, workspace_id: WorkspaceId) -> WorkerTools:
    """List the tools of a workspace's built-in agent, each with its mode (allow, ask or deny), and its MCP
    servers. Only a person can grant a tool or attach a server."""
    return _tools_of(workspace_of(agent, workspace_id))


@tools.tool(destructive=True)
def restrict_worker_tool(
    agent: Agent, workspace_id: WorkspaceId, tool_name: str, mode: Literal["ask", "deny"]
) -> WorkerTools:
    """Make a workspace's built-in agent ask before it uses a tool, or take the tool away. Only a person can
    undo this."""
    workspace = workspace_of(agent, workspace_id)
    set_tool_mode(workspace, [tool_name], mode, by=agent.actor)
    return _tools_of(workspace)


def _tools_of(workspace: Workspace) -> WorkerTools:
    modes = built_in_modes(workspace)
    built_in = [
        WorkerTool(name=tool.name, description=TOOL_SUMMARIES[tool.name], mode=modes[tool.name])
        for tool in CATALOG
    ]
    attached = map(WorkerTool.read, server_tools(workspace).select_related("server"))
    servers = map(ServerInfo.read, workspace.tool_servers.all())
    return WorkerTools(tools=[*built_in, *attached], servers=list(servers))
