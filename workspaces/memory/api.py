"""The REST routes of memory, and the tools that export and import it. `reviews.learning` has the others."""

from typing import Annotated

from ninja import Query, Router
from pydantic import Field

from foundation import limits
from foundation.api.errors import field_names, find_row
from foundation.api.paging import Limit, Offset, Paged, page_after, page_of
from foundation.api.schemas import JsonModel, Schema
from foundation.api.tools import Toolbox
from foundation.text import abridged
from workspaces.memory import models, schemas
from workspaces.memory.schemas import MemoryItem, MemoryItems
from workspaces.memory.services import amend, set_active, teach
from workspaces.memory.transfer import services
from workspaces.memory.transfer.formats import read_text
from workspaces.schemas import WorkspaceId
from workspaces.shortcuts import visible_workspace, workspace_of
from workspaces.tokens.auth import Call
from workspaces.tokens.sessions import Agent

tools = Toolbox("memory")
router = Router(tags=["Memory"], by_alias=True)

_TEXT_FIELDS = {"lesson": "text", "task": "text"}
PAGE_BYTES = 200_000
FileText = Annotated[str, Field(description="An export in either format, or a style guide in Markdown.")]


class Export(Paged):
    text: str


class EntryInfo(JsonModel):
    number: int
    text: Annotated[
        str, Field(description="A lesson's words, or an example's task. Long examples are abridged.")
    ]
    output: str | None
    when: str | None
    check_in_words: str | None
    pinned: bool
    left_out: Annotated[str | None, Field(description="Why it would not be added.")]

    @classmethod
    def of(cls, candidate: services.Candidate) -> "EntryInfo":
        entry = candidate.entry
        return cls(
            number=candidate.number,
            text=entry.text[: limits.NOTE] if entry.is_lesson else abridged(entry.text, 250),
            output=entry.output and abridged(entry.output, 250),
            when=entry.when[: limits.NOTE] or None,
            check_in_words=str(entry.version.lesson_check or "") or None,
            pinned=entry.is_pinned,
            left_out=candidate.obstacle or None,
        )


class Preview(Paged):
    total: int
    new: int
    entries: list[EntryInfo]


class ImportResult(Schema):
    lessons: int
    examples: int
    left_out: int


@tools.tool(read_only=True)
def export_memory(
    agent: Agent,
    workspace_id: WorkspaceId,
    format: services.Format = "json",
    limit: Limit = 200,
    offset: Offset = 0,
) -> Export:
    """Export the lessons and examples in use. Each page is a whole file for importMemory."""
    workspace = workspace_of(agent, workspace_id)
    items, next_offset = page_of(services.exported_items(workspace), offset, limit)
    entries = next(services.in_parts(items, PAGE_BYTES))
    return Export(
        text=services.export_memory(workspace, entries, format, by=agent.actor),
        next_offset=offset + len(entries) if len(entries) < len(items) else next_offset,
    )


@tools.tool(read_only=True)
def preview_memory_import(
    agent: Agent, workspace_id: WorkspaceId, text: FileText, limit: Limit = 50, offset: Offset = 0
) -> Preview:
    """List what importMemory would add, and what it would leave out and why."""
    candidates = services.candidates_in(workspace_of(agent, workspace_id), read_text(text))
    page, next_offset = page_of(candidates, offset, limit)
    return Preview(
        total=len(candidates),
        new=sum(not each.obstacle for each in candidates),
        entries=[EntryInfo.of(each) for each in page],
        next_offset=next_offset,
    )


@tools.tool()
def import_memory(
    agent: Agent,
    workspace_id: WorkspaceId,
    text: FileText,
    skip: Annotated[
        tuple[int, ...], Field(description="Numbers from previewMemoryImport to leave out.")
    ] = (),
) -> ImportResult:
    """Add a file's lessons and examples to a workspace's memory. Importing twice makes no doubles."""
    done = services.import_memory(
        workspace_of(agent, workspace_id), read_text(text), skip=skip, by=agent.actor
    )
    return ImportResult.read(done)


@router.post("/workspaces/{workspace}/memory", response={201: MemoryItem})
@field_names(_TEXT_FIELDS)
def add_memory_item(request: Call, workspace: str, body: schemas.NewMemoryItem) -> MemoryItem:
    """Teach a workspace a lesson, or give it an example. Its worker gets it with later tasks."""
    row, by = visible_workspace(request, workspace), request.actor
    return MemoryItem.read(teach(row, body.text, output=body.output, when=body.when, check=body.check, by=by))


@router.get("/workspaces/{workspace}/memory", response=MemoryItems)
def list_memory(request: Call, workspace: str, filters: Query[schemas.MemoryFilters]) -> MemoryItems:
    """List a workspace's lessons and examples, newest first."""
    items = visible_workspace(request, workspace).memory.filter(
        kind__in=[filters.kind] if filters.kind else models.MemoryItem.Kind.values,
        is_active=filters.state == "active",
        is_suggested=filters.state == "suggested",
        joined_to=None,
    )
    page, cursor = page_after(items.select_related("current").defer("current__embedding"), filters)
    return MemoryItems(items=list(map(MemoryItem.read, page)), next_cursor=cursor)


@router.get("/memory/{id}", response=MemoryItem)
def get_memory_item(request: Call, id: str) -> MemoryItem:
    """Read one lesson or example."""
    return MemoryItem.read(_item_of(request, id))


@router.patch("/memory/{id}", response=MemoryItem)
@field_names(_TEXT_FIELDS)
def update_memory_item(request: Call, id: str, body: schemas.MemoryChange) -> MemoryItem:
    """Reword or pin a lesson or an example, or change a lesson's situation or check. Its history is kept."""
    item = _item_of(request, id)
    amend(
        item,
        text=body.text,
        output=body.output,
        when=body.when,
        lesson_check=schemas.changed_check(body.check, body.drop_check),
        is_pinned=body.pinned,
        by=request.actor,
        version_id=body.version_id,
    )
    return MemoryItem.read(item)


@router.post("/memory/{id}/retire", response=MemoryItem)
def retire_memory_item(request: Call, id: str, body: schemas.Retirement) -> MemoryItem:
    """Take a lesson or an example out of use."""
    return MemoryItem.read(
        set_active(_item_of(request, id), False, by=request.actor, reason=body.reason).item
    )


@router.post("/memory/{id}/restore", response=MemoryItem)
def restore_memory_item(request: Call, id: str) -> MemoryItem:
    """Put a retired one back in use."""
    return MemoryItem.read(set_active(_item_of(request, id), True, by=request.actor).item)


def _item_of(call: Call, item_id: str) -> models.MemoryItem:
    return find_row(models.MemoryItem.objects.filter(call.actor.scope()), item_id, "lesson or example")
