"""The MCP tools that export and import memory."""

from typing import Annotated

from pydantic import Field

from foundation import limits
from foundation.api.paging import Limit, Offset, Paged, page_of
from foundation.api.schemas import Wire
from foundation.api.tools import Toolbox
from foundation.text import abridged
from workspaces.memory.transfer import services
from workspaces.memory.transfer.uploads import read_text
from workspaces.schemas import WorkspaceId
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("memory")

PAGE_BYTES = 200_000
FileText = Annotated[str, Field(description="An export in either format, or a style guide in Markdown.")]


class Export(Paged):
    text: str


class EntryInfo(Wire):
    number: int
    text: Annotated[
        str, Field(description="A lesson's words, or an example's task. Long examples are abridged.")
    ]
    output: str | None
    pinned: bool
    left_out: Annotated[str | None, Field(description="Why it would not be added.")]

    @classmethod
    def of(cls, candidate: services.Candidate) -> "EntryInfo":
        entry = candidate.entry
        return cls(
            number=candidate.number,
            text=entry.text[: limits.NOTE] if entry.is_lesson else abridged(entry.text, 250),
            output=entry.output and abridged(entry.output, 250),
            pinned=entry.is_pinned,
            left_out=candidate.obstacle or None,
        )


class Preview(Paged):
    total: int
    new: int
    entries: list[EntryInfo]


class ImportResult(Wire):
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
    """Export the lessons and examples in use, with their pins. Each page is a whole file for importMemory."""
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
    return ImportResult(lessons=done.lessons, examples=done.examples, left_out=done.left_out)
