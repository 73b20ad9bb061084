from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from agentrq.api.schemas.common import Answer, Input, Page, Paging
from workspaces import models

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


class MemoryItem(Answer):
    id: str
    workspace_id: str
    kind: Annotated[str, Field(description='"lesson" or "example".')]
    state: Annotated[MemoryState, Field(description="A suggested one waits for a person.")]
    text: Annotated[str, Field(description="A lesson's words, or an example's task.")]
    output: str | None
    version_id: Annotated[int, Field(description="It changes with each rewording.")]
    pinned: bool
    source: Annotated[str, Field(description=f"One of: {', '.join(models.MemoryItem.Source.values)}.")]
    task_id: Annotated[str | None, Field(description="The task that taught it.")]
    times_approved: Annotated[int, Field(description="Outputs that were written with it, and approved.")]
    times_corrected: Annotated[int, Field(description="Those that were corrected.")]
    created_by: str
    created_at: datetime

    @classmethod
    def of(cls, item: models.MemoryItem) -> "MemoryItem":
        return cls(
            id=item.id,
            workspace_id=item.workspace_id,
            kind=item.kind,
            state="suggested" if item.is_suggested else "active" if item.is_active else "retired",
            text=item.current.text,
            output=item.current.output or None,
            version_id=item.current_id,
            pinned=item.is_pinned,
            source=item.source,
            task_id=item.source_task_id or None,
            times_approved=item.times_approved,
            times_corrected=item.times_corrected,
            created_by=item.by_name,
            created_at=item.created_at,
        )


class MemoryItems(Page):
    items: list[MemoryItem]
