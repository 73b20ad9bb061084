"""Copies lessons and examples into a workspace, many at a time, and takes such copies out again."""

from collections.abc import Sequence

from django.db.models import Exists, OuterRef, QuerySet
from django.utils import timezone

from foundation.accounts.actors import Actor, Role
from foundation.llm.types import InvalidAnswer
from workspaces.memory.history import changing, log, stop_waiting
from workspaces.models import MemoryChange, MemoryItem, MemoryVersion, Workspace, lock_workspace, pulse_of

Action, Source = MemoryChange.Action, MemoryItem.Source
_MADE_ITS_OWN = (Action.REINFORCE, Action.REWORD, Action.PIN, Action.RESTORE, Action.KEEP, Action.ACCEPT)


def words_for(workspace: Workspace, items: Sequence[MemoryItem]) -> list[tuple[MemoryItem, MemoryVersion]]:
    """Those that the workspace would keep, each with its words as it would keep them."""
    answer_format = workspace.shape.answer_format
    pairs = []
    for item in items:
        text, output = item.current.text, item.current.output
        if not item.is_lesson:
            if not workspace.keeps_examples:
                continue
            try:
                output = answer_format.read(output) if answer_format else output
            except InvalidAnswer:
                continue
        words = MemoryVersion(text=text, output=output)
        words.embedding, words.embedded_with = item.current.embedding, item.current.embedded_with
        pairs.append((item, words))
    return pairs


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
    for item, (original, _) in zip(items, originals, strict=True):
        if original.note and not (original.note.redacted_at or workspace.lessons_need_approval):
            item.note = MemoryVersion.objects.create(item_id=item.id, text=original.note.text)
    MemoryItem.objects.bulk_create(items)
    return MemoryChange.objects.bulk_create(
        MemoryChange(item=item, action=Action.ADD, version_id=item.current_id, reason=reason, **by.signature)
        for item in items
    )


def count_twin(lesson: MemoryItem, twin: MemoryItem, *, by: Actor, reason: str) -> MemoryChange:
    """Count a `twin` that is not copied, since `lesson` has the same words."""
    with changing(lesson, by, is_last_word=False):
        lesson.times_taught += 1
        return log(lesson, Action.REINFORCE, by, reason, retaught_at=twin.taught_at)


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
    untouched = MemoryItem.objects.filter(pk__in=added.filter(~Exists(since)).values("item"))
    for waiting in untouched.filter(is_suggested=True):
        stop_waiting(waiting, is_active=False)
    untouched.change(is_active=False, is_suggested=False, times_taught=0)
    # With the whole of their history, so that undoing another change cannot bring one back.
    MemoryChange.objects.filter(item__in=untouched, undone_at=None).update(undone_at=timezone.now())
    kept = added.filter(item__is_active=True).count()
    for change in added.select_related("item"):
        _leave_to_later_teachers(change, made)
    return kept


def _leave_to_later_teachers(added: MemoryChange, made: QuerySet[MemoryChange]) -> None:
    """It then goes when they too are undone."""
    standing = added.item.changes.filter(action__in=(Action.ADD, Action.REINFORCE), undone_at=None)
    if times := standing.exclude(pk__in=made).count():
        MemoryItem.objects.filter(pk=added.item_id).change(times_taught=times)
        standing.filter(pk__in=made).update(undone_at=timezone.now())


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
        created_at=item.taught_at if item.is_lesson else item.created_at,
        stamp=stamp,
        **item.signer.signature,
    )
