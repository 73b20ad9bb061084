"""Lessons are never masked, since a number in one may be its whole point. They are flagged instead."""

from dataclasses import dataclass

from workspaces.models import MemoryItem, Workspace
from workspaces.privacy.masking import Masker
from workspaces.privacy.patterns import TooSlow

LESSONS_READ = 5000


@dataclass(frozen=True)
class FlaggedLesson:
    item: MemoryItem
    identifiers: list[str]


def flagged_lessons(workspace: Workspace) -> list[FlaggedLesson]:
    """Those in use that hold an identifier, newest first. Pinning one says that it is meant."""
    try:
        return _flagged(workspace, Masker.of(workspace))
    except TooSlow:
        # The page on which such a pattern is mended must still open.
        return _flagged(workspace, Masker.given("", workspace.shape, workspace.mission.text))


def identifiers_of(item: MemoryItem) -> list[str]:
    """What `flagged_lessons` would say of one lesson, also while it waits for approval."""
    if not item.is_lesson or item.is_pinned or not (item.is_active or item.is_suggested):
        return []
    try:
        found = Masker.of(item.workspace).found_in(item.current.text)
    except TooSlow:
        return []
    return list(dict.fromkeys(each.text for each in found))


def _flagged(workspace: Workspace, masker: Masker) -> list[FlaggedLesson]:
    lessons = workspace.memory.lessons().active().filter(is_pinned=False).order_by("-created_at")
    return [
        FlaggedLesson(item, list(dict.fromkeys(each.text for each in found)))
        for item in lessons.select_related("current").defer("current__embedding")[:LESSONS_READ]
        if (found := masker.found_in(item.current.text))
    ]
