"""Finds a new lesson's place among the old ones: it repeats one, contradicts some, or stands alone."""

from collections.abc import Sequence

from django.db.models import Exists, OuterRef, Q, QuerySet

from foundation.accounts.actors import Actor
from reviews.lesson_pairs import Relation, relations
from reviews.models import Verdict
from workspaces.memory import conflicts, repeats
from workspaces.memory.history import needs_approval
from workspaces.models import MemoryChange, MemoryItem, Workspace
from workspaces.models.memory import Conflict

Action = MemoryChange.Action
_INTO_USE = (Action.ADD, Action.ACCEPT, Action.RESTORE, Action.RETURN)


def comparable_in(workspace: Workspace) -> QuerySet[MemoryItem]:
    """Without approval, a note must not be held up by joining a suggestion that nobody has looked at."""
    waiting = Q(is_suggested=True)
    if not needs_approval(workspace.id):
        waiting &= Q(Exists(Conflict.objects.filter(newer=OuterRef("pk"), state=Conflict.State.OPEN)))
    return workspace.memory.lessons().filter(Q(is_active=True) | waiting)


def related(text: str, lessons: QuerySet[MemoryItem]) -> tuple[MemoryItem | None, list[MemoryItem]]:
    """The lesson that the text repeats, and those that it contradicts."""
    rows = list(lessons.order_by("-is_active", "created_at").values_list("id", "current__text"))
    found = list(zip(rows, relations(text, [old for _, old in rows]), strict=True))
    repeated = [row for row, relation in found if relation == Relation.REPEATS]
    # The same words first: somebody may have separated that note from a lesson on purpose.
    if same := min(repeated, key=lambda row: row[1] != text, default=None):
        return MemoryItem.objects.get(pk=same[0]), []
    opposed = [row[0] for row, relation in found if relation == Relation.CONTRADICTS]
    return None, list(MemoryItem.objects.filter(pk__in=opposed))


def join(verdict: Verdict, note: MemoryItem, lesson: MemoryItem, by: Actor) -> None:
    verdict.changes.add(repeats.join(note, lesson, by=by, was_recalled=_was_recalled(verdict, lesson)))


def oppose(
    verdict: Verdict, note: MemoryItem, olders: Sequence[MemoryItem], by: Actor, *, is_sure: bool = True
) -> None:
    # A model answers late, and must not let an earlier verdict overturn a later one.
    olders = [old for old in olders if not (old.is_provisional and old.created_at > note.created_at)]
    later = Verdict.objects.standing().filter(changes__item__in=olders, created_at__gt=verdict.created_at)
    if olders:
        conflicts.contradict(note, olders, by=by, is_sure=is_sure and not later.exists())


def _was_recalled(verdict: Verdict, lesson: MemoryItem) -> bool | None:
    """None where the worker is not at fault: the output was approved, or is older than the lesson."""
    run = verdict.output.run
    if run is None or verdict.kind == Verdict.Kind.APPROVE or verdict.is_automatic:
        return None
    if run.recalled.filter(item=lesson).exists():
        return True
    came_later = lesson.changes.filter(action__in=_INTO_USE, created_at__gt=run.started_at)
    return False if lesson.is_active and not came_later.exists() else None
