"""Chooses what a task is given from its workspace's memory, within a token budget."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from django.db.models import QuerySet

from foundation.errors import Refused
from foundation.leases import release_connection
from foundation.llm.embeddings import Embedder, embedder
from foundation.llm.similarity import likeness, relevance
from foundation.llm.similarity.words import plain_words
from foundation.news import wake
from foundation.text import estimate_tokens
from workspaces.memory.vectors import vectors_of
from workspaces.models import MemoryItem, MemoryVersion, Workspace

MAX_EXAMPLES = 4
# An example shows how to answer, so its output is given whole but a long task only in part.
EXAMPLE_TASK_CHARACTERS = 2000
TOKENS_AROUND_AN_ITEM = 4
NEAREST_EXAMPLES_TRIED = 50
# Any example shows a style, but among choices one that is much less similar is a hint at the wrong answer.
LEAST_SHARE_OF_BEST = 0.7
# After an import there can be thousands of new examples, and a task must not wait for them all.
EMBEDDED_WHILE_WAITING = 100
COMPARED_BY_WORDS = 1000
WORDS_LOOKED_FOR = 50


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
    memory = workspace.memory.exclude(pk__in=without)
    lessons = _versions(memory.lessons())
    examples = _versions(memory.examples()) if workspace.keeps_examples else []
    budget = workspace.recall_tokens
    examples = [example for example in examples if tokens_of(example) <= budget]
    example_tokens = sum(sorted(map(tokens_of, examples))[-MAX_EXAMPLES:])
    chosen = _choose_lessons(lessons, task_text, budget - min(budget // 2, example_tokens))
    nearest = _choose_examples(workspace, examples, task_text, budget - sum(map(tokens_of, chosen)))
    return Recall(chosen, nearest, len(lessons) - len(chosen))


def search_lessons(
    workspace: Workspace, query: str, count: int, *, without: Collection[str] = ()
) -> list[MemoryVersion]:
    return _most_relevant_first(_versions(workspace.memory.lessons().exclude(pk__in=without)), query)[:count]


def is_too_long(item: MemoryItem) -> bool:
    return tokens_of(item.current) > item.workspace.recall_tokens


def tokens_of(version: MemoryVersion) -> int:
    text = version.text[:EXAMPLE_TASK_CHARACTERS] if version.output else version.text
    return estimate_tokens(text) + estimate_tokens(version.output) + TOKENS_AROUND_AN_ITEM


def _versions(items: QuerySet[MemoryItem]) -> list[MemoryVersion]:
    current = MemoryVersion.objects.filter(current_of__in=items.filter(is_active=True))
    return list(current.select_related("item").order_by("item__created_at", "id"))


def _choose_lessons(lessons: list[MemoryVersion], task_text: str, budget: int) -> list[MemoryVersion]:
    if sum(map(tokens_of, lessons)) <= budget:
        return lessons
    # The newest lesson counts as fresh too: a reviewer expects their last note to reach the next task.
    fresh = [lesson for lesson in lessons if lesson.item.is_provisional or lesson is lessons[-1]]
    is_fresh = set(_within(fresh[::-1], budget // 3) or fresh[-1:])
    ranked = _most_relevant_first(lessons, task_text)
    ranked.sort(key=lambda lesson: (not lesson.item.is_pinned, lesson not in is_fresh))
    chosen = set(_within(ranked, budget))
    return [lesson for lesson in lessons if lesson in chosen]


def _choose_examples(
    workspace: Workspace, examples: list[MemoryVersion], task_text: str, budget: int
) -> list[MemoryVersion]:
    if not examples:
        return []
    release_connection()
    model = embedder()
    examples = _comparable(examples, task_text, model)
    texts = [example.text[:EXAMPLE_TASK_CHARACTERS] for example in examples]
    scores = likeness(task_text, texts, vectors_of(examples, model), model)
    # Of equally similar examples, the newest wins: it may correct an older one.
    nearness = {example: (score, example.id) for example, score in zip(examples, scores, strict=True)}
    ranked = sorted(examples, key=lambda example: (example.item.is_pinned, nearness[example]), reverse=True)
    fitting = [example for example in ranked[:NEAREST_EXAMPLES_TRIED] if _has_shape(workspace, example)]
    if workspace.shape.choices and fitting:
        floor = min(best := max(nearness[example][0] for example in fitting), best * LEAST_SHARE_OF_BEST)
        fitting = [example for example in fitting if example.item.is_pinned or nearness[example][0] >= floor]
    return sorted(_within(fitting, budget, MAX_EXAMPLES), key=lambda example: nearness[example])


def _comparable(examples: list[MemoryVersion], task_text: str, model: Embedder | None) -> list[MemoryVersion]:
    """As many as can be compared with the task in about a second."""
    if model is None:
        return _shortlist(examples, task_text, COMPARED_BY_WORDS)
    waiting = [example for example in examples if example.embedded_with != model.name]
    if len(waiting) <= EMBEDDED_WHILE_WAITING:
        return examples
    wake("embed_examples")
    ready = [example for example in examples if example.embedded_with == model.name]
    return ready + _shortlist(waiting, task_text, EMBEDDED_WHILE_WAITING)


def _shortlist(examples: list[MemoryVersion], task_text: str, count: int) -> list[MemoryVersion]:
    """Pinned ones, then those with most of the task's rare words. Searching is far quicker than stemming."""
    if len(examples) <= count:
        return examples
    texts = [example.text[:EXAMPLE_TASK_CHARACTERS].casefold() for example in examples]
    starts = dict.fromkeys(word[:6] for word in plain_words(task_text[:EXAMPLE_TASK_CHARACTERS]))
    scores = np.zeros(len(texts))
    for start in list(starts)[:WORDS_LOOKED_FOR]:
        has_it = np.array([start in text for text in texts])
        scores += has_it * np.log((len(texts) + 1) / (has_it.sum() or 1)) ** 2
    scores /= np.sqrt([len(text) for text in texts])
    # A stable sort, so that of equals the newest are last.
    order = np.lexsort((scores, np.array([example.item.is_pinned for example in examples])))
    return [examples[index] for index in order[-count:]]


def _has_shape(workspace: Workspace, example: MemoryVersion) -> bool:
    """An example from before the shape changed would teach the wrong one."""
    try:
        workspace.shape.fit(example.output)
    except Refused:
        return False
    return True


def _most_relevant_first(lessons: list[MemoryVersion], text: str) -> list[MemoryVersion]:
    if not lessons:
        return []
    release_connection()
    model = embedder()
    vectors = vectors_of(lessons, model)
    release_connection()
    scores = relevance(text, [lesson.text for lesson in lessons], vectors, model)
    return [lessons[index] for index in (-scores).argsort(kind="stable")]


def _within(ranked: Sequence[MemoryVersion], budget: int, count: int | None = None) -> list[MemoryVersion]:
    chosen: list[MemoryVersion] = []
    for version in ranked:
        if len(chosen) != count and (tokens := tokens_of(version)) <= budget:
            chosen.append(version)
            budget -= tokens
    return chosen
