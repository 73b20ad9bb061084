"""Finds the lesson that a note repeats, and records that it had to be said again."""

from django.db.models import F, Q, QuerySet

from foundation.accounts.actors import Actor
from foundation.text import sameness_key
from reviews.models import Verdict
from tasks.checks.models import CheckResult
from workspaces.memory import conflicts
from workspaces.memory.history import needs_approval
from workspaces.memory.models import MemoryChange, MemoryItem, MemoryVersion
from workspaces.models import Workspace

Action = MemoryChange.Action
_INTO_USE = (Action.ADD, Action.ACCEPT, Action.RESTORE, Action.RETURN)


def comparable_in(workspace: Workspace) -> QuerySet[MemoryItem]:
    """Find the lessons that a note may repeat. One that waits counts only where the note must wait too."""
    waiting = Q(is_suggested=True) if needs_approval(workspace.id) else Q()
    return workspace.memory.lessons().filter(Q(is_active=True) | waiting)


def same_words(text: str, lessons: QuerySet[MemoryItem]) -> MemoryVersion | None:
    """Find the lesson that has this text, or that a model has reworded from it."""
    key = sameness_key(text)
    versions = MemoryVersion.objects.filter(
        Q(item__is_edited=False) | Q(item__current=F("pk")), item__in=lessons
    )
    rows = versions.order_by("-item__is_active", "-id").values_list("id", "text")
    found = next((pk for pk, words in rows if sameness_key(words) == key), None)
    return MemoryVersion.objects.select_related("item").get(pk=found) if found else None


def join(verdict: Verdict, note: MemoryItem, same: MemoryVersion, by: Actor) -> None:
    verdict.changes.add(conflicts.join(note, same, by=by, was_recalled=_was_recalled(verdict, same.item)))


def echo(verdict: Verdict, note: MemoryItem | None, lesson: MemoryItem) -> None:
    verdict.changes.add(conflicts.echo(note, lesson, was_recalled=_was_recalled(verdict, lesson)))


def _was_recalled(verdict: Verdict, lesson: MemoryItem) -> bool | None:
    """Whether the run had the lesson. None if no fault: the output is approved, or older than the lesson."""
    run = verdict.output.run
    if run is None or verdict.kind == Verdict.Kind.APPROVE or verdict.is_automatic:
        return None
    if run.recalled.filter(item=lesson).exists() or was_checked(verdict, lesson):
        return True
    came_later = lesson.changes.filter(action__in=_INTO_USE, created_at__gt=run.started_at)
    return False if lesson.is_active and not came_later.exists() else None


def was_checked(verdict: Verdict, lesson: MemoryItem) -> bool:
    """Whether the lesson's check was run on the output, which shows that the task was in its situation."""
    return CheckResult.objects.filter(output=verdict.output_id, lesson__item=lesson).exists()
