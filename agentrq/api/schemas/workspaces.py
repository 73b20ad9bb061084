from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any

from django.db.models import F
from pydantic import Field

from agentrq.addresses import public_url
from agentrq.api.access import Call, Kind
from agentrq.api.paging import Page, Paging
from agentrq.api.routing import Input
from agentrq.api.schemas.common import Link
from agentrq.mcp import common
from agentrq.mcp.toolbox import From, Schema
from foundation.errors import Refused
from workspaces import models
from workspaces.administration import WorkspaceSettings
from workspaces.shapes import Shape
from workspaces.slugs import slug_of


class OutputShape(Input):
    """With neither field, the output is free text."""

    choices: list[str] | None = None
    json_schema: dict[str, Any] | None = None

    def shape(self) -> Shape:
        try:
            return common.OutputShape(**dict(self)).shape()
        except Refused as refusal:
            raise Refused(str(refusal), field="output_shape") from None


class _Settings(Input):
    runner: common.Runner | None = None
    review_policy: common.ReviewPolicy | None = None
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
                output_shape=OutputShape.model_construct(**dict(common.OutputShape.of(workspace.shape))),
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
