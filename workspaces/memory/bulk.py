"""Adds imported examples many at a time, leaving the rows and history that `add_example` would."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import AuditLine
from foundation.errors import Refused, checked_text
from foundation.llm.types import InvalidAnswer
from foundation.text import one_line
from workspaces.memory.examples import EXAMPLE_TASK_LIMIT
from workspaces.models import MemoryChange, MemoryItem, MemoryVersion, Workspace, lock_workspace, pulse_of

# Versions of what an undo has taken back, such as a merge's copies. Nobody chose to retire those.
UNDONE = Q(item__times_taught=0, item__is_active=False)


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
