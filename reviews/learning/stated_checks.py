"""Offers a lesson that has no check the one that its words plainly state."""

from collections.abc import Sequence
from functools import lru_cache

from django.db import transaction

from foundation.accounts.actors import Actor, Role
from foundation.errors import Refused
from reviews.notes.stated import stated_in
from workspaces.memory import services
from workspaces.memory.checks import Check
from workspaces.memory.models import MemoryItem, MemoryVersion

Source = MemoryItem.Source
# A live page is rendered again with every change in its workspace.
_stated_in = lru_cache(maxsize=1000)(stated_in)


def offered_checks(items: Sequence[MemoryItem]) -> dict[str, tuple[Check, str]]:
    """Return each offer as a check and its situation, by the lesson's id. Give it a page of them, not all."""
    found = {item.id: offer for item in items if (offer := _offer_for(item))}
    # One that had a check has been made to do without.
    had_one = MemoryVersion.objects.filter(item__in=found).exclude(check_json="")
    dropped = set(had_one.values_list("item", flat=True))
    return {pk: offer for pk, offer in found.items() if pk not in dropped}


@transaction.atomic
def accept_check(item: MemoryItem, *, by: Actor, version_id: int) -> None:
    """Give a lesson the check that was offered for this version of it."""
    by.require(Role.REVIEWER, item.workspace_id)
    if not (offer := _offer_for(item)):
        raise Refused("This lesson has changed, and no check is offered for it now.")
    check, when = offer
    seen = version_id or item.current_id
    services.amend(item, text=None, output=None, when=when, lesson_check=check, by=by, version_id=seen)


def _offer_for(item: MemoryItem) -> tuple[Check, str] | None:
    # A verdict's lesson gets its check from the correction, which is better evidence.
    is_written = item.source not in (Source.VERDICT, Source.STANDING_NOTE)
    if not (item.is_lesson and item.is_active and is_written) or item.current.check_json:
        return None
    # What is read from the words is a check on prose, which code cannot be held to.
    stated = None if item.current.paths else _stated_in(item.current.text)
    return (stated[0], item.current.when or stated[1]) if stated else None
