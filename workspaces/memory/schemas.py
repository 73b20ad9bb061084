"""Lessons and examples as MCP and REST take and return them."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from foundation.api.paging import Page, Paging
from foundation.api.schemas import From, Input, Schema
from workspaces.memory import models

MemoryState = Literal["active", "retired", "suggested"]


class NewMemoryItem(Input):
    text: Annotated[str, Field(description="One short, general rule; or, with output, a task.")]
    output: Annotated[
        str, Field(description="The right output for that task, which makes it an example.")
    ] = ""


class MemoryChange(Input):
    text: str | None = None
    output: Annotated[str | None, Field(description="For an example.")] = None
    pinned: Annotated[bool | None, Field(description="Every task gets what is pinned.")] = None
    version_id: Annotated[int, Field(description="The one that you read. A rewording since is refused.")] = 0


class Retirement(Input):
    reason: str = ""


class MemoryFilters(Paging):
    state: MemoryState = "active"
    kind: Literal["lesson", "example"] | None = None


class MemoryBase(Schema):
    id: str
    state: Annotated[MemoryState, Field(description="A suggested one waits for a person.")]
    text: Annotated[str, From("current.text"), Field(description="A lesson's words, or an example's task.")]
    output: Annotated[str | None, From("current.output")]
    version_id: Annotated[int, From("current_id"), Field(description="It changes with each rewording.")]
    pinned: Annotated[bool, From("is_pinned")]
    source: Annotated[str, Field(description=f"One of: {', '.join(models.MemoryItem.Source.values)}.")]
    task_id: Annotated[str | None, From("source_task_id"), Field(description="The task that taught it.")]
    times_approved: Annotated[int, Field(description="Outputs that were written with it, and approved.")]
    times_corrected: Annotated[int, Field(description="Those that were corrected.")]
    created_by: Annotated[str, From("by_name")]
    created_at: datetime


class MemoryItem(MemoryBase):
    workspace_id: str
    kind: Annotated[str, Field(description='"lesson" or "example".')]


class MemoryItems(Page):
    items: list[MemoryItem]
