"""Finds a new lesson's place among the old ones: it repeats one, or stands alone."""

from django.db.models import F, Q, QuerySet

from foundation.accounts.actors import Actor
from foundation.text import sameness_key
from reviews.models import Verdict
from workspaces.memory import repeats
from workspaces.memory.history import needs_approval
from workspaces.models import MemoryChange, MemoryItem, MemoryVersion, Workspace

Action = MemoryChange.Action
_INTO_USE = (Action.ADD, Action.ACCEPT, Action.RESTORE, Action.RETURN)


def comparable_in(workspace: Workspace) -> QuerySet[MemoryItem]:
    """Without approval, a note must not be held up by joining a lesson that waits."""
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
    verdict.changes.add(repeats.join(note, same, by=by, was_recalled=_was_recalled(verdict, same.item)))


def echo(verdict: Verdict, note: MemoryItem, lesson: MemoryItem) -> None:
    verdict.changes.add(repeats.echo(note, lesson, was_recalled=_was_recalled(verdict, lesson)))


def _was_recalled(verdict: Verdict, lesson: MemoryItem) -> bool | None:
    """None where the worker is not at fault: the output was approved, or is older than the lesson."""
    run = verdict.output.run
    if run is None or verdict.kind == Verdict.Kind.APPROVE or verdict.is_automatic:
        return None
    if run.recalled.filter(item=lesson).exists():
        return True
    came_later = lesson.changes.filter(action__in=_INTO_USE, created_at__gt=run.started_at)
    return False if lesson.is_active and not came_later.exists() else None
