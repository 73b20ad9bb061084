"""Workspaces as MCP and REST take and return them."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from django.db.models import F, prefetch_related_objects
from pydantic import Field

from foundation.addresses import mcp_url, public_url
from foundation.api.paging import Page, Paging
from foundation.api.schemas import From, Input, Link, Schema, Wire
from foundation.api.tools import completing
from foundation.errors import Refused
from foundation.llm.types import Json
from foundation.statistics import Rate
from foundation.text import slug_of
from workspaces import models
from workspaces.memory.models import MemoryItem
from workspaces.memory.services import Keeping
from workspaces.services import WorkspaceSettings
from workspaces.shapes import Shape, ShapeKind
from workspaces.tokens.auth import Call, Kind
from workspaces.tokens.models import AgentSession
from workspaces.tokens.sessions import Agent

PriorityName = Literal["low", "normal", "high", "urgent"]
Runner = Annotated[
    Literal["builtin", "external"], Field(description='"external" is an agent that connects over MCP.')
]
ReviewPolicy = Annotated[
    Literal["person", "supervisor_first", "supervisor"],
    Field(description="Who reviews its outputs. The supervisor here is AgentRQ's built-in judge."),
]
WorkspaceId = Annotated[str, Field(description="The workspace's id.")]
WorkspaceName = Annotated[str, Field(description="A workspace's id, name or slug, such as backend-review.")]


# What the REST API spells as the tools do. Importing it loads no tool.


class ToolOutputShape(Wire):
    """With neither field, the output is free text."""

    choices: list[str] | None = None
    json_schema: Json | None = None

    @classmethod
    def of(cls, shape: Shape) -> "ToolOutputShape":
        schema = json.loads(shape.spec) if shape.kind == ShapeKind.JSON else None
        return cls(choices=shape.choices or None, json_schema=schema)

    def shape(self) -> Shape:
        if self.choices is not None and self.json_schema is not None:
            raise Refused("Give outputShape either choices or jsonSchema, not both.")
        if self.json_schema is not None:
            return Shape(ShapeKind.JSON, json.dumps(self.json_schema, indent=2, ensure_ascii=False))
        return Shape() if self.choices is None else Shape(ShapeKind.CHOICE, "\n".join(self.choices))


class Share(Schema):
    rate: Annotated[float, From("share")]
    count: int
    sample_size: Annotated[int, From("out_of")]

    @classmethod
    def of(cls, rate: Rate | None) -> "Share | None":
        return cls.read(rate) if rate else None


class SpendInfo(Schema):
    calls: int
    tokens: int
    cached_tokens: int
    dollars: Annotated[float | None, Field(description="Absent when the price of any call is unknown.")] = (
        None
    )

    @classmethod
    def read(cls, row: Any, **given: Any) -> Self:
        return super().read(row, dollars=None if row.unpriced_calls else float(row.cost), **given)


# A workspace as the supervisor's tools return it.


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
    output_shape: ToolOutputShape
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


def workspace_infos(agent: Agent, workspaces: Sequence[models.Workspace]) -> list[WorkspaceInfo]:
    current = models.Mission.objects.filter(workspace__in=workspaces, version=F("workspace__mission_version"))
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
            output_shape=ToolOutputShape.of(workspace.shape),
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


class OutputShape(Input):
    """With neither field, the output is free text."""

    choices: list[str] | None = None
    json_schema: dict[str, Any] | None = None

    def shape(self) -> Shape:
        try:
            return ToolOutputShape(**dict(self)).shape()
        except Refused as refusal:
            raise Refused(str(refusal), field="output_shape") from None


class _Settings(Input):
    runner: Runner | None = None
    review_policy: ReviewPolicy | None = None
    output_shape: OutputShape | None = None

    def applied_to(self, old: WorkspaceSettings) -> WorkspaceSettings:
        return replace(
            old,
            runner=models.Workspace.Runner(self.runner or old.runner),
            review_policy=models.Workspace.ReviewPolicy(self.review_policy or old.review_policy),
            shape=self.output_shape.shape() if self.output_shape else old.shape,
        )


class NewWorkspace(_Settings):
    name: str
    mission: Annotated[str, Field(description="What the worker is for, and what good work is.")]


class WorkspaceChange(_Settings):
    name: str | None = None
    paused: bool | None = None
    archived: bool | None = None


class NewMission(Input):
    text: str
    reason: Annotated[str, Field(description="Why it is changing.")]


class WorkspaceFilters(Paging):
    include_archived: bool = False


class Workspace(Schema):
    id: str
    url: Link
    name: str
    slug: Annotated[str, Field(description="It follows the name, so only the id is lasting.")]
    mission: str
    runner: str
    output_shape: OutputShape
    review_policy: Annotated[str | None, Field(description="Null for a worker's token.")]
    paused: bool
    archived: bool
    created_at: datetime

    @classmethod
    def of_all(cls, call: Call, workspaces: Sequence[models.Workspace]) -> list["Workspace"]:
        current = models.Mission.objects.filter(
            workspace__in=workspaces, version=F("workspace__mission_version")
        )
        missions, origin = dict(current.values_list("workspace_id", "text")), call.build_absolute_uri("/")
        return [
            cls(
                id=workspace.id,
                url=public_url(origin, workspace.get_absolute_url()),
                name=workspace.name,
                slug=slug_of(workspace.name) or workspace.id,
                mission=missions[workspace.id],
                runner=workspace.runner,
                output_shape=OutputShape.model_construct(**dict(ToolOutputShape.of(workspace.shape))),
                review_policy=None if call.kind == Kind.WORKER else workspace.review_policy,
                paused=workspace.is_paused,
                archived=workspace.archived_at is not None,
                created_at=workspace.created_at,
            )
            for workspace in workspaces
        ]


class Workspaces(Page):
    items: list[Workspace]


class Mission(Schema):
    workspace_id: str
    version: int
    text: str
    reason: str
    created_by: Annotated[str, From("by_name")]
    created_at: datetime


class Missions(Page):
    items: list[Mission]
