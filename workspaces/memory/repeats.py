"""Notes that say what a lesson already does. Each keeps its own words, so a join can be undone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count, F, Q

from foundation.accounts.actors import SUPERVISOR, SYSTEM, Actor
from workspaces.memory.history import changing, log, needs_approval, stop_waiting
from workspaces.models import MemoryChange, MemoryItem, MemoryVersion

Action = MemoryChange.Action


@dataclass(frozen=True)
class Repeated:
    """How often reviewers have had to say a lesson again, since it was last reworded."""

    # The run had been given it.
    ignored: int = 0
    not_recalled: int = 0


def join(
    note: MemoryItem, same: MemoryVersion, *, by: Actor, was_recalled: bool | None = None
) -> MemoryChange:
    """Count a new note towards the lesson that has, or that a model reworded from, the `same` words."""
    lesson = same.item
    with changing(note, by), changing(lesson, by, is_last_word=False):
        stop_waiting(note, is_active=False)
        note.joined_to = lesson
        log(note, Action.JOIN, by, other=lesson)
        lesson.times_taught += 1
        if same.id != lesson.current_id and not needs_approval(lesson.workspace_id):
            lesson.note = same
        # A model's guess must not put a lesson after one that a person has taught since.
        when = None if by in (SYSTEM, SUPERVISOR) else note.created_at
        return log(lesson, Action.REINFORCE, by, other=note, was_recalled=was_recalled, retaught_at=when)


def echo(note: MemoryItem, lesson: MemoryItem, *, was_recalled: bool | None) -> MemoryChange:
    """Record that a model takes the note for a repeat. Both stay in use, since it may be a correction."""
    with changing(lesson, SYSTEM, is_last_word=False):
        return log(lesson, Action.ECHO, SYSTEM, other=note, was_recalled=was_recalled)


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
