"""The REST routes of lessons and examples. Their MCP tools are in `reviews/learning/api.py`."""

from ninja import Query, Router

from foundation.api.paging import page_after
from foundation.api.schemas import field_names, visible_row
from workspaces.memory import models
from workspaces.memory.schemas import (
    MemoryChange,
    MemoryFilters,
    MemoryItem,
    MemoryItems,
    NewMemoryItem,
    Retirement,
)
from workspaces.memory.services import add_example, add_lesson, amend, set_active
from workspaces.shortcuts import visible_workspace
from workspaces.tokens.auth import Call

router = Router(tags=["Memory"], by_alias=True)
_TEXT_FIELDS = {"lesson": "text", "task": "text"}


@router.post("/workspaces/{workspace}/memory", response={201: MemoryItem})
@field_names(_TEXT_FIELDS)
def add_memory_item(request: Call, workspace: str, body: NewMemoryItem) -> MemoryItem:
    """Teach a workspace a lesson, or give it an example. Its worker gets it with later tasks."""
    row, by = visible_workspace(request, workspace), request.actor
    if body.output:
        return MemoryItem.read(add_example(row, body.text, body.output, by=by).item)
    return MemoryItem.read(add_lesson(row, body.text, by=by).item)


@router.get("/workspaces/{workspace}/memory", response=MemoryItems)
def list_memory(request: Call, workspace: str, filters: Query[MemoryFilters]) -> MemoryItems:
    """A workspace's lessons and examples, newest first."""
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
    """One lesson or example."""
    return MemoryItem.read(_item_of(request, id))


@router.patch("/memory/{id}", response=MemoryItem)
@field_names(_TEXT_FIELDS)
def update_memory_item(request: Call, id: str, body: MemoryChange) -> MemoryItem:
    """Reword or pin a lesson or an example. Its history is kept."""
    item = _item_of(request, id)
    amend(
        item,
        text=body.text,
        output=body.output,
        is_pinned=body.pinned,
        by=request.actor,
        version_id=body.version_id,
    )
    return MemoryItem.read(item)


@router.post("/memory/{id}/retire", response=MemoryItem)
def retire_memory_item(request: Call, id: str, body: Retirement) -> MemoryItem:
    """Take a lesson or an example out of use."""
    return MemoryItem.read(
        set_active(_item_of(request, id), False, by=request.actor, reason=body.reason).item
    )


@router.post("/memory/{id}/restore", response=MemoryItem)
def restore_memory_item(request: Call, id: str) -> MemoryItem:
    """Put a retired one back in use."""
    return MemoryItem.read(set_active(_item_of(request, id), True, by=request.actor).item)


def _item_of(call: Call, item_id: str) -> models.MemoryItem:
    return visible_row(models.MemoryItem.objects.filter(call.actor.scope()), item_id, "lesson or example")
