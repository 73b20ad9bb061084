"""The MCP tools of masking."""

from typing import Annotated

from pydantic import Field

from foundation.api.schemas import From, JsonModel, Schema
from foundation.api.tools import Toolbox
from tasks.privacy import masked_memory
from workspaces.schemas import WorkspaceId
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("privacy")

LESSONS_LISTED = 200


class Masked(JsonModel):
    masked: str


class LessonWithIdentifiers(Schema):
    id: Annotated[str, From("item.id")]
    text: Annotated[str, From("item.current.text")]
    identifiers: list[str]


class LessonsWithIdentifiers(JsonModel):
    lessons: list[LessonWithIdentifiers]
    total: int


@tools.tool(read_only=True)
def try_masking(
    agent: Agent,
    workspace_id: WorkspaceId,
    text: str,
    patterns: Annotated[list[str] | None, Field(description="In place of the workspace's own.")] = None,
) -> Masked:
    """See what masking would make of a text. Nothing is stored; updateWorkspace saves patterns."""
    workspace = workspace_of(agent, workspace_id)
    tried = workspace.mask_patterns if patterns is None else "\n".join(patterns)
    return Masked(masked=masked_memory.try_masking(workspace, text, tried))


@tools.tool(read_only=True)
def list_lessons_with_identifiers(agent: Agent, workspace_id: WorkspaceId) -> LessonsWithIdentifiers:
    """List the newest lessons that give every task an e-mail address or a phone, card or account number,
    since it did not come from their own task. Reword or retire one, or pin it if that is meant."""
    flagged = masked_memory.flagged_lessons(workspace_of(agent, workspace_id))
    lessons = list(map(LessonWithIdentifiers.read, flagged[:LESSONS_LISTED]))
    return LessonsWithIdentifiers(lessons=lessons, total=len(flagged))
