"""Workspaces as MCP and REST take and return them."""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from django.db.models import F, prefetch_related_objects
from pydantic import BaseModel, Field

from foundation.addresses import mcp_url, public_url
from foundation.api.errors import find_row
from foundation.api.paging import Page, Paging
from foundation.api.schemas import From, Input, JsonModel, Link, Schema, renamed, without_nulls
from foundation.api.tools import completing
from foundation.errors import Refused
from foundation.llm.models import ChatModel
from foundation.llm.types import Json
from foundation.statistics import Rate
from foundation.text import slug_of
from workspaces import models
from workspaces.memory.models import MemoryItem
from workspaces.shapes import Shape, ShapeKind
from workspaces.tokens.models import AgentSession
from workspaces.tokens.sessions import Agent

PriorityName = Literal["low", "normal", "high", "urgent"]
WorkspaceId = Annotated[str, Field(description="The workspace's id.")]
WorkspaceName = Annotated[str, Field(description="A workspace's id, name or slug, such as backend-review.")]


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


class OutputShape(JsonModel):
    """With neither field, the output is free text."""

    choices: list[str] | None = None
    json_schema: Json | None = None

    @classmethod
    def of(cls, shape: Shape) -> Self:
        schema = json.loads(shape.spec) if shape.kind == ShapeKind.JSON else None
        return cls(choices=shape.choices or None, json_schema=schema)

    def shape(self) -> Shape:
        if self.choices is not None and self.json_schema is not None:
            raise Refused("Give outputShape either choices or jsonSchema, not both.", field="output_shape")
        if self.json_schema is not None:
            return Shape(ShapeKind.JSON, json.dumps(self.json_schema, indent=2, ensure_ascii=False))
        return Shape() if self.choices is None else Shape(ShapeKind.CHOICE, "\n".join(self.choices))


class Settings(BaseModel):
    """`Workspace.SETTINGS` as both doors take and return them. None leaves one as it is."""

    runner: Literal["builtin", "external"] | None = Field(
        None, description='"external" is an agent that connects over MCP.'
    )
    output_shape: OutputShape | None = None
    model_id: str | None = Field(None, description='From listModels, or "" for the default.')
    fallback_model_id: str | None = Field(None, description='Works while the model is down; "" for none.')
    runs_at_once: int | None = Field(None, description="0 for the runner's usual number.")
    review_limit: int | None = Field(None, description="Most outputs ahead of review; 0 for no limit.")
    review_policy: Literal["person", "supervisor_first", "supervisor"] | None = Field(
        None, description="Who reviews its outputs. The supervisor here is AgentRQ's built-in judge."
    )
    plan_review: Literal["answer", "every_step"] | None = Field(
        None, description='With "answer", the drafts of a plan may pass unreviewed.'
    )
    learns_from_judge: bool | None = Field(
        None, description="Keep what the built-in judge teaches without asking a person."
    )
    lessons_need_approval: bool | None = Field(
        None, description="The lessons that verdicts would teach wait for an admin."
    )
    examples: Literal["verbatim", "masked", "none"] | None = Field(
        None,
        description='How tasks are given examples: "masked" by default. "verbatim" also unmasks lessons.',
    )
    mask_patterns: list[str] | None = Field(
        None, description="Regular expressions for identifiers of your own, in any letter case."
    )
    recall_tokens: int | None = Field(None, description="Tokens of memory that a task is given.")
    test_command: str | None = Field(None, description="Tests changes, where `agentrq work` allows it.")


def for_service(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that were given, with the settings among them as the model has them."""
    given = {}
    for name, value in without_nulls(dict(arguments)).items():
        if name == "output_shape":
            name, value = "shape", value.shape()
        elif name in ("model_id", "fallback_model_id"):
            name, chat_models = name.removesuffix("_id"), ChatModel.objects.all()
            value = find_row(chat_models, value, "model", "listModels gives the ids.") if value else None
        elif name in ("runs_at_once", "review_limit"):
            value = value or None
        elif name == "mask_patterns":
            value = "\n".join(value)
        given[name] = value
    return given


class NewWorkspace(Input, Settings):
    name: str
    mission: Annotated[str, Field(description="What the worker is for, and what good work is.")]


class WorkspaceChange(Input, Settings):
    name: str | None = None
    paused: bool | None = None
    archived: bool | None = None


class NewMission(Input):
    text: str
    reason: Annotated[str, Field(description="Why it is changing.")]


class WorkspaceFilters(Paging):
    include_archived: bool = False


class _Summary(Schema):
    id: str
    url: Link
    name: str
    slug: Annotated[str, Field(description="It follows the name, so only the id is lasting.")]
    mission: str
    paused: Annotated[bool, From("is_paused")]
    archived: bool
    created_at: datetime


class Workspace(Settings, _Summary):
    """For a worker's token, every setting but runner and outputShape is null."""

    @classmethod
    def of_all(
        cls,
        rows: Sequence[models.Workspace],
        origin: str,
        more: Callable[[models.Workspace], Json] | None = None,
    ) -> list[Self]:
        """Read the workspaces. `more` gives the fields that a subclass computes."""
        current = models.Mission.objects.filter(workspace__in=rows, version=F("workspace__mission_version"))
        missions = dict(current.values_list("workspace_id", "text"))
        return [
            cls.read(
                row,
                url=public_url(origin, row.get_absolute_url()),
                slug=slug_of(row.name) or row.id,
                mission=missions[row.id],
                archived=row.archived_at is not None,
                output_shape=OutputShape.of(row.shape),
                examples=row.examples.value,
                mask_patterns=row.mask_patterns.splitlines(),
                **(more(row) if more else {}),
            )
            for row in rows
        ]

    def for_worker(self) -> Self:
        return self.model_copy(
            update=dict.fromkeys(Settings.model_fields.keys() - {"runner", "output_shape"})
        )


class WorkspaceInfo(Workspace):
    model_config = renamed(mission="description")

    updated_at: datetime
    archived_at: datetime | None
    agent_connected: bool
    mcp_url: str
    is_merged: Annotated[bool, Field(description="It was merged into another, and takes no new tasks.")]
    merged_into_id: str | None
    auto_allowed_tools: list[str] | None
    self_learning_loop_note: str | None
    note_version_id: int | None


def workspace_infos(agent: Agent, rows: Sequence[models.Workspace]) -> list[WorkspaceInfo]:
    standing = MemoryItem.objects.active().filter(workspace__in=rows, source=MemoryItem.Source.STANDING_NOTE)
    notes = {pk: note for pk, *note in standing.values_list("workspace_id", "current__text", "current_id")}
    connected = AgentSession.objects.connected().workspace_ids()
    prefetch_related_objects(rows, "allowed_tools")

    def more(row: models.Workspace) -> Json:
        note, version_id = notes.get(row.id, (None, None))
        return {
            "agent_connected": row.id in connected,
            "mcp_url": mcp_url(agent.origin, row.id),
            "merged_into_id": None,
            "auto_allowed_tools": [tool.name for tool in row.allowed_tools.all()] or None,
            "self_learning_loop_note": note,
            "note_version_id": version_id,
        }

    infos = WorkspaceInfo.of_all(rows, agent.origin, more)
    completing.send(WorkspaceInfo, results=infos, rows=rows, agent=agent)
    return infos


class Workspaces(Page):
    items: list[Workspace]


class Mission(Schema):
    workspace_id: str
    version: int
    text: str
    reason: str
    created_by: Annotated[str, From("by_name")]
    created_at: datetime


class MissionInfo(Mission):
    model_config = renamed(created_by="by")


class Missions(Page):
    items: list[Mission]
