"""Tells which details in a lesson came from its task, and which its author brought."""

from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

from django.db.models import Q

from foundation import limits
from tasks.file_texts import attachments_of, given
from tasks.file_texts import start_of as start_of_file
from tasks.models import Event, Output, Task
from workspaces.models import MemoryItem, MemoryVersion, Workspace
from workspaces.privacy.identifiers import Identifier, identifiers_in
from workspaces.privacy.masking import details_from, start_of
from workspaces.privacy.patterns import TooSlow

LESSONS_READ = 5000
# What these find is the team's own.
_OWN_SEARCHES = ("search_memory", "search_reference")


@dataclass(frozen=True)
class FlaggedLesson:
    item: MemoryItem
    identifiers: list[str]


def from_its_task(lesson: MemoryVersion, patterns: str) -> list[Identifier]:
    """Also of a pinned lesson: a pin is meant for the rule, and not for its customer. Raises `TooSlow`."""
    return _from_source(lesson.text, lesson.item, patterns)


def _from_source(text: str, item: MemoryItem, patterns: str) -> list[Identifier]:
    if item.source_task_id:
        return from_task(text, item.source_task_id, item.created_at, patterns)
    original = _original(item.origin_id) if item.origin_id else None
    return _from_source(text, original, patterns) if original else []


@lru_cache(maxsize=5000)
def _original(item_id: str) -> MemoryItem | None:
    """What an imported lesson was exported from, if that was in this installation."""
    return MemoryItem.objects.only("source_task_id", "created_at", "origin_id").filter(pk=item_id).first()


@lru_cache(maxsize=5000)
def from_task(text: str, task_id: str, written_at: datetime, patterns: str, *more: str) -> list[Identifier]:
    """Those that the task, or `more`, held before the text was written. A revision may repeat the others."""
    if not (task := Task.objects.filter(pk=task_id).first()):
        return []
    # What an outside agent has looked up shows only in its output.
    outputs = Output.objects.filter(task=task, run__token__isnull=False, created_at__lte=written_at)
    # A note may also name an earlier customer, to say that they do not belong here.
    examples = MemoryVersion.objects.filter(runs__task=task, runs__started_at__lte=written_at).exclude(
        output=""
    )
    others = map(start_of, examples.values_list("text", flat=True).distinct())
    sources = [*more, *material_of(task, until=written_at), *outputs.values_list("text", flat=True)]
    return details_from(text, sources, patterns, personal_only=list(others))


def material_of(task: Task, *, until: datetime | None = None) -> list[str]:
    """What a task was given to work on: its own words, its files, messages, and what tools fetched."""
    is_result = Q(kind=Event.Kind.TOOL_RESULT) & ~Q(
        data__name__in=_OWN_SEARCHES if until else _OWN_SEARCHES[:1]
    )
    told = task.events.filter(Q(kind__in=(Event.Kind.MESSAGE, Event.Kind.LONG_RESULT)) | is_result)
    told = told.filter(created_at__lte=until) if until else told
    files = [
        start_of_file(each, limits.FILE_BYTES_A_PROMPT, is_quick=True)
        for each in given(list(attachments_of(task.id)))
    ]
    return [task.title, task.brief, task.criteria, *told.values_list("text", flat=True), *files]


def flagged_lessons(workspace: Workspace) -> list[FlaggedLesson]:
    """The unpinned ones in use that give every task an identifier, newest first."""
    lessons = workspace.memory.lessons().active().filter(is_pinned=False).order_by("-created_at")
    return [
        FlaggedLesson(item, found)
        for item in lessons.select_related("current").defer("current__embedding")[:LESSONS_READ]
        if (found := _passed_on(item, workspace))
    ]


def identifiers_of(item: MemoryItem) -> list[str]:
    """What `flagged_lessons` would say of one lesson, also while it waits for approval."""
    if not item.is_lesson or item.is_pinned or not (item.is_active or item.is_suggested):
        return []
    return _passed_on(item, item.workspace)


def _passed_on(item: MemoryItem, workspace: Workspace) -> list[str]:
    text, patterns = item.current.text, workspace.mask_patterns
    try:
        found = identifiers_in([text], patterns)[0]
        hidden = _from_source(text, item, patterns) if found and workspace.masks_examples else []
        own = identifiers_in([workspace.mission.text], patterns)[0] if found else []
    except TooSlow:
        # The page on which such a pattern is mended must still open.
        return []
    keys = {each.key for each in (*hidden, *own)}
    return list(
        dict.fromkeys(each.text for each in found if each.key not in keys and not each.is_placeholder)
    )
