"""A workspace as the supervisor's tools return it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from django.db.models import F, prefetch_related_objects
from django.dispatch import receiver
from pydantic import Field

from agentrq.addresses import mcp_url
from agentrq.mcp.common import OutputShape
from agentrq.mcp.toolbox import Wire, completing
from supervision.heirs import visible_heir
from workspaces.memory.examples import Keeping
from workspaces.models import AgentSession, MemoryItem, Mission, Workspace
from workspaces.sessions import Agent


class WorkspaceInfo(Wire):
    id: str
    created_at: datetime
    updated_at: datetime
    name: str
    description: str
    runner: str
    agent_connected: bool
    mcp_url: str
    paused: bool
    output_shape: OutputShape
    examples: str
    mask_patterns: list[str]
    recall_tokens: int
    model_id: str | None
    fallback_model_id: str | None
    runs_at_once: int | None
    review_limit: int | None
    review_policy: str
    learns_from_judge: bool
    lessons_need_approval: bool
    archived_at: datetime | None
    is_merged: Annotated[bool, Field(description="It was merged into another, and takes no new tasks.")]
    merged_into_id: str | None
    auto_allowed_tools: list[str] | None
    self_learning_loop_note: str | None


def workspace_infos(agent: Agent, workspaces: Sequence[Workspace]) -> list[WorkspaceInfo]:
    current = Mission.objects.filter(workspace__in=workspaces, version=F("workspace__mission_version"))
    missions = dict(current.values_list("workspace_id", "text"))
    standing = MemoryItem.objects.active().filter(
        workspace__in=workspaces, source=MemoryItem.Source.STANDING_NOTE
    )
    notes = dict(standing.values_list("workspace_id", "current__text"))
    connected = AgentSession.objects.connected().workspace_ids()
    prefetch_related_objects(workspaces, "allowed_tools")
    infos = [
        WorkspaceInfo(
            id=workspace.id,
            created_at=workspace.created_at,
            updated_at=workspace.updated_at,
            name=workspace.name,
            description=missions[workspace.id],
            runner=workspace.runner,
            agent_connected=workspace.id in connected,
            mcp_url=mcp_url(agent.origin, workspace.id),
            paused=workspace.is_paused,
            output_shape=OutputShape.of(workspace.shape),
            examples=Keeping.of(workspace).value,
            mask_patterns=workspace.mask_patterns.splitlines(),
            recall_tokens=workspace.recall_tokens,
            model_id=workspace.model_id,
            fallback_model_id=workspace.fallback_model_id,
            runs_at_once=workspace.runs_at_once,
            review_limit=workspace.review_limit,
            review_policy=workspace.review_policy,
            learns_from_judge=workspace.learns_from_judge,
            lessons_need_approval=workspace.lessons_need_approval,
            archived_at=workspace.archived_at,
            is_merged=workspace.is_merged,
            merged_into_id=None,
            auto_allowed_tools=[tool.name for tool in workspace.allowed_tools.all()] or None,
            self_learning_loop_note=notes.get(workspace.id),
        )
        for workspace in workspaces
    ]
    completing.send(WorkspaceInfo, results=infos, rows=workspaces, agent=agent)
    return infos


@receiver(completing, sender=WorkspaceInfo)
def _add_heirs(results: list[WorkspaceInfo], rows: list[Workspace], agent: Agent, **kwargs: object) -> None:
    for info, workspace in zip(results, rows, strict=True):
        info.merged_into_id = heir.id if (heir := visible_heir(workspace, agent.actor)) else None
