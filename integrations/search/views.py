"""One search across tasks, outputs, lessons and requests, and the list of all tasks with its download."""

from dataclasses import dataclass
from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.utils import timezone

from foundation.database.search import excerpt
from foundation.errors import Refused
from foundation.pages.http import Request, page_of, parameter, show, streamed_download
from integrations.search.export import as_csv, as_json_lines, as_xlsx
from supervision.requests import models
from tasks.models import Task
from tasks.views import STATES, filtered_tasks
from workspaces.memory.models import MemoryItem
from workspaces.models import Workspace

FIRST_FEW = 8
PAGE_SIZE = 25
_FORMATS = {"xlsx": as_xlsx, "csv": as_csv, "jsonl": as_json_lines}


@dataclass(frozen=True)
class Hit:
    row: Task | MemoryItem | models.Request
    title: str
    workspace: Workspace | None
    state: str
    # Each names a field, and has the pieces of the text around its first match.
    excerpts: list[tuple[str, list[tuple[str, bool]]]]


def search(request: Request) -> HttpResponse:
    query, actor, only = parameter(request, "q"), request.actor, parameter(request, "in")
    lessons = MemoryItem.objects.filter(actor.scope()).lessons().filter(joined_to=None)
    kinds: dict[str, Any] = {
        "tasks": Task.objects.visible_to(actor).select_related("workspace", "output"),
        "lessons": lessons.select_related("workspace", "current"),
        "requests": models.Request.objects.visible_to(actor).defer("embedding"),
    }
    groups, page = [], None
    for name, rows in kinds.items():
        found = rows.mentioning(query).order_by("-created_at")
        if query and name == only:
            page = page_of(request, found, PAGE_SIZE)
            groups.append((name, [_hit(row, query) for row in page], False))
        elif query and only not in kinds and (first := list(found[: FIRST_FEW + 1])):
            groups.append((name, [_hit(row, query) for row in first[:FIRST_FEW]], len(first) > FIRST_FEW))
    return show(request, "integrations/search/search.html", {"query": query, "groups": groups, "page": page})


def task_list(request: Request) -> HttpResponse:
    tasks = filtered_tasks(request).briefly().select_related("workspace")
    context = {
        "page": page_of(request, tasks.order_by("-created_at"), PAGE_SIZE),
        "states": STATES,
        "workspaces": Workspace.objects.visible_to(request.actor).filter(is_temporary=False),
        "workspace_id": parameter(request, "workspace") or None,
    }
    return show(request, "integrations/search/tasks.html", context)


def export_tasks(request: Request) -> HttpResponseBase:
    ending = parameter(request, "format") or "csv"
    if ending not in _FORMATS:
        raise Refused(f"The format must be {' or '.join(_FORMATS)}.")
    chunks = _FORMATS[ending](filtered_tasks(request), request.actor)
    return streamed_download(request, f"tasks-{timezone.now():%Y-%m-%d}.{ending}", chunks)


def _hit(row: Task | MemoryItem | models.Request, query: str) -> Hit:
    def excerpts(title: str, **texts: str) -> list[tuple[str, list[tuple[str, bool]]]]:
        others = {name: text for name, text in texts.items() if text != title}
        return [(name, pieces) for name, text in others.items() if (pieces := excerpt(text, query))]

    if isinstance(row, Task):
        output = row.output.text if row.output else ""
        found = excerpts(row.title, reference=row.reference, brief=row.brief, output=output)
        return Hit(row, row.title, row.workspace, row.get_state_display(), found)
    if isinstance(row, MemoryItem):
        state = "" if row.is_active else "Suggested" if row.is_suggested else "Retired"
        return Hit(row, row.current.text, row.workspace, state, [])
    found = excerpts(row.title, reference=row.reference, text=row.text)
    return Hit(row, row.title, None, row.get_state_display(), found)
