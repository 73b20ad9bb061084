"""Carries memory from one workspace to another, and back. The caller has locked both."""

from collections.abc import Sequence
from contextlib import suppress

from foundation.accounts.actors import Actor
from foundation.errors import Refused
from supervision.growth.memories import Fate, Meeting, lessons_in, meetings
from supervision.models import Carried, Proposal
from workspaces.memory import changes
from workspaces.memory.copying import add_copies, count_twin, withdraw_copies, words_for
from workspaces.models import MemoryChange, MemoryItem, MemoryVersion, Workspace
from workspaces.models.memory import MemoryItems

BATCH = 500
# A workspace's own people read these, so they name no other.
BROUGHT = "Brought in by a change to the team"
SAME = "Another workspace had learned the same"
CONFLICT = "It conflicted with another lesson in a merge"
FOLLOWED = "Changed in the workspace that it came from"


def carry(proposal: Proposal, items: MemoryItems, to: Workspace, *, by: Actor) -> None:
    """Duplicates are joined. Of two that conflict, the one that is there stays unless the other was
    chosen."""
    items = items.active().select_related("current").order_by("created_at", "id")
    met = meetings(list(items.lessons()), lessons_in(to))
    _copy(proposal, [each.lesson for each in met if each.fate != Fate.JOINED], to, by)
    for each in met:
        _settle(proposal, each, by)
    ids = list(items.examples().values_list("id", flat=True))
    known = to.memory.examples().active().values_list("current__text", "current__output")
    known_hashes = set(map(hash, known.iterator())) if ids else set()
    for start in range(0, len(ids), BATCH):
        _copy(proposal, list(items.filter(pk__in=ids[start : start + BATCH])), to, by, known_hashes)


def follow(proposal: Proposal, changed: MemoryItems, to: Workspace, *, by: Actor) -> None:
    """What a closed workspace has learned or unlearned since."""
    carried = proposal.carried.filter(original__in=changed, item__workspace=to)
    for each in carried.filter(is_copy=True).select_related("original__current", "item__current"):
        with suppress(Refused):
            _keep_in_step(proposal, each, by)
    carry(proposal, changed.exclude(pk__in=proposal.carried.values("original")), to, by=by)


def take_back(proposal: Proposal, *, by: Actor) -> int:
    """Reverses its own changes to the workspace that stays. Returns how many copies have become its own."""
    if (workspace := proposal.workspace) is None:
        return 0
    made = proposal.memory_changes.filter(item__workspace=workspace)
    kept = withdraw_copies(workspace, made, by=by)
    others = made.filter(undone_at=None).exclude(
        item__in=proposal.carried.filter(is_copy=True).values("item")
    )
    for change in others.select_related("item").order_by("-id"):
        with suppress(Refused):
            changes.undo_change(change, by=by)
    return kept


def retire(proposal: Proposal, item: MemoryItem, reason: str, *, by: Actor) -> None:
    with suppress(Refused):
        proposal.memory_changes.add(changes.set_active(item, False, by=by, reason=reason))


def _copy(
    proposal: Proposal,
    items: Sequence[MemoryItem],
    to: Workspace,
    by: Actor,
    known_hashes: set[int] | None = None,
) -> None:
    pairs: list[tuple[MemoryItem, MemoryVersion]] = []
    for item in items:
        if (words := words_for(to, item)) and hash((words.text, words.output)) not in (known_hashes or ()):
            pairs.append((item, words))
    made = add_copies(to, pairs, by=by, reason=BROUGHT)
    proposal.memory_changes.add(*made)
    Carried.objects.bulk_create(
        Carried(proposal=proposal, original=item, item_id=change.item_id, is_copy=True)
        for (item, _), change in zip(pairs, made, strict=True)
    )


def _settle(proposal: Proposal, meeting: Meeting, by: Actor) -> None:
    lesson, met = meeting.lesson, meeting.met
    if met and meeting.fate == Fate.JOINED:
        made = [count_twin(met, by=by, reason=SAME)]
        if lesson.is_pinned and not met.is_pinned:
            made.append(changes.set_pinned(met, True, by=by))
        proposal.memory_changes.add(*made)
        proposal.carried.create(original=lesson, item=met, is_copy=False)
    elif met and lesson.id in proposal.lesson_ids and proposal.kind == Proposal.Kind.MERGE:
        retire(proposal, met, CONFLICT, by=by)
    elif meeting.fate == Fate.CONFLICTS:
        # It arrives retired, so that it can be seen and restored.
        copy = proposal.carried.get(original=lesson).item
        MemoryItem.objects.filter(pk=copy.pk).change(is_active=False)
        retired = MemoryChange(
            item=copy,
            action=MemoryChange.Action.RETIRE,
            version_id=copy.current_id,
            reason=CONFLICT,
            **by.signature,
        )
        retired.save()


def _keep_in_step(proposal: Proposal, carried: Carried, by: Actor) -> None:
    original, copy = carried.original, carried.item
    if not original.is_active:
        retire(proposal, copy, FOLLOWED, by=by)
    elif original.is_lesson and copy.is_active and original.current.text != copy.current.text:
        is_reworded_here = (
            copy.changes.filter(action=MemoryChange.Action.REWORD)
            .exclude(pk__in=proposal.memory_changes.all())
            .exists()
        )
        if not is_reworded_here:
            proposal.memory_changes.add(changes.reword(copy, original.current.text, by=by, reason=FOLLOWED))
