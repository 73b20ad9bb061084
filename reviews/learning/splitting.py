"""Offers to split lessons that make several points, and gives the parts their checks and verdicts."""

from collections.abc import Sequence
from functools import lru_cache

from django.db import transaction

from foundation.accounts.actors import Actor, Role
from reviews.learning.feedback import Feedback
from reviews.models import Verdict
from reviews.notes.points import Point, points_of
from workspaces.memory import parts
from workspaces.memory.checked_text import Phrase, Words
from workspaces.memory.checks import Check
from workspaces.memory.models import MemoryChange, MemoryItem, MemoryVersion
from workspaces.memory.services import checked_lesson

# Finding points takes about 12 ms for 1,000 characters, so a longer lesson has its offer on its own page.
LONGEST_IN_A_LIST = 1000
# A live page is rendered again with every change in its workspace.
_points_of = lru_cache(maxsize=1000)(points_of)


def offered_splits(items: Sequence[MemoryItem]) -> dict[str, list[Point]]:
    """Return the points of the lessons that make several, by id. Give it a page of them, not all."""
    read = [item for item in items if len(items) == 1 or len(item.current.text) <= LONGEST_IN_A_LIST]
    # "Don't use print, use the logger" is one point about code, though it would be two about a text.
    on_text = [item for item in read if parts.can_be_split(item) and not item.current.paths]
    found = {item.id: _points_of(item.current.text) for item in on_text}
    fused = {pk: points for pk, points in found.items() if 1 < len(points) <= parts.MOST_PARTS}
    whole = MemoryChange.objects.filter(item__in=fused, action=MemoryChange.Action.WHOLE)
    kept = set(whole.values_list("item", flat=True))
    return {pk: points for pk, points in fused.items() if pk not in kept}


def split_lesson(item: MemoryItem, points: Sequence[Point], *, by: Actor, version_id: int = 0) -> None:
    """Split a lesson into these points. Undoing a verdict that taught it reaches them."""
    by.require(Role.REVIEWER, item.workspace_id)
    versions = [checked_lesson(point.text, point.when) for point in points[: parts.MOST_PARTS + 1]]
    if versions and (own := item.current.lesson_check):
        heir = max(versions, key=lambda each: _mentions(each, own))
        heir.lesson_check = checked_lesson(heir.text, heir.when, own).lesson_check
    _propose_checks(item, versions)
    with transaction.atomic():
        pairs = parts.split(item, versions, by=by, version_id=version_id or item.current_id)
        links = Verdict.changes.through
        verdicts = dict(links.objects.filter(memorychange__item=item).values_list("memorychange", "verdict"))
        links.objects.bulk_create(
            links(verdict_id=verdicts[old.id], memorychange=new) for old, new in pairs if old.id in verdicts
        )


def _mentions(part: MemoryVersion, check: Check) -> int:
    words = Words(part.text)
    return sum(words.has(Phrase(each)) for each in check.particulars)


def _propose_checks(item: MemoryItem, versions: Sequence[MemoryVersion]) -> None:
    """Give parts the checks that the latest edit which came with the lesson bears out."""
    verdicts = Verdict.objects.standing().filter(changes__item=item, edited_output__isnull=False)
    if not (verdict := verdicts.select_related("task", "output", "edited_output").first()):
        return
    found = Feedback(verdict, verdict).proposals([Point(each.text, each.when) for each in versions])
    taken = {each.rule_key for each in versions if each.rule_key}
    for version, proposal in zip(versions, found, strict=True):
        # A check that may suit only its own task must not be forced on every task.
        if proposal and not (version.check_json or version.paths) and (proposal.is_general or version.when):
            version.lesson_check = proposal.check
            if version.rule_key in taken:
                version.lesson_check = None
