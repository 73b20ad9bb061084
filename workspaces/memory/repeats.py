"""Notes that say what a lesson already does. Each keeps its own words, so a join can be undone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count, F, Q

from foundation.accounts.actors import Actor
from workspaces.memory.history import changing, log, stop_waiting
from workspaces.models import MemoryChange, MemoryItem

Action = MemoryChange.Action


@dataclass(frozen=True)
class Repeated:
    """How often reviewers have had to say a lesson again, since it was last reworded."""

    # The run had been given it.
    ignored: int = 0
    not_recalled: int = 0


def join(
    note: MemoryItem, lesson: MemoryItem, *, by: Actor, was_recalled: bool | None = None
) -> MemoryChange:
    with changing(note, by), changing(lesson, by, is_last_word=False):
        stop_waiting(note, is_active=False)
        note.joined_to = lesson
        log(note, Action.JOIN, by, other=lesson)
        # What had been joined to the note goes with it.
        earlier = note.changes.filter(action=Action.REINFORCE, undone_at=None)
        moved = earlier.update(item=lesson, version=lesson.current_id)
        note.joined.update(joined_to=lesson)
        note.times_taught -= moved
        lesson.times_taught += 1 + moved
        return log(lesson, Action.REINFORCE, by, other=note, was_recalled=was_recalled)


def repeats_of(lessons: Sequence[MemoryItem]) -> defaultdict[str, Repeated]:
    standing = MemoryChange.objects.filter(
        item__in=lessons, was_recalled__isnull=False, undone_at=None, version=F("item__current")
    )
    counts = (
        standing.order_by()
        .values_list("item")
        # Pinning is the cure for not being recalled.
        .annotate(ignored=Count("id", filter=Q(was_recalled=True)))
        .annotate(missed=Count("id", filter=Q(was_recalled=False, item__is_pinned=False)))
    )
    return defaultdict(Repeated, {item_id: Repeated(ignored, missed) for item_id, ignored, missed in counts})
