"""Every change to a workspace's memory: small, logged with its cause, and reversible."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import SUPERVISOR, SYSTEM, Actor, Role
from foundation.accounts.audit import audit
from foundation.errors import Refused, checked_text
from foundation.text import one_line, storable
from workspaces.memory.examples import checked_example
from workspaces.models import (
    MemoryChange,
    MemoryItem,
    MemoryVersion,
    Need,
    Workspace,
    lock_workspace,
    pulse_of,
)

Action = MemoryChange.Action
MAX_SUGGESTIONS = 50


def add_lesson(
    workspace: Workspace, text: str, *, by: Actor, task_id: str = "", is_provisional: bool = False
) -> MemoryChange:
    """`task_id` names the task whose verdict taught it; without one it is an instruction."""
    text = checked_text(text, "lesson", limits.NOTE)
    item = MemoryItem(kind=MemoryItem.Kind.LESSON, is_provisional=is_provisional)
    return _add(workspace, item, MemoryVersion(text=text), by, task_id)


def add_example(
    workspace: Workspace, task: str, output: str, *, by: Actor, task_id: str = ""
) -> MemoryChange:
    if not workspace.keeps_examples:
        raise Refused("This workspace keeps no examples. An admin can turn them on in its settings.")
    version = checked_example(workspace, task, output)
    return _add(workspace, MemoryItem(kind=MemoryItem.Kind.EXAMPLE), version, by, task_id)


@transaction.atomic
def suggest_lesson(workspace: Workspace, text: str, *, by: Actor, task_id: str = "") -> MemoryItem:
    """It waits in "Needs you", and is in no prompt until it is accepted."""
    by.require(Role.VIEWER, workspace.id)
    text = checked_text(text, "lesson", limits.NOTE)
    lock_workspace(workspace.id)
    waiting = workspace.memory.filter(is_suggested=True)
    if same := waiting.filter(current__text=text).first():
        return same
    if waiting.count() >= MAX_SUGGESTIONS:
        raise Refused(
            f"{MAX_SUGGESTIONS} suggestions are waiting already. Suggest more once they are decided."
        )
    item = MemoryItem(
        kind=MemoryItem.Kind.LESSON, source=MemoryItem.Source.SUGGESTION, is_active=False, is_suggested=True
    )
    _store(workspace, item, MemoryVersion(text=text), by, task_id)
    _log(item, Action.SUGGEST, by)
    workspace.needs.create(kind=Need.Kind.SUGGESTION, subject_id=item.id, role=Role.REVIEWER)
    return item


def decide_suggestion(item: MemoryItem, is_accepted: bool, *, by: Actor) -> MemoryChange:
    with _changing(item, by):
        if not item.is_suggested:
            raise Refused("This is not a suggestion that is waiting for a decision.")
        item.is_suggested, item.is_active = False, is_accepted
        Need.objects.filter(subject_id=item.id).delete()
        return _log(item, Action.ACCEPT if is_accepted else Action.DISMISS, by)


@transaction.atomic
def set_standing_note(workspace: Workspace, text: str, *, by: Actor) -> None:
    """Keep one pinned lesson equal to `text`; an empty text retires it."""
    lock_workspace(workspace.id)
    item = workspace.memory.active().filter(source=MemoryItem.Source.STANDING_NOTE).first()
    if item and not text.strip():
        set_active(item, False, by=by)
    elif item and item.current.text != text.strip():
        reword(item, text, by=by)
    elif not item and text.strip():
        item = MemoryItem(kind=MemoryItem.Kind.LESSON, source=MemoryItem.Source.STANDING_NOTE, is_pinned=True)
        _add(workspace, item, MemoryVersion(text=checked_text(text, "lesson", limits.NOTE)), by, "")


def reword(item: MemoryItem, text: str, *, by: Actor, output: str = "", reason: str = "") -> MemoryChange:
    with _changing(item, by):
        _refuse_if_automatic(item, by)
        if item.is_lesson:
            version = MemoryVersion(text=checked_text(text, "lesson", limits.NOTE))
        else:
            version = checked_example(item.workspace, text, output)
        previous = item.current
        version.item = item
        version.save()
        item.current = version
        return _log(item, Action.REWORD, by, reason, previous)


def reinforce(item: MemoryItem, *, by: Actor, reason: str = "") -> MemoryChange:
    with _changing(item, by):
        item.times_taught += 1
        return _log(item, Action.REINFORCE, by, reason)


def set_active(item: MemoryItem, is_active: bool, *, by: Actor, reason: str = "") -> MemoryChange:
    with _changing(item, by):
        if item.is_suggested:
            raise Refused("This is a worker's suggestion. Accept or dismiss it first.")
        if item.is_active == is_active:
            raise Refused(f"This {item.kind} is already {'in use' if is_active else 'retired'}.")
        _refuse_if_automatic(item, by)
        item.is_active = is_active
        return _log(item, Action.RESTORE if is_active else Action.RETIRE, by, reason)


def set_pinned(item: MemoryItem, is_pinned: bool, *, by: Actor) -> MemoryChange:
    with _changing(item, by):
        if item.is_pinned == is_pinned:
            raise Refused(f"This {item.kind} is already {'pinned' if is_pinned else 'unpinned'}.")
        item.is_pinned = is_pinned
        return _log(item, Action.PIN if is_pinned else Action.UNPIN, by)


def mark_kept(item: MemoryItem, *, by: Actor, reason: str) -> MemoryChange:
    with _changing(item, by):
        return _log(item, Action.KEEP, by, reason)


def undo_change(change: MemoryChange, *, by: Actor) -> None:
    """Reverses this change alone; what was done to the item since is kept."""
    item = change.item
    with _changing(item, by):
        if not MemoryChange.objects.filter(pk=change.pk, undone_at=None).update(undone_at=timezone.now()):
            raise Refused("This change has already been undone.")
        match change.action:
            case Action.SUGGEST | Action.ACCEPT | Action.DISMISS:
                raise Refused("To reverse this, retire or restore the lesson.")
            case Action.ADD | Action.REINFORCE:
                # A lesson that another verdict has also taught stays.
                item.times_taught -= 1
                item.is_active = item.is_active and item.times_taught > 0
            case Action.REWORD if change.previous and item.current_id == change.version_id:
                item.current = change.previous
            case Action.RETIRE | Action.RESTORE:
                item.is_active = change.action == Action.RETIRE
            case Action.PIN | Action.UNPIN:
                item.is_pinned = change.action == Action.UNPIN
        audit(by, "undo_memory_change", item.id, change=change.id)


@transaction.atomic
def _add(
    workspace: Workspace, item: MemoryItem, version: MemoryVersion, by: Actor, task_id: str
) -> MemoryChange:
    by.require(Role.REVIEWER, workspace.id)
    lock_workspace(workspace.id)
    item.source = item.source or (MemoryItem.Source.VERDICT if task_id else MemoryItem.Source.INSTRUCTION)
    _store(workspace, item, version, by, task_id)
    return _log(item, Action.ADD, by)


def _store(workspace: Workspace, item: MemoryItem, version: MemoryVersion, by: Actor, task_id: str) -> None:
    # The two rows point at each other; both databases check that only at commit.
    version.item_id = item.id
    version.save()
    item.workspace, item.current, item.source_task_id = workspace, version, task_id
    item.by_kind, item.by_id, item.by_name = by.kind, by.id, by.name
    item.stamp = pulse_of(workspace.id)
    item.save()


@contextmanager
def _changing(item: MemoryItem, by: Actor) -> Iterator[None]:
    by.require(Role.REVIEWER, item.workspace_id)
    with transaction.atomic():
        lock_workspace(item.workspace_id)
        item.refresh_from_db()
        yield
        # Whoever has just dealt with it has had the last word; no model rewords it afterwards.
        item.is_provisional, item.stamp = False, pulse_of(item.workspace_id)
        item.save()


def _refuse_if_automatic(item: MemoryItem, by: Actor) -> None:
    if item.is_protected and by in (SYSTEM, SUPERVISOR):
        raise Refused(f"A pinned or person-written {item.kind} is never changed automatically.")


def _log(
    item: MemoryItem, action: Action, by: Actor, reason: str = "", previous: MemoryVersion | None = None
) -> MemoryChange:
    audit(by, f"{action}_{item.kind}", item.id)
    return item.changes.create(
        action=action,
        version_id=item.current_id,
        previous=previous,
        reason=one_line(storable(reason), limits.TITLE),
        **by.signature,
    )
