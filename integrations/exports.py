"""A list of tasks with their approved outputs, written a few at a time."""

import json
from collections.abc import Iterator
from typing import Any

from django.db.models import Q

from foundation.accounts.actors import Actor
from foundation.leases import release_connection
from foundation.spreadsheets import BYTE_ORDER_MARK, Cell, csv_lines
from reviews.models import Verdict
from supervision.requests.links import request_ids_of
from tasks.models import Task, Tasks
from tasks.states import State

BATCH = 200
COLUMNS = (
    "id workspaceId workspaceName requestId title brief state output isUnreviewed verdict reviewer note "
    "reference sourceUrl metadata createdAt updatedAt"
).split()


def as_json_lines(tasks: Tasks, actor: Actor) -> Iterator[bytes]:
    for rows in _batches(tasks, actor):
        # As ASCII, so that no reader takes a character in a text for the end of a line.
        yield "".join(f"{json.dumps(row)}\n" for row in rows).encode()


def as_csv(tasks: Tasks, actor: Actor) -> Iterator[bytes]:
    yield BYTE_ORDER_MARK + csv_lines([COLUMNS])
    for rows in _batches(tasks, actor):
        yield csv_lines(map(_cell, row.values()) for row in rows)


def _cell(value: Any) -> Cell:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return (json.dumps(value, ensure_ascii=False) if value else "") if isinstance(value, dict) else value


def _batches(tasks: Tasks, actor: Actor) -> Iterator[list[dict[str, Any]]]:
    """Oldest first. A slow reader holds no connection."""
    rest = tasks = tasks.visible_to(actor).select_related("workspace", "output").order_by("created_at", "id")
    while batch := list(rest[:BATCH]):
        ids, last = [task.id for task in batch], batch[-1]
        request_ids = request_ids_of(ids, actor)
        verdicts = {
            each.task_id: each for each in Verdict.objects.standing().filter(task__in=ids).order_by("seq")
        }
        release_connection()
        yield [_row(task, request_ids.get(task.id), verdicts.get(task.id)) for task in batch]
        rest = tasks.filter(
            Q(created_at__gt=last.created_at) | Q(id__gt=last.id), created_at__gte=last.created_at
        )


def _row(task: Task, request_id: str | None, verdict: Verdict | None) -> dict[str, Any]:
    decided = verdict if verdict and verdict.has_decided(task) else None
    values = (
        *(task.id, task.workspace_id, task.workspace.name, request_id, task.title, task.brief, task.state),
        task.output.text if task.output and task.state == State.APPROVED else None,
        task.is_unreviewed,
        *((decided.kind, decided.by_name, decided.note) if decided else (None, None, None)),
        *(task.reference, task.source_url, task.metadata),
        *(moment.isoformat(timespec="seconds") for moment in (task.created_at, task.state_changed_at)),
    )
    return dict(zip(COLUMNS, values, strict=True))
