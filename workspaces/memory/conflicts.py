"""Lessons that contradict or repeat each other. No model's opinion takes one out of use."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from django.db.models import Count, F, Q

from foundation.accounts.actors import SUPERVISOR, SYSTEM, Actor
from foundation.errors import Refused
from foundation.llm.similarity.words import content_words
from foundation.text import sameness_key
from workspaces.memory.clashes import supersedes
from workspaces.memory.history import (
    changing,
    log,
    may_approve,
    needs_approval,
    require_approver,
    require_wording,
    start_waiting,
    stop_waiting,
)
from workspaces.memory.models import LIKE_ITS_TASKS, Conflict, MemoryChange, MemoryItem, MemoryVersion
from workspaces.memory.paths import paths_in

Action = MemoryChange.Action
State = Conflict.State
Keep = Literal["new", "both", "old"]


def contradict(newer: MemoryItem, older: MemoryItem, *, by: Actor, is_persons: bool) -> None:
    """Record a conflict that a model sees. The newer lesson waits only if no person wrote it."""
    with changing(newer, by, is_last_word=False):
        Conflict.objects.create(newer=newer, older=older)
        if newer.is_active and older.is_active and not is_persons:
            start_waiting(newer)
            log(newer, Action.HOLD, by, "It contradicts a lesson in use")


def replace_opposed(newer: MemoryItem, by: Actor, *, also: Collection[str] = ()) -> None:
    """Let a lesson take the place of earlier ones for the same situation, whose checks its own opposes or
    whose ids are in `also`. Where that would overrule a person's choice, the conflict is left open."""
    if not (check := newer.current.lesson_check):
        return
    known = newer.conflicts.exclude(state__in=(State.OPEN, State.GONE)).values("older")
    others = newer.workspace.memory.lessons().active().checked().exclude(pk=newer.pk).exclude(pk__in=known)
    for older in others.select_related("current").defer("current__embedding"):
        its_check = older.current.lesson_check
        assert its_check
        if (
            older.taught_at < newer.taught_at
            and is_same_situation(older.current.when, newer.current.when)
            and (older.id in also or supersedes(check, its_check))
        ):
            with changing(newer, by, is_last_word=False):
                conflict, _ = Conflict.objects.get_or_create(newer=newer, older=older, state=State.OPEN)
                gives_way = not older.is_pinned and newer.is_protected >= older.is_protected
                if newer.is_active and gives_way and may_approve(newer.workspace_id, by):
                    _replace(conflict, newer, by)


def is_same_situation(first: str, second: str) -> bool:
    """Say whether two lessons are both for every task, or name their situations in much the same words."""
    if LIKE_ITS_TASKS in (first, second):
        return False
    if paths_in(first) or paths_in(second):
        return paths_in(first) == paths_in(second)
    ours, theirs = content_words(first), content_words(second)
    return sameness_key(first) == sameness_key(second) or len(ours & theirs) > len(ours | theirs) / 2


def settle(newer: MemoryItem, keep: Keep, *, by: Actor, version_id: int = 0) -> None:
    """Decide a conflict that waits, or take a replacement back. `version_id` is the wording seen."""
    with changing(newer, by):
        states = [State.OPEN] if keep == "new" else [State.OPEN, State.REPLACED]
        if not (newer.is_active or newer.is_suggested) or not newer.conflicts.filter(state__in=states):
            raise Refused("This lesson has no conflict to settle now.")
        if keep != "old":
            require_approver(newer.workspace_id, by)
            require_wording(newer, version_id)
        if newer.is_suggested:
            log(newer, Action.DISMISS if keep == "old" else Action.ACCEPT, by)
        elif keep == "old":
            log(newer, Action.RETIRE, by, "The lesson that it contradicts was kept")
        stop_waiting(newer, is_active=keep != "old")
        if keep == "new":
            _replace_older(newer, by)
        else:
            restore_replaced(newer, by, State.BOTH_KEPT if keep == "both" else State.OLDER_KEPT)


