"""Copies lessons and examples into a workspace, many at a time, and takes such copies out again."""

from collections.abc import Sequence

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from foundation.accounts.actors import Actor, Role
from foundation.errors import Refused
from workspaces.memory.examples import checked_example
from workspaces.memory.history import changing, log
from workspaces.models import MemoryChange, MemoryItem, MemoryVersion, Workspace, lock_workspace, pulse_of

Action, Source = MemoryChange.Action, MemoryItem.Source
_MADE_ITS_OWN = (Action.REINFORCE, Action.REWORD, Action.PIN, Action.RESTORE, Action.KEEP)


def words_for(workspace: Workspace, item: MemoryItem) -> MemoryVersion | None:
    """Its words as that workspace would keep them, if it would."""
    words = MemoryVersion(text=item.current.text, output=item.current.output)
    if not item.is_lesson:
        if not workspace.keeps_examples:
            return None
        try:
            words = checked_example(workspace, words.text, words.output)
        except Refused:
            return None
    if words.text == item.current.text:
        words.embedding, words.embedded_with = item.current.embedding, item.current.embedded_with
    return words


def add_copies(
    workspace: Workspace, originals: Sequence[tuple[MemoryItem, MemoryVersion]], *, by: Actor, reason: str
) -> list[MemoryChange]:
    """Each keeps its author, its age and the task that it came from, so that erasing the task reaches it."""
    by.require(Role.ADMIN, workspace.id)
    lock_workspace(workspace.id)
    stamp = pulse_of(workspace.id)
    items = [_copy_of(original, workspace, stamp) for original, _ in originals]
    for item, (_, words) in zip(items, originals, strict=True):
        words.item_id = item.id
    # Items and versions point at each other; both databases check that only at commit.
    for item, words in zip(
        items, MemoryVersion.objects.bulk_create(words for _, words in originals), strict=True
    ):
        item.current_id = words.pk
    MemoryItem.objects.bulk_create(items)
    return MemoryChange.objects.bulk_create(
        MemoryChange(item=item, action=Action.ADD, version_id=item.current_id, reason=reason, **by.signature)
        for item in items
    )


def count_twin(lesson: MemoryItem, *, by: Actor, reason: str) -> MemoryChange:
    """For a lesson that is not copied, since this one says the same."""
    with changing(lesson, by, is_last_word=False):
        lesson.times_taught += 1
        return log(lesson, Action.REINFORCE, by, reason)


def withdraw_copies(workspace: Workspace, made: QuerySet[MemoryChange], *, by: Actor) -> int:
    """Of what `made` added. One that has been taught again or worked on since stays; returns how many."""
    by.require(Role.ADMIN, workspace.id)
    lock_workspace(workspace.id)
    since = MemoryChange.objects.filter(
        item=OuterRef("item"), action__in=_MADE_ITS_OWN, undone_at=None
    ).exclude(pk__in=made)
    added = MemoryChange.objects.filter(
        pk__in=made, action=Action.ADD, undone_at=None, item__workspace=workspace
    )
    untouched = added.filter(~Exists(since))
    MemoryItem.objects.filter(pk__in=untouched.values("item")).change(is_active=False, times_taught=0)
    untouched.update(undone_at=timezone.now())
    return added.filter(item__is_active=True).count()


def _copy_of(item: MemoryItem, workspace: Workspace, stamp: int) -> MemoryItem:
    return MemoryItem(
        workspace=workspace,
        kind=item.kind,
        # A workspace has only one standing note.
        source=Source.INSTRUCTION if item.source == Source.STANDING_NOTE else item.source,
        source_task_id=item.source_task_id,
        is_pinned=item.is_pinned,
        is_edited=item.is_edited,
        times_taught=item.times_taught,
        created_at=item.created_at,
        stamp=stamp,
        **item.signer.signature,
    )
