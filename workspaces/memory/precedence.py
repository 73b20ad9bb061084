"""Sees to it that a worker is not given a lesson without what a person said to correct it."""

from collections.abc import Sequence

import numpy as np

from foundation.llm.similarity.postings import Rows
from workspaces.memory.shelves import Shelf
from workspaces.models import MemoryVersion
from workspaces.privacy import ERASED

# A later lesson that has this share of an earlier one's words may be its correction.
SAME_SUBJECT = 0.5
MOST_CORRECTIONS = 3


def later_first(shelf: Shelf, rows: Rows, ranked: Rows, budget: int) -> list[int]:
    """Choose the ranked lessons that fit, each only together with the later ones that may correct it.

    `rows` has the same lessons, oldest first. The pinned ones and the newest need only fit.
    """
    tokens, is_pinned = shelf.facts["tokens"], shelf.facts["is_pinned"]
    # The last note goes even before the pinned lessons, unless it is long enough to push out many.
    if tokens[rows[-1:]].sum() <= max(budget // 3, 2 * tokens[rows[is_pinned[rows]]].max(initial=0)):
        ranked = np.concatenate([rows[-1:], ranked[ranked != rows[-1:]]])
    wanted = shelf.within(ranked, budget)
    chosen = set(wanted[is_pinned[wanted] | (wanted == rows[-1:])].tolist())
    budget -= int(tokens[list(chosen)].sum())
    for later, lesson in zip(_corrections(shelf, rows, wanted), wanted.tolist(), strict=True):
        for row in (*later, lesson):
            if row not in chosen:
                if tokens[row] > budget:
                    break
                chosen.add(row)
                budget -= int(tokens[row])
    return list(chosen)


def with_notes(lessons: Sequence[MemoryVersion]) -> list[MemoryVersion]:
    """Follow each lesson that a model has reworded with the note that it was made from."""
    if not (ids := [lesson.item.note_id for lesson in lessons if lesson.item.note_id]):
        return list(lessons)
    found = MemoryVersion.objects.exclude(text=ERASED).select_related("item").defer("embedding")
    notes = {note.item_id: note for note in found.filter(pk__in=ids)}
    return [each for lesson in lessons for each in (lesson, notes.get(lesson.item_id)) if each]


def _corrections(shelf: Shelf, rows: Rows, wanted: Rows) -> list[list[int]]:
    """For each wanted lesson, the later ones that are most like it, the latest first."""
    ages = np.zeros(len(shelf.facts), np.intp)
    ages[rows] = np.arange(len(rows))
    sizes, found = shelf.facts["words"][rows], []
    for age, shared in zip(
        ages[wanted], shelf.postings.shared(wanted, len(shelf.facts))[:, rows], strict=True
    ):
        later = age + 1 + np.flatnonzero(shared[age + 1 :] >= max(1, SAME_SUBJECT * sizes[age]))
        likeness = shared[later] / (sizes[age] + sizes[later])
        nearest = later[likeness.argsort(kind="stable")[-MOST_CORRECTIONS:]]
        found.append(rows[np.sort(nearest)[::-1]].tolist())
    return found
