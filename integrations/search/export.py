"""Writes a list of tasks with their approved outputs as a download, a few at a time."""

import json
from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.db.models import Q

from foundation.accounts.actors import Actor
from foundation.database.leases import release_connection
from foundation.files.export import BYTE_ORDER_MARK, csv_lines, xlsx_chunks
from integrations.presence import web_address
from reviews.models import Verdict, load_comments
from supervision.requests.queries import request_ids_of
from tasks.files.models import Attachment
from tasks.files.services import files_of_outputs
from tasks.models import Task, TaskQuerySet
from tasks.states import State

BATCH = 200
COLUMNS = (
    "id workspaceId workspaceName requestId title brief state output isUnreviewed verdict reviewer note "
    "reference sourceUrl metadata createdAt updatedAt files"
).split()


def as_json_lines(tasks: TaskQuerySet, actor: Actor) -> Iterator[bytes]:
    for rows in _batches(tasks, actor):
        # As ASCII, so that no reader takes a character in a text for the end of a line.
        yield "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def as_csv(tasks: TaskQuerySet, actor: Actor) -> Iterator[bytes]:
    yield BYTE_ORDER_MARK + csv_lines([COLUMNS])
    for rows in _batches(tasks, actor):
        yield csv_lines(map(_cell, row.values()) for row in rows)


def as_xlsx(tasks: TaskQuerySet, actor: Actor) -> Iterator[bytes]:
    return xlsx_chunks(
        COLUMNS, (list(map(_cell, row.values())) for rows in _batches(tasks, actor) for row in rows)
    )


def _cell(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case dict() if value:
            return json.dumps(value, ensure_ascii=False)
        case list():
            return "\n".join(f"{file['filename']} ({file['url']})" for file in value)
    return value or ""


def _batches(tasks: TaskQuerySet, actor: Actor) -> Iterator[list[dict[str, Any]]]:
    """Yield the rows in batches, oldest first. A slow reader holds no connection."""
    rest = tasks = tasks.visible_to(actor).select_related("workspace", "output").order_by("created_at", "id")
    while batch := list(rest[:BATCH]):
        ids, last = [task.id for task in batch], batch[-1]
        request_ids = request_ids_of(ids, actor)
        verdicts = {
            each.task_id: each for each in Verdict.objects.standing().filter(task__in=ids).order_by("seq")
        }
        load_comments(verdicts.values())
        files = _approved_files(batch)
        release_connection()
        yield [
            _row(task, request_ids.get(task.id), verdicts.get(task.id), files.get(task.output_id or "", []))
            for task in batch
        ]
        rest = tasks.filter(
            Q(created_at__gt=last.created_at) | Q(id__gt=last.id), created_at__gte=last.created_at
        )


def _approved_files(tasks: list[Task]) -> dict[str, list[dict[str, Any]]]:
    """Describe the files of the approved outputs, by the output's id."""
    found = files_of_outputs([task.output for task in tasks if task.output and task.state == State.APPROVED])
    origin = (settings.PUBLIC_URL or web_address()) if any(found.values()) else ""

    def described(file: Attachment) -> dict[str, Any]:
        url = origin + file.get_absolute_url()
        return {"id": file.id, "filename": file.filename, "size": file.size, "url": url}

    return {output_id: list(map(described, files)) for output_id, files in found.items()}


def _row(
    task: Task, request_id: str | None, verdict: Verdict | None, files: list[dict[str, Any]]
) -> dict[str, Any]:
    decided = verdict if verdict and verdict.has_decided(task) else None
    values = (
        *(task.id, task.workspace_id, task.workspace.name, request_id, task.title, task.brief, task.state),
        task.output.text if task.output and task.state == State.APPROVED else None,
        task.is_unreviewed,
        *((decided.kind, decided.by_name, decided.said) if decided else (None, None, None)),
        *(task.reference, task.source_url, task.metadata),
        *(moment.isoformat(timespec="seconds") for moment in (task.created_at, task.state_changed_at)),
        files,
    )
    return dict(zip(COLUMNS, values, strict=True))
