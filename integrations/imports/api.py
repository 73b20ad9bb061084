"""The MCP tool that imports examples."""

from typing import Annotated

from pydantic import Field

from foundation.api.schemas import From, Schema
from foundation.api.tools import Toolbox
from foundation.errors import Refused
from foundation.text import storable
from integrations.imports import examples
from tasks.schemas import ToolUpload, decoded
from workspaces.schemas import WorkspaceId
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("imports")


class ImportInfo(Schema):
    rows: int
    examples_added: Annotated[int, From("examples")]
    samples_added: Annotated[int, From("samples"), Field(description="New texts for the router.")]
    notes: Annotated[list[str], Field(description="What was assumed or left out.")]


@tools.tool()
def import_examples(
    agent: Agent,
    workspace_id: WorkspaceId,
    content: Annotated[str, Field(description="CSV or JSON Lines, as text.")] = "",
    file: Annotated[
        ToolUpload | None, Field(description="Or a CSV, XLSX, XLS, ODS or JSON Lines file.")
    ] = None,
    encoding: Annotated[str, Field(description="The file's, if it is guessed wrongly.")] = "",
) -> ImportInfo:
    """Start a workspace from past work: rows of "text" and an optional "output". Every row teaches the
    router, and one with an output becomes an example. One bad row stops all; repeating makes no doubles."""
    workspace = workspace_of(agent, workspace_id)
    if bool(content) == bool(file):
        raise Refused("Give either content or file.")
    data, encoding = (decoded(file), encoding) if file else (storable(content).encode(), "utf-8")
    return ImportInfo.read(examples.import_examples(workspace, data, by=agent.actor, encoding=encoding))
