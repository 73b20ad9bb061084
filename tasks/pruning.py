"""Removes the bulk of old transcripts: what the model was given and what it did on the way."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.db.models import Count, Exists, F, OuterRef, Q, QuerySet, Sum
from django.db.models.functions import Length

from foundation.accounts.actors import SYSTEM, Actor
from foundation.accounts.audit import audit
from tasks.models import Attachment, Event, Task
from tasks.states import JUDGED, State
from workspaces.models import Workspace, lock_workspace

Kind = Event.Kind
NOTE = "The prompts, reasoning, log and tool calls above were pruned."
# So that no workspace is locked for long.
TASKS_AT_ONCE = 200
_WORKINGS = (Kind.PROMPT, Kind.REASONING, Kind.PROGRESS, Kind.TOOL_START, Kind.TOOL_RESULT, Kind.LONG_RESULT)


@dataclass
class Pruned:
    tasks: int = 0
    lines: int = 0
    characters: int = 0


def prune_transcripts(before: datetime, *, by: Actor, is_dry_run: bool = False) -> Pruned:
    """Of the tasks that ended before then. Nothing that memory, scorecards or replays read is touched."""
    by.require_account_admin()
    pruned = Pruned()
    for workspace_id in Workspace.objects.values_list("pk", flat=True):
        ended = Task.objects.filter(
            workspace=workspace_id,
            state__in=(*JUDGED, State.CANCELLED, State.REDIRECTED),
            state_changed_at__lt=before,
        )
        for ids in _batches(ended.filter(Exists(_workings().filter(task=OuterRef("pk"))))):
            if is_dry_run:
                _count(ids, pruned)
                continue
            with transaction.atomic():
                lock_workspace(workspace_id)
                # One may have been reopened meanwhile.
                still_ended = list(ended.filter(pk__in=ids).values_list("pk", flat=True))
                _count(still_ended, pruned)
                _prune(still_ended)
    if pruned.tasks and not is_dry_run:
        audit(by, "prune_transcripts", "", before=f"{before:%Y-%m-%d %H:%M} UTC", tasks=pruned.tasks)
    return pruned


def _workings() -> QuerySet[Event]:
    has_files = Exists(Attachment.objects.filter(event=OuterRef("pk")))
    return Event.objects.filter(Q(kind__in=_WORKINGS) | Q(kind=Kind.REPLY, data__has_key="calls"), ~has_files)


def _batches(tasks: QuerySet[Task]) -> Iterator[list[str]]:
    ids = list(tasks.values_list("pk", flat=True))
    return (ids[start : start + TASKS_AT_ONCE] for start in range(0, len(ids), TASKS_AT_ONCE))


def _count(task_ids: list[str], pruned: Pruned) -> None:
    found = _workings().filter(task__in=task_ids)
    totals = found.aggregate(lines=Count("pk"), characters=Sum(Length("text"), default=0))
    pruned.tasks += len(task_ids)
    pruned.lines += totals["lines"]
    pruned.characters += totals["characters"]


def _prune(task_ids: list[str]) -> None:
    _workings().filter(task__in=task_ids).only("pk").delete()
    tasks = Task.objects.filter(pk__in=task_ids)
    tasks.update(last_seq=F("last_seq") + 1)
    Event.objects.bulk_create(
        Event(task_id=task_id, seq=seq, kind=Kind.NOTE, text=NOTE, **SYSTEM.signature)
        for task_id, seq in tasks.values_list("pk", "last_seq")
    )
