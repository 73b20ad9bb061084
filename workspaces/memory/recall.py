"""Chooses what a task is given from its workspace's memory, within a token budget."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np
from django.db.models import QuerySet

from foundation.leases import release_connection
from foundation.llm.embeddings import Embeds, embedder, loaded_embedder
from foundation.llm.recent_vectors import remembering
from foundation.llm.similarity.postings import Rows
from foundation.llm.similarity.ranking import relevance
from foundation.prepared import prepared
from workspaces.memory.index import shelf_of, versions_on
from workspaces.memory.nearest import Examples
from workspaces.memory.precedence import later_first, with_notes
from workspaces.memory.shelves import Shelf
from workspaces.memory.sizes import EXAMPLE_TASK_CHARACTERS, tokens_of
from workspaces.memory.vectors import embed_versions
from workspaces.models import MemoryItem, MemoryVersion, Workspace

__all__ = [
    "EXAMPLE_TASK_CHARACTERS",
    "Recall",
    "is_too_long",
    "oldest_first",
    "recall",
    "search_lessons",
    "tokens_of",
]


@dataclass(frozen=True)
class Recall:
    # Oldest first, so that the start of the prompt stays the same and providers can cache it.
    lessons: list[MemoryVersion] = field(default_factory=list)
    # The most similar last, where models give it most weight.
    examples: list[MemoryVersion] = field(default_factory=list)
    lessons_left_out: int = 0


def recall(workspace: Workspace, task_text: str, *, without: Collection[str] = ()) -> Recall:
    """Lessons may take half of the budget, or all of it where there are no examples.
    `without` holds the ids of items to leave out."""
    has_examples = workspace.keeps_examples and _examples(workspace.id).exists()
    examples = Examples(workspace, _embedder(), without) if has_examples else None
    budget = workspace.recall_tokens
    for_lessons = budget - min(budget // 2, examples.most_tokens() if examples else 0)
    lessons, left_out = _choose_lessons(workspace, task_text, for_lessons, without)
    nearest = examples.nearest(task_text, budget - sum(map(tokens_of, lessons))) if examples else []
    return Recall(lessons, nearest, left_out)


def search_lessons(
    workspace: Workspace, query: str, count: int, *, without: Collection[str] = (), pinned_first: bool = False
) -> list[MemoryVersion]:
    if not workspace.memory.lessons().active().exists():
        return []
    shelf, _, ranked = _ranked_lessons(workspace, query, without)
    if pinned_first:
        ranked = ranked[(~shelf.facts["is_pinned"][ranked]).argsort(kind="stable")]
    return versions_on(shelf, ranked[:count])


def oldest_first(lessons: Iterable[MemoryVersion]) -> list[MemoryVersion]:
    """Put lessons that were found by relevance in the order in which they override each other."""
    return with_notes(sorted(lessons, key=lambda lesson: (lesson.item.taught_at, lesson.id)))


def is_too_long(item: MemoryItem) -> bool:
    return tokens_of(item.current) > item.workspace.recall_tokens


def _embedder() -> Embeds | None:
    release_connection()
    return remembering(embedder())


def _lessons(workspace: Workspace, model: Embeds | None, without: Collection[str]) -> tuple[Shelf, Rows]:
    """The oldest first."""
    shelf = shelf_of(workspace.id, MemoryItem.Kind.LESSON, model)
    rows = shelf.rows(without)
    return shelf, rows[np.lexsort((shelf.facts["version"][rows], shelf.facts["taught"][rows]))]


def _choose_lessons(
    workspace: Workspace, task_text: str, budget: int, without: Collection[str]
) -> tuple[list[MemoryVersion], int]:
    """With how many were left out. While all fit, no embedder is loaded for them."""
    shelf, rows = _lessons(workspace, remembering(loaded_embedder()), without)
    chosen = rows
    if shelf.facts["tokens"][rows].sum() > budget:
        shelf, rows, ranked = _ranked_lessons(workspace, task_text, without)
        # The last note may take the examples' share too.
        budget = max(budget, min(int(shelf.facts["tokens"][rows[-1:]].sum()), workspace.recall_tokens))
        is_fresh = np.isin(ranked, _fresh(shelf, rows, budget // 3))
        ranked = ranked[np.lexsort((~is_fresh, ranked != rows[-1:], ~shelf.facts["is_pinned"][ranked]))]
        chosen = rows[np.isin(rows, later_first(shelf, rows, ranked, budget))]
    return with_notes(versions_on(shelf, chosen)), len(rows) - len(chosen)


def _fresh(shelf: Shelf, rows: Rows, budget: int) -> Rows:
    """The newest lesson counts as fresh too: a reviewer expects their last note to reach the next task."""
    is_fresh = shelf.facts["is_provisional"][rows]
    is_fresh[-1:] = True
    return np.union1d(shelf.within(rows[is_fresh][::-1], budget), rows[-1:])


def _ranked_lessons(workspace: Workspace, text: str, without: Collection[str]) -> tuple[Shelf, Rows, Rows]:
    """Their rows by age, and with the most relevant first."""
    model = _embedder()
    shelf, rows = _lessons(workspace, model, without)
    if model and len(waiting := rows[~shelf.facts["has_vector"][rows]]):
        embed_versions(workspace.id, shelf.facts["version"][waiting].tolist(), model)
        shelf, rows = _lessons(workspace, model, without)
    if not len(rows):
        return shelf, rows, rows
    release_connection()
    # Of two that are equally relevant, the later one wins.
    latest = rows[::-1]
    scores = relevance(text, shelf.postings.only(latest), len(rows), shelf.vectors(latest), model)
    return shelf, rows, latest[(-scores).argsort(kind="stable")]


@prepared
def _examples(workspace_id: str) -> QuerySet[MemoryItem]:
    return MemoryItem.objects.filter(workspace=workspace_id).examples().active()
