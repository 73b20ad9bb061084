"""Adds and copies lessons and examples many at a time, with the rows and history that single changes
leave."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import AuditLine
from foundation.errors import Refused, checked_text
from foundation.llm.types import InvalidAnswer
from foundation.text import one_line
from workspaces.memory.history import changing, log, stop_waiting
from workspaces.memory.models import MemoryChange, MemoryItem, MemoryVersion
from workspaces.memory.services import EXAMPLE_TASK_LIMIT
from workspaces.models import Workspace, lock_workspace, pulse_of

BATCH = 500
# Versions of what an undo has taken back, such as a merge's copies. Nobody chose to retire those.
UNDONE = Q(item__times_taught=0, item__is_active=False)
Action, Source = MemoryChange.Action, MemoryItem.Source
_MADE_ITS_OWN = (
    Action.REINFORCE,
    Action.REWORD,
    Action.PIN,
    Action.RESTORE,
    Action.KEEP,
    Action.ACCEPT,
    Action.SPLIT,
)


def add_many(
    workspace: Workspace, new: Sequence[tuple[MemoryItem, MemoryVersion]], *, by: Actor, reason: str = ""
) -> list[MemoryChange]:
    """Store new items, each with its first version and its "added" line. The caller holds the lock."""
    stamp = pulse_of(workspace.id)
    # Items and versions point at each other; both databases check that only at commit.
    for item, version in new:
        version.item_id = item.id
    MemoryVersion.objects.bulk_create((version for _, version in new), BATCH)
    for item, version in new:
        item.workspace_id, item.current_id, item.stamp = workspace.id, version.pk, stamp
    MemoryItem.objects.bulk_create((item for item, _ in new), BATCH)
    added = (
        MemoryChange(item=item, action=Action.ADD, version_id=version.pk, reason=reason, **by.signature)
        for item, version in new
    )
    return MemoryChange.objects.bulk_create(added, BATCH)


@dataclass(frozen=True, slots=True)
class Example:
    task: str
    output: str


class ExampleWriter:
    """Adds imported examples. It skips any that the workspace has had, so a retired one stays retired."""

    def __init__(self, workspace: Workspace, *, by: Actor) -> None:
        by.require(Role.REVIEWER, workspace.id)
        self._workspace, self._by = workspace, by
        # Made once, or the schema would be parsed for every row.
        self._format = workspace.shape.answer_format
        self._known: set[Example] = set()
        self._known_until = 0
        self._catch_up()

    def checked(self, task: str, output: str) -> Example:
        task = checked_text(task, "text", EXAMPLE_TASK_LIMIT)
        output = checked_text(output, "output", limits.OUTPUT)
        try:
            output = self._format.read(output) if self._format else output
        except InvalidAnswer as error:
            raise Refused(
                f"The output “{one_line(output, 40)}” does not have the workspace's shape. {error}"
            ) from error
        return Example(task, output)

    @transaction.atomic
    def add(self, examples: Sequence[Example]) -> int:
        """Add examples from `checked`, and return how many were new: none once examples are turned off."""
        lock_workspace(self._workspace.id)
        if not Workspace.objects.filter(pk=self._workspace.id, keeps_examples=True).exists():
            return 0
        self._catch_up()
        if new := [example for example in dict.fromkeys(examples) if example not in self._known]:
            self._known_until = self._store(new)
            self._known.update(new)
        return len(new)

    def _catch_up(self) -> None:
        """Read the examples added since. Versions are written under the lock, so their ids rise in order."""
        versions = MemoryVersion.objects.filter(
            pk__gt=self._known_until, item__workspace=self._workspace, item__kind=MemoryItem.Kind.EXAMPLE
        )
        for pk, task, output in versions.exclude(UNDONE).values_list("pk", "text", "output"):
            self._known.add(Example(task, output))
            self._known_until = max(self._known_until, pk)

    def _store(self, examples: Sequence[Example]) -> int:
        """Store the examples, and return the last version's id."""
        signature, kind = self._by.signature, MemoryItem.Kind.EXAMPLE
        new = [
            (
                MemoryItem(kind=kind, source=Source.IMPORT, **signature),
                MemoryVersion(text=each.task, output=each.output),
            )
            for each in examples
        ]
        changes = add_many(self._workspace, new, by=self._by)
        AuditLine.objects.bulk_create(
            AuditLine(action=f"{Action.ADD}_{kind}", subject_id=item.id, **signature) for item, _ in new
        )
        return changes[-1].version_id


def versions_to_copy(
    workspace: Workspace, items: Sequence[MemoryItem]
) -> list[tuple[MemoryItem, MemoryVersion]]:
    """Pair each item that the workspace would keep with a new version, in the workspace's shape."""
    shape, pairs = workspace.shape, []
    for item in items:
        if item.is_lesson or workspace.keeps_examples:
            old = item.current
            with suppress(Refused):
                output = old.output if item.is_lesson else shape.fit(old.output)
                vector = {"embedding": old.embedding, "embedded_with": old.embedded_with}
                terms = {"when": old.when, "check_json": old.check_json}
                pairs.append((item, MemoryVersion(text=old.text, output=output, **terms, **vector)))
    return pairs


def add_copies(
    workspace: Workspace, originals: Sequence[tuple[MemoryItem, MemoryVersion]], *, by: Actor, reason: str
) -> list[MemoryChange]:
    """Copy items into a workspace. Each keeps its author, its age and, so erasure reaches it, its task."""
    by.require(Role.ADMIN, workspace.id)
    lock_workspace(workspace.id)
    new = [(_copy_of(original), version) for original, version in originals]
    changes = add_many(workspace, new, by=by, reason=reason)
    for (item, _), (original, _) in zip(new, originals, strict=True):
        if original.note and not (original.note.redacted_at or workspace.lessons_need_approval):
            item.note = item.versions.create(text=original.note.text)
    MemoryItem.objects.bulk_update([item for item, _ in new if item.note_id], ["note"], BATCH)
    return changes


def count_duplicate(lesson: MemoryItem, twin: MemoryItem, *, by: Actor, reason: str) -> MemoryChange:
    """Count a `twin` that is not copied, since `lesson` has the same words."""
    with changing(lesson, by, is_last_word=False):
        lesson.times_taught += 1
        return log(lesson, Action.REINFORCE, by, reason, retaught_at=twin.taught_at)


def withdraw_copies(workspace: Workspace, made: QuerySet[MemoryChange], *, by: Actor) -> int:
    """Take out the copies that `made` added. Those taught again or worked on since stay; return how many."""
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
    """Credit a copy to those who taught it since, so that it goes when they too are undone."""
    standing = added.item.changes.filter(action__in=(Action.ADD, Action.REINFORCE), undone_at=None)
    if times := standing.exclude(pk__in=made).count():
        MemoryItem.objects.filter(pk=added.item_id).change(times_taught=times)
        standing.filter(pk__in=made).update(undone_at=timezone.now())


def _copy_of(item: MemoryItem) -> MemoryItem:
    return MemoryItem(
        kind=item.kind,
        # A workspace has only one standing note.
        source=Source.INSTRUCTION if item.source == Source.STANDING_NOTE else item.source,
        source_task_id=item.source_task_id,
        answered_at=item.answered_at,
        is_pinned=item.is_pinned,
        is_edited=item.is_edited,
        check_is_resting=item.check_is_resting,
        times_taught=item.times_taught,
        created_at=item.taught_at if item.is_lesson else item.created_at,
        **item.signer.signature,
    )
