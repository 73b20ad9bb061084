"""Works out which lessons' situations a task is in."""

from workspaces.memory.models import MemoryItem, MemoryVersion
from workspaces.models import Workspace


def checked_lessons(workspace: Workspace, task_text: str) -> list[MemoryVersion]:
    """List the lessons whose checks apply to a task, oldest first, with their items. Resting ones are too."""
    items = MemoryItem.objects.filter(workspace=workspace).lessons().active().checked().as_taught()
    lessons = [item.current for item in items.select_related("current__item").defer("current__embedding")]
    return [lesson for lesson in lessons if not lesson.when]
