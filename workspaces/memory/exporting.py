"""A workspace's memory as files, each small enough to be imported again."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from foundation.accounts.actors import Actor, Role
from foundation.accounts.audit import audit
from workspaces.memory import json_format, markdown_format
from workspaces.memory.entries import ENTRIES_A_FILE, FILE_BYTES, Entry
from workspaces.models import MemoryItem, Workspace

Format = Literal["markdown", "json"]
# More than either format puts around one entry, and around all of them.
_BYTES_AROUND_AN_ENTRY = 130
_BYTES_AROUND_A_FILE = 1000


def exported_items(workspace: Workspace) -> QuerySet[MemoryItem]:
    """Lessons and then examples, oldest first."""
    items = workspace.memory.active().select_related("current").defer("current__embedding")
    return items.order_by("-kind", Coalesce("retaught_at", "created_at"), "current")


def in_parts(items: Iterable[MemoryItem], most_bytes: int = FILE_BYTES) -> Iterator[list[Entry]]:
    part: list[Entry] = []
    used = _BYTES_AROUND_A_FILE
    for entry in map(Entry.of, items):
        size = _most_bytes_of(entry)
        if part and (len(part) == ENTRIES_A_FILE or used + size > most_bytes):
            yield part
            part, used = [], _BYTES_AROUND_A_FILE
        part.append(entry)
        used += size
    yield part


def export_memory(workspace: Workspace, entries: Sequence[Entry], form: Format, *, by: Actor) -> str:
    by.require(Role.VIEWER, workspace.id)
    audit(by, "export_memory", workspace.id, format=form, count=len(entries))
    return (json_format.write if form == "json" else markdown_format.write)(workspace.name, entries)


def _most_bytes_of(entry: Entry) -> int:
    # A line break takes two bytes in JSON, and three with Markdown's quote mark.
    words = "".join(entry.words)
    return len(json.dumps(words, ensure_ascii=False).encode()) + words.count("\n") + _BYTES_AROUND_AN_ENTRY
