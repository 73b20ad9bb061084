"""Lessons and examples as MCP and REST take and return them."""

from datetime import datetime
from types import EllipsisType
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from foundation.api.paging import Page, Paging
from foundation.api.schemas import From, Input, Schema
from foundation.errors import Refused
from foundation.llm.types import Json
from workspaces.memory import models
from workspaces.memory.checks import Check

MemoryState = Literal["active", "retired", "suggested"]
When = Annotated[
    str,
    Field(description="A situation, or files such as src/**/*.py. Empty for every task."),
]
# Read from a `Check`, with only the fields that its kind has.
CheckAsJson = Annotated[Json, BeforeValidator(lambda it: it.as_json() if isinstance(it, Check) else it)]
CheckInWords = Annotated[str, BeforeValidator(str)]


def changed_check(check: Check | None, is_dropped: bool) -> Check | EllipsisType | None:
    """Return the `lesson_check` for `amend`. A null cannot drop one, since it is a field left out."""
    if check and is_dropped:
        raise Refused("Give a check or dropCheck, not both.", field="check")
    return None if is_dropped else check or ...


class NewMemoryItem(Input):
    text: Annotated[str, Field(description="One short, general rule; or, with output, a task.")]
    output: Annotated[
        str, Field(description="The right output for that task, which makes it an example.")
    ] = ""
    when: When = ""
    check: Check | None = None


class MemoryChange(Input):
    text: str | None = None
    output: Annotated[str | None, Field(description="For an example.")] = None
    when: When | None = None
    check: Check | None = None
    drop_check: bool = False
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
    when: Annotated[str | None, From("current.when")]
    check: Annotated[CheckAsJson | None, From("current.lesson_check")]
    check_in_words: Annotated[CheckInWords | None, From("current.lesson_check")]
    check_is_resting: Annotated[bool, Field(description="Reviewers overruled it, so it sends nothing back.")]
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
