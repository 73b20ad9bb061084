"""The MCP tools and REST routes of a workspace's repository."""

from datetime import datetime
from typing import Annotated, Any, Literal

from ninja import Router
from pydantic import Field

from foundation.api.schemas import From, Input, Schema
from foundation.api.tools import Toolbox
from tasks.code import services
from workspaces.models import Workspace
from workspaces.schemas import WorkspaceId
from workspaces.shortcuts import visible_workspace, workspace_of
from workspaces.tokens.auth import Call
from workspaces.tokens.sessions import Agent

tools = Toolbox("workspaces")
router = Router(tags=["Workspaces"], by_alias=True)

Host = Literal["", "github", "gitea"]
AfterApproval = Literal["keep", "push", "pull_request"]


class RepositoryInfo(Schema):
    url: str
    token_from: Annotated[
        str | None, From("token_by_name"), Field(description="Who entered its token, if it has one.")
    ]
    host: str | None
    after_approval: str
    issue_label: str | None
    reviews_pull_requests: bool
    default_branch: str | None
    fetched_commit: str | None
    fetched_at: datetime | None
    problem: str | None = Field(description="Why it cannot be used now, and what to do.")


class WorkspaceRepository(Schema):
    workspace_id: str
    repository: RepositoryInfo | None


class RepositorySettings(Input):
    url: str | None = Field(None, description="The address to clone from, or a path on the server.")
    token: str | None = Field(None, description="Stored encrypted, and never returned. Empty removes it.")
    host: Host | None = Field(None, description="Guessed if it can be. Forgejo is gitea; empty is plain git.")
    after_approval: AfterApproval | None = Field(None, description="What becomes of an approved branch.")
    issue_label: str | None = Field(None, description="Issues with this label become tasks.")
    reviews_pull_requests: bool | None = Field(None, description="Whether new pull requests become tasks.")


@tools.tool(read_only=True)
def get_repository(agent: Agent, workspace_id: WorkspaceId) -> WorkspaceRepository:
    """Read which git repository a workspace works on, and its state."""
    return _read(workspace_of(agent, workspace_id))


@tools.tool(destructive=True, keywords=RepositorySettings)
def connect_repository(agent: Agent, workspace_id: WorkspaceId, **settings: Any) -> WorkspaceRepository:
    """Connect a git repository to a workspace, or change its settings. What you leave out stays as it is. It
    is then fetched in the background, and getRepository tells how that went."""
    workspace = workspace_of(agent, workspace_id)
    services.connect_repository(workspace, by=agent.actor, **_for_service(settings))
    return _read(workspace)


@tools.tool(destructive=True)
def disconnect_repository(agent: Agent, workspace_id: WorkspaceId) -> WorkspaceRepository:
    """Forget a workspace's repository and its token. Tasks keep their changes."""
    workspace = workspace_of(agent, workspace_id)
    services.disconnect_repository(workspace, by=agent.actor)
    return _read(workspace)


@router.get("/workspaces/{workspace}/repository", response=WorkspaceRepository)
def get_repository_route(request: Call, workspace: str) -> WorkspaceRepository:
    """Read which git repository it works on, and its state."""
    return _read(visible_workspace(request, workspace))


@router.post("/workspaces/{workspace}/repository", response=WorkspaceRepository)
def connect_repository_route(request: Call, workspace: str, body: RepositorySettings) -> WorkspaceRepository:
    """Connect a git repository, or change its settings. What you leave out stays as it is. It is then fetched
    in the background."""
    row = visible_workspace(request, workspace)
    services.connect_repository(row, by=request.actor, **_for_service(dict(body)))
    return _read(row)


@router.post("/workspaces/{workspace}/repository/disconnect", response=WorkspaceRepository)
def disconnect_repository_route(request: Call, workspace: str) -> WorkspaceRepository:
    """Forget its repository and the token. Tasks keep their changes."""
    row = visible_workspace(request, workspace)
    services.disconnect_repository(row, by=request.actor)
    return _read(row)


def _for_service(settings: dict[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in settings.items() if value is not None}
    return given | {"drops_token": given.get("token") == ""}


def _read(workspace: Workspace) -> WorkspaceRepository:
    repository = services.repository_of(workspace)
    info = RepositoryInfo.read(repository) if repository else None
    return WorkspaceRepository(workspace_id=workspace.id, repository=info)
