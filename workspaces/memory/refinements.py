"""Changes that verdicts make to a lesson's check or situation. Its words stay as they are."""

from django.utils import timezone

from foundation.accounts.actors import Actor
from workspaces.memory import conflicts
from workspaces.memory.checks import Check
from workspaces.memory.history import changing, log, needs_approval
from workspaces.memory.models import Conflict, MemoryChange, MemoryItem, MemoryVersion

Action = MemoryChange.Action
TAKEN_BACK = "The verdict that changed its check was undone"


def may_refine(item: MemoryItem) -> bool:
    """Say whether a verdict may change its check: not one that a person has chosen, dropped or approved."""
    if item.is_erased or (item.is_active and needs_approval(item.workspace_id)):
        return False
    if item.current.check_json and (item.is_protected or _had_its_terms_chosen(item)):
        return False
    return bool(item.current.check_json) or not _had_its_check_dropped(item)


def _had_its_terms_chosen(item: MemoryItem) -> bool:
    """Only a person's change makes a lesson a later one."""
    return item.changes.filter(action=Action.REWORD, undone_at=None, retaught_at__isnull=False).exists()


def _had_its_check_dropped(item: MemoryItem) -> bool:
    drops = item.changes.filter(action=Action.REWORD, undone_at=None, version__check_json="")
    return drops.exclude(previous__check_json="").exclude(reason=TAKEN_BACK).exists()


def refine(
    item: MemoryItem,
    *,
    when: str,
    check: Check | None,
    by: Actor,
    reason: str,
    note: MemoryItem | None = None,
) -> MemoryChange:
    """Give a lesson another situation or check. `note` is the repeat that showed the need."""
    with changing(item, by, is_last_word=False):
        previous = item.current
        version = MemoryVersion(
            item=item,
            text=previous.text,
            when=when,
            embedding=previous.embedding,
            embedded_with=previous.embedded_with,
        )
        version.lesson_check = check
        version.save()
        item.current = version
        return log(item, Action.REWORD, by, reason, previous=previous, other=note)


def is_refinement(change: MemoryChange) -> bool:
    return bool(change.previous and change.previous.text == change.version.text)


def take_back(change: MemoryChange, *, by: Actor) -> None:
    """Reverse a refinement, unless the check or the situation has been changed again since, or an erasure
    has taken the version before it."""
    item, made, before = change.item, change.version, change.previous
    with changing(item, by, is_last_word=False):
        is_as_made = (item.current.when, item.current.check_json) == (made.when, made.check_json)
        if not MemoryChange.objects.filter(pk=change.pk, undone_at=None).update(undone_at=timezone.now()):
            return
        if not (before and is_as_made) or item.is_erased:
            return
        if item.current_id == made.id:
            item.current = before
        else:
            refine(item, when=before.when, check=before.lesson_check, by=by, reason=TAKEN_BACK)
        conflicts.undo_replacements(item, change, by)
        if not before.check_json:
            conflicts.restore_replaced(item, by, Conflict.State.GONE)


def take_back_for(change: MemoryChange, *, by: Actor) -> None:
    """Reverse what a repeat added to a lesson's check, if that is the change which is being undone."""
    if change.action == Action.REINFORCE and change.other_id:
        for each in change.item.changes.filter(action=Action.REWORD, other=change.other_id, undone_at=None):
            take_back(each, by=by)