def pass_to_waiting(newer: MemoryItem) -> None:
    """Hand the conflicts of a lesson that has come into use to the waiting lessons that it opposes."""
    for conflict in newer.conflicts.filter(state=State.OPEN, older__is_suggested=True):
        conflict.newer_id, conflict.older_id = conflict.older_id, newer.id
        conflict.save()


def _replace_older(newer: MemoryItem, by: Actor) -> None:
    pass_to_waiting(newer)
    for conflict in newer.conflicts.filter(state=State.OPEN).select_related("older"):
        _replace(conflict, newer, by)


def _replace(conflict: Conflict, newer: MemoryItem, by: Actor) -> None:
    older = conflict.older
    conflict.state = State.REPLACED if older.is_active else State.GONE
    conflict.save()
    if older.is_active:
        with changing(older, by):
            older.is_active = False
            log(older, Action.REPLACED, by, other=newer)
        log(newer, Action.REPLACE, by, other=older)


def restore_replaced(newer: MemoryItem, by: Actor, state: Conflict.State) -> None:
    """Bring back what it replaced, and close its conflicts."""
    for conflict in newer.conflicts.filter(state=State.REPLACED).select_related("older"):
        older = conflict.older
        if not older.times_taught:
            # Its own verdict was undone meanwhile, so the lesson before it is the one that stands.
            restore_replaced(older, by, State.GONE)
        elif not older.is_active and not older.is_erased:
            with changing(older, by):
                stop_waiting(older, is_active=True)
                log(older, Action.RETURN, by, other=newer)
    newer.conflicts.filter(state__in=[State.OPEN, State.REPLACED]).update(state=state)


def undo_replacements(item: MemoryItem, change: MemoryChange, by: Actor) -> None:
    """Bring back the lessons that a check has replaced, now that the change which made it is undone."""
    replaced = item.changes.filter(action=Action.REPLACE, version=change.version_id).values("other")
    for conflict in item.conflicts.filter(state=State.REPLACED, older__in=replaced):
        older = conflict.older
        conflict.delete()
        if older.times_taught and not older.is_erased:
            with changing(older, by):
                stop_waiting(older, is_active=True)
                log(older, Action.RETURN, by, other=item)


def is_replaced(item: MemoryItem) -> bool:
    """Say whether it is out of use only for as long as a newer lesson stands."""
    return not item.is_active and Conflict.objects.filter(older=item, state=State.REPLACED).exists()


def note_restored(item: MemoryItem) -> None:
    lost = Q(older=item, state=State.REPLACED) | Q(newer=item, state=State.OLDER_KEPT)
    Conflict.objects.filter(lost).update(state=State.BOTH_KEPT)


def conflicts_of(items: Sequence[MemoryItem]) -> defaultdict[str, list[Conflict]]:
    """Return the items' conflicts by the id of either lesson, newest first."""
    found: defaultdict[str, list[Conflict]] = defaultdict(list)
    if not items:
        return found
    rows = Conflict.objects.filter(Q(newer__in=items) | Q(older__in=items)).exclude(state=State.GONE)
    for conflict in rows.select_related("newer__current", "older__current").order_by("-id"):
        found[conflict.newer_id].append(conflict)
        found[conflict.older_id].append(conflict)
    return found


@dataclass(frozen=True)
class Repeated:
    """How often reviewers have had to say a lesson again, since it was last reworded."""

    # The run had been given it.
    ignored: int = 0
    not_recalled: int = 0


def join(
    note: MemoryItem, same: MemoryVersion, *, by: Actor, was_recalled: bool | None = None
) -> MemoryChange:
    """Count a new note towards the lesson that has, or that a model reworded from, the `same` words. The note
    keeps its own words, so that this can be undone."""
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


def echo(note: MemoryItem | None, lesson: MemoryItem, *, was_recalled: bool | None) -> MemoryChange:
    """Record that an edit made the lesson's correction again, or that a model takes the note for a repeat.
    The note stays in use, since it may be a correction."""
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
