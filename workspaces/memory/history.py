"""The steps that every change to memory is made of."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit
from foundation.errors import NotAllowed, Refused
from foundation.text import one_line, storable
from workspaces.memory.models import MemoryChange, MemoryItem
from workspaces.models import Workspace, lock_workspace, pulse_of
from workspaces.needs.models import Need


@contextmanager
def changing(item: MemoryItem, by: Actor, *, is_last_word: bool = True) -> Iterator[None]:
    """Check the right, lock and reload the item, then save it. After a last word, no model rewords it."""
    by.require(Role.REVIEWER, item.workspace_id)
    with transaction.atomic():
        lock_workspace(item.workspace_id)
        refuse_if_merged(item.workspace_id, by)
        item.refresh_from_db()
        yield
        item.is_provisional &= not is_last_word
        item.stamp = pulse_of(item.workspace_id)
        item.save()


def log(
    item: MemoryItem, action: MemoryChange.Action, by: Actor, reason: str = "", **facts: Any
) -> MemoryChange:
    audit(by, f"{action}_{item.kind}", item.id)
    reason = one_line(storable(reason), limits.TITLE)
    if retaught_at := facts.get("retaught_at"):
        item.retaught_at = max(retaught_at, item.taught_at)
    return MemoryChange.objects.create(
        item=item, action=action, version_id=item.current_id, reason=reason, **facts, **by.signature
    )


def refuse_if_merged(workspace_id: str, by: Actor) -> None:
    """Refuse a change to a merged workspace. It would follow into another, where they may have no right."""
    if (
        not by.is_account_admin
        and Workspace.objects.filter(pk=workspace_id, is_merged=True).exclude(archived_at=None).exists()
    ):
        raise Refused("This workspace was merged into another, so its memory is changed there.")


def needs_approval(workspace_id: str) -> bool:
    """Say whether lessons need approval. It reads anew, since that may have changed before the lock."""
    return Workspace.objects.filter(pk=workspace_id, lessons_need_approval=True).exists()


def may_approve(workspace_id: str, by: Actor) -> bool:
    return by.is_admin or not needs_approval(workspace_id)


def require_approver(workspace_id: str, by: Actor) -> None:
    if not may_approve(workspace_id, by):
        raise NotAllowed("This workspace's lessons need approval, so only an admin can do this.")


def require_wording(item: MemoryItem, version_id: int) -> None:
    """Refuse if the item has been reworded since `version_id`. A caller that does not say gives 0."""
    if version_id not in (0, item.current_id):
        raise Refused("It has been reworded since you saw it. Read it again first.")


def start_waiting(item: MemoryItem) -> None:
    """Take the item out of use, and put it in "Needs you". The caller saves it."""
    item.is_active, item.is_suggested = False, True
    role = Role.ADMIN if needs_approval(item.workspace_id) else Role.REVIEWER
    Need.objects.get_or_create(
        kind=Need.Kind.SUGGESTION,
        subject_id=item.id,
        defaults={"workspace_id": item.workspace_id, "role": role},
    )


def stop_waiting(item: MemoryItem, *, is_active: bool) -> None:
    """Take the item out of "Needs you", and into or out of use. The caller saves it."""
    if item.is_suggested:
        Need.objects.filter(subject_id=item.id).delete()
    item.is_active, item.is_suggested = is_active, False
