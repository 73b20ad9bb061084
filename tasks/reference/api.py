"""Reference material, for a worker and for the supervisor."""

from typing import Annotated

from pydantic import Field

from foundation.api.errors import find_row
from foundation.api.schemas import From, JsonModel
from foundation.api.tools import ByClient, Toolbox
from foundation.prompts import render_prompt
from tasks.files.schemas import Encoding, download
from tasks.reference import index, services
from tasks.reference.models import ReferenceFile
from tasks.schemas import FileInfo, Uploads, files_of
from workspaces.models import Workspace
from workspaces.schemas import WorkspaceId
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

worker_tools, tools = Toolbox(), Toolbox("reference")

ReferenceId = Annotated[str, Field(description="The reference file's id.")]


class ReferenceInfo(FileInfo):
    passages: Annotated[
        int | None,
        From("passage_count"),
        Field(description="How many are searched. Absent until it is read."),
    ]
    note: str | None


class ReferenceFiles(JsonModel):
    files: list[ReferenceInfo]


@worker_tools.tool(read_only=True)
def list_reference(agent: Agent) -> ReferenceFiles:
    """List the files that this workspace keeps as reference material for all its tasks."""
    return _listed(agent.workspace)


@worker_tools.tool(read_only=True)
def search_reference(agent: Agent, query: str) -> str:
    """Find the passages of this workspace's reference material that best answer a query."""
    return _searched(agent.workspace, query)


@worker_tools.tool(read_only=True)
def download_reference(agent: Agent, reference_id: ReferenceId, encoding: Encoding = None) -> ByClient:
    """Read a reference file. A program gets base64; a model gets text or an image where it can."""
    return download(_file(agent.workspace, reference_id, "listReference"), encoding)


@tools.tool(read_only=True)
def list_reference_files(agent: Agent, workspace_id: WorkspaceId) -> ReferenceFiles:
    """List a workspace's reference material: files that its worker can search and read in any task."""
    return _listed(workspace_of(agent, workspace_id))


@tools.tool(destructive=True)
def add_reference_files(agent: Agent, workspace_id: WorkspaceId, files: Uploads) -> ReferenceFiles:
    """Add files to a workspace's reference material, and list it. Each replaces the file with its name."""
    workspace = workspace_of(agent, workspace_id)
    services.add_reference(workspace, files_of(files), by=agent.actor)
    return _listed(workspace)


@tools.tool(destructive=True)
def delete_reference_file(
    agent: Agent, workspace_id: WorkspaceId, reference_id: ReferenceId
) -> ReferenceFiles:
    """Delete a reference file for good, and list the rest."""
    workspace = workspace_of(agent, workspace_id)
    services.delete_reference(_file(workspace, reference_id), by=agent.actor)
    return _listed(workspace)


@tools.tool(read_only=True)
def get_reference_file(
    agent: Agent, workspace_id: WorkspaceId, reference_id: ReferenceId, encoding: Encoding = None
) -> ByClient:
    """Read a reference file. A program gets base64; a model gets text or an image where it can."""
    return download(_file(workspace_of(agent, workspace_id), reference_id), encoding)


@tools.tool(read_only=True)
def search_reference_files(agent: Agent, workspace_id: WorkspaceId, query: str) -> str:
    """Search a workspace's reference material as its worker does."""
    return _searched(workspace_of(agent, workspace_id), query)


def _file(workspace: Workspace, reference_id: str, lister: str = "listReferenceFiles") -> ReferenceFile:
    return find_row(
        workspace.reference_files.all(), reference_id, "reference file", f"{lister} gives the ids."
    )


def _searched(workspace: Workspace, query: str) -> str:
    hits = index.search_reference(workspace, query)
    return render_prompt("worker/reference_results", found=hits, with_ids=True)


def _listed(workspace: Workspace) -> ReferenceFiles:
    return ReferenceFiles(files=list(map(ReferenceInfo.read, workspace.reference_files.all())))
