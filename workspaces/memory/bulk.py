"""Adds and copies lessons and examples many at a time, with the rows and history that single changes
leave."""

from collections.abc import Sequence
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

# Versions of what an undo has taken back, such as a merge's copies. Nobody chose to retire those.
UNDONE = Q(item__times_taught=0, item__is_active=False)
Action, Source = MemoryChange.Action, MemoryItem.Source
_MADE_ITS_OWN = (Action.REINFORCE, Action.REWORD, Action.PIN, Action.RESTORE, Action.KEEP, Action.ACCEPT)


# Adds imported examples many at a time, leaving the rows and history that `add_example` would.


@dataclass(frozen=True, slots=True)
class Example:
    task: str
    output: str


class ExampleWriter:
    """Skips an example that the workspace has or has had, so a retired or reworded one does not come back."""

    def __init__(self, workspace: Workspace, *, by: Actor) -> None:
        by.require(Role.REVIEWER, workspace.id)
        self._workspace, self._by = workspace, by
        # Made once: `Shape.fit` would parse the schema for every row.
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
        """Takes what `checked` gave, and returns how many were new: none once examples are turned off."""
        lock_workspace(self._workspace.id)
        if not Workspace.objects.filter(pk=self._workspace.id, keeps_examples=True).exists():
            return 0
        self._catch_up()
        if new := [example for example in dict.fromkeys(examples) if example not in self._known]:
            self._known_until = self._store(new)
            self._known.update(new)
        return len(new)

    def _catch_up(self) -> None:
        """A workspace's versions are written under its lock, so their ids rise in the order of commits."""
        versions = MemoryVersion.objects.filter(
            pk__gt=self._known_until, item__workspace=self._workspace, item__kind=MemoryItem.Kind.EXAMPLE
        )
        for pk, task, output in versions.exclude(UNDONE).values_list("pk", "text", "output"):
            self._known.add(Example(task, output))
            self._known_until = max(self._known_until, pk)

    def _store(self, examples: Sequence[Example]) -> int:
        """Returns the last version's id."""
        signature, kind, source = self._by.signature, MemoryItem.Kind.EXAMPLE, MemoryItem.Source.IMPORT
        stamp = pulse_of(self._workspace.id)
        items = [
            MemoryItem(workspace_id=self._workspace.id, kind=kind, source=source, stamp=stamp, **signature)
            for _ in examples
        ]
        # Items and versions point at each other; both databases check that only at commit.
        versions = MemoryVersion.objects.bulk_create(
            MemoryVersion(item_id=item.id, text=example.task, output=example.output)
            for item, example in zip(items, examples, strict=True)
        )
        for item, version in zip(items, versions, strict=True):
            item.current_id = version.pk
        MemoryItem.objects.bulk_create(items)
        action = MemoryChange.Action.ADD
        MemoryChange.objects.bulk_create(
            MemoryChange(item_id=item.id, action=action, version_id=item.current_id, **signature)
            for item in items
        )
        AuditLine.objects.bulk_create(
            AuditLine(action=f"{action}_{kind}", subject_id=item.id, **signature) for item in items
        )
        return versions[-1].pk


# Copies lessons and examples into a workspace, many at a time, and takes such copies out again.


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
