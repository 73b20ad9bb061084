"""Splits a lesson that makes several points into a lesson for each. `services.undo_change` reverses it."""

from collections.abc import Sequence
from datetime import timedelta

from foundation.accounts.actors import Actor
from foundation.errors import Refused
from workspaces.memory.bulk import add_many
from workspaces.memory.history import changing, log, require_approver, require_wording
from workspaces.memory.models import MemoryChange, MemoryItem, MemoryVersion

Action = MemoryChange.Action
MOST_PARTS = 50
_INHERITED = ("source", "source_task_id", "answered_at", "origin_id", "is_pinned", "is_edited", "retaught_at")


def can_be_split(item: MemoryItem) -> bool:
    return item.is_lesson and item.is_active and item.source != MemoryItem.Source.STANDING_NOTE


def split(
    item: MemoryItem, versions: Sequence[MemoryVersion], *, by: Actor, version_id: int = 0
) -> list[tuple[MemoryChange, MemoryChange]]:
    """Put parts in a lesson's place. Each is taught as often as it was, so that undoing a verdict can take
    back one teaching of each. Return each of its teachings with each part's."""
    with changing(item, by):
        _require_splittable(item, by, version_id)
        if not 2 <= len(versions) <= MOST_PARTS:
            raise Refused(f"A split needs 2 to {MOST_PARTS} lessons. To change just its words, edit it.")
        teaching = (Action.SUGGEST, Action.ADD, Action.REINFORCE)
        teachings = list(item.changes.filter(action__in=teaching, undone_at=None))
        first, later = teachings[:1], teachings[1:]
        parts = [_part_of(item, place, 1 + len(later)) for place in range(len(versions))]
        added = add_many(item.workspace, list(zip(parts, versions, strict=True)), by=by)
        # An accepted suggestion outlives its verdict.
        pairs = [(each, change) for change in added for each in first if each.action != Action.SUGGEST]
        for part in parts:
            pairs += [(each, log(part, Action.REINFORCE, by)) for each in later]
            log(part, Action.PART, by, other=item, retaught_at=item.retaught_at)
        item.is_active = False
        log(item, Action.SPLIT, by)
        return pairs


def keep_whole(item: MemoryItem, *, by: Actor) -> None:
    with changing(item, by, is_last_word=False):
        _require_splittable(item, by, 0)
        log(item, Action.WHOLE, by)


def _require_splittable(item: MemoryItem, by: Actor, version_id: int) -> None:
    if not can_be_split(item):
        raise Refused("Only a lesson in use can be split, and not the standing note.")
    require_approver(item.workspace_id, by)
    require_wording(item, version_id)


def _part_of(item: MemoryItem, place: int, times_taught: int) -> MemoryItem:
    return MemoryItem(
        kind=item.kind,
        times_taught=times_taught,
        # Lists and prompts go by age, so this keeps its place and the parts' order.
        created_at=item.created_at + timedelta(microseconds=place),
        **{name: getattr(item, name) for name in _INHERITED},
        **item.signer.signature,
    )
