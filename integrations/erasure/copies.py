"""Follows lessons and examples to their copies: through merges, splits, and exports that were imported."""

import re
from collections.abc import Iterator, Sequence

from django.db.models import Q, QuerySet

from supervision.models import Carried
from tasks.models import Task
from workspaces.models import MemoryItem, MemoryVersion
from workspaces.privacy import ERASED

# A shorter text may be the same as another by chance.
SHORTEST_COPY = 20
_PLACEHOLDER = re.compile(r"\[[A-Z]+_\d+\]")


def with_copies(item_ids: set[str], tasks: Sequence[Task]) -> set[str]:
    """Add the ids of all that descends from these items, and of examples imported with a task's brief."""
    briefs = [task.brief for task in tasks if len(task.brief) >= SHORTEST_COPY]
    found: set[str] = set()
    new = item_ids.union(_of_unknown_origin().filter(text__in=briefs).values_list("item", flat=True))
    while new:
        found |= new
        imported = MemoryItem.objects.filter(origin_id__in=new).values_list("id", flat=True)
        carried = Carried.objects.filter(original__in=new, is_copy=True).values_list("item", flat=True)
        new = {*imported, *carried, *_look_alikes(new)} - found
    return found


def _of_unknown_origin() -> QuerySet[MemoryVersion]:
    return MemoryVersion.objects.filter(item__source=MemoryItem.Source.IMPORT, item__origin_id="")


def _look_alikes(item_ids: set[str]) -> Iterator[str]:
    """A table, or an export of version 1, names no origin. Its words must tell, though either was masked."""
    versions = MemoryVersion.objects.filter(item__in=item_ids).exclude(text=ERASED)
    ours = list(versions.values_list("text", "output", "item__created_at"))
    if not ours:
        return
    texts = {text for text, _, _ in ours}
    could_be = Q(text__in=texts) | Q(text__contains="_1]")
    for text in filter(_PLACEHOLDER.search, texts):
        could_be |= Q(text__contains=max(_PLACEHOLDER.split(text), key=len)[:100])
    theirs = _of_unknown_origin().filter(could_be).values_list("item", "text", "output", "item__created_at")
    for item_id, text, output, imported_at in theirs.iterator():
        if any(
            _is_same(text, our_text)
            and _is_same(*(re.sub(r"\s", "", each) for each in (output, our_output)))
            # A rule that was there first is no copy.
            and (output or imported_at >= made_at)
            for our_text, our_output, made_at in ours
        ):
            yield item_id


def _is_same(one: str, other: str) -> bool:
    return one == other or _is_masked_form(one, other) or _is_masked_form(other, one)


def _is_masked_form(masked: str, whole: str) -> bool:
    first, *parts = _PLACEHOLDER.split(masked)
    if not (parts and whole.startswith(first) and whole.endswith(parts[-1])):
        return False
    place = len(first)
    for part in parts:
        if (found := whole.find(part, place + 1)) < 0:
            return False
        place = found + len(part)
    return any(character.isalpha() for character in "".join([first, *parts]))
