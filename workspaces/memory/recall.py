"""Chooses what a task is given from its workspace's memory, within a token budget."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
from django.db.models import QuerySet

from foundation.database.leases import release_connection
from foundation.database.prepared import prepared
from foundation.llm.similarity.embeddings import Embeds, embedder, loaded_embedder, remembering
from foundation.llm.similarity.ranking import likeness_by_words, relevance
from foundation.llm.similarity.words import Rows, Scores
from foundation.llm.types import AnswerFormat, InvalidAnswer, Json
from foundation.signals import wake
from workspaces.memory.index import MemoryIndex, embed_versions, index_of, tokens_of, versions_in
from workspaces.memory.models import MemoryItem, MemoryVersion
from workspaces.models import Workspace
from workspaces.privacy import ERASED

MAX_EXAMPLES = 4
NEAREST_EXAMPLES_TRIED = 50
# After a new lesson, all of the nearest may break it.
NEWEST_EXAMPLES_TRIED = 20
# Any example shows a style, but among choices one that is much less similar is a hint at the wrong answer.
LEAST_SHARE_OF_BEST = 0.7
# After an import there can be thousands of new examples, and a task must not wait for them all.
EMBEDDED_WHILE_WAITING = 100
# A later lesson that has this share of an earlier one's words may be its correction.
SAME_SUBJECT = 0.5
MOST_CORRECTIONS = 3


@dataclass(frozen=True)
class Reminder:
    """A lesson that is said again after the task, where a model gives it most weight."""

    item_id: str
    # To aim for, such as "about 70 words". May be empty.
    size: str


@dataclass(frozen=True)
class Recall:
    # Oldest first and those for one situation last, so that the prompt starts the same and can be cached.
    lessons: list[MemoryVersion] = field(default_factory=list)
    # The most similar last, where models give it most weight.
    examples: list[MemoryVersion] = field(default_factory=list)
    lessons_left_out: int = 0
    # What is to be swapped in the examples' outputs, as `Run.mends` keeps it.
    mends: Json = field(default_factory=dict)
    reminder: Reminder | None = None


CanShow = Callable[[MemoryVersion], bool]


def recall(
    workspace: Workspace, task_text: str, *, without: Collection[str] = (), can_show: CanShow | None = None
) -> Recall:
    """Lessons may take half of the budget, or all of it where there are no examples.
    `without` holds the ids of items to leave out, and `can_show` is asked about each example."""
    has_examples = workspace.keeps_examples and _examples(workspace.id).exists()
    examples = ExampleSearch(workspace, _embedder(), without) if has_examples else None
    budget = workspace.recall_tokens
    for_lessons = budget - min(budget // 2, examples.most_tokens() if examples else 0)
    lessons, left_out = _choose_lessons(workspace, task_text, for_lessons, without)
    budget -= sum(map(tokens_of, lessons))
    nearest = examples.nearest(task_text, budget, can_show) if examples else []
    return Recall(general_first(lessons), nearest, left_out)


def governing_lessons(workspace: Workspace, without: Collection[str] = ()) -> list[MemoryVersion]:
    """List the lessons in use that have a situation, a check or a conflict, oldest first."""
    index, rows = _lessons(workspace, remembering(loaded_embedder()), without)
    return versions_in(index, rows[index.facts["governs"][rows]])


def general_first(versions: Sequence[MemoryVersion]) -> list[MemoryVersion]:
    """Move the lessons for one situation, with their notes, after the others, which they override."""
    scoped = {each.item_id for each in versions if each.when}
    return sorted(versions, key=lambda each: each.item_id in scoped)


def search_lessons(
    workspace: Workspace, query: str, count: int, *, without: Collection[str] = (), pinned_first: bool = False
) -> list[MemoryVersion]:
    if not workspace.memory.lessons().active().exists():
        return []
    index, _, ranked = _ranked_lessons(workspace, query, without)
    if pinned_first:
        ranked = ranked[(~index.facts["is_pinned"][ranked]).argsort(kind="stable")]
    return versions_in(index, ranked[:count])


def oldest_first(lessons: Iterable[MemoryVersion]) -> list[MemoryVersion]:
    """Put lessons that were found by relevance in the order in which they override each other."""
    by_age = sorted(lessons, key=lambda lesson: (lesson.item.taught_at, lesson.id))
    return general_first(with_notes(by_age))


def is_too_long(item: MemoryItem) -> bool:
    return tokens_of(item.current) > item.workspace.recall_tokens


def _embedder() -> Embeds | None:
    release_connection()
    return remembering(embedder())


def _lessons(
    workspace: Workspace, model: Embeds | None, without: Collection[str]
) -> tuple[MemoryIndex, Rows]:
    """Get the index of lessons, and its rows with the oldest first."""
    index = index_of(workspace.id, MemoryItem.Kind.LESSON, model)
    rows = index.rows(without)
    return index, rows[np.lexsort((index.facts["version"][rows], index.facts["taught"][rows]))]


def _choose_lessons(
    workspace: Workspace, task_text: str, budget: int, without: Collection[str]
) -> tuple[list[MemoryVersion], int]:
    """Choose the lessons, and count those left out. While all fit, nothing is embedded for them."""
    index, rows = _lessons(workspace, remembering(loaded_embedder()), without)
    chosen = rows
    if index.facts["tokens"][rows].sum() > budget:
        index, rows, ranked = _ranked_lessons(workspace, task_text, without)
        # The last note may take the examples' share too.
        budget = max(budget, min(int(index.facts["tokens"][rows[-1:]].sum()), workspace.recall_tokens))
        is_fresh = np.isin(ranked, _fresh(index, rows, budget // 3))
        ranked = ranked[np.lexsort((~is_fresh, ranked != rows[-1:], ~index.facts["is_pinned"][ranked]))]
        chosen = rows[np.isin(rows, later_first(index, rows, ranked, budget))]
    return with_notes(versions_in(index, chosen)), len(rows) - len(chosen)


def _fresh(index: MemoryIndex, rows: Rows, budget: int) -> Rows:
    """Pick provisional lessons and the newest: a reviewer expects their last note to reach the next task."""
    is_fresh = index.facts["is_provisional"][rows]
    is_fresh[-1:] = True
    return np.union1d(index.within(rows[is_fresh][::-1], budget), rows[-1:])


def _ranked_lessons(
    workspace: Workspace, text: str, without: Collection[str]
) -> tuple[MemoryIndex, Rows, Rows]:
    """Get the index, its rows by age, and its rows with the most relevant first."""
    model = _embedder()
    index, rows = _lessons(workspace, model, without)
    if model and len(waiting := rows[~index.facts["has_vector"][rows]]):
        embed_versions(workspace.id, index.facts["version"][waiting].tolist(), model)
        index, rows = _lessons(workspace, model, without)
    if not len(rows):
        return index, rows, rows
    release_connection()
    # Of two that are equally relevant, the later one wins.
    latest = rows[::-1]
    scores = relevance(text, index.postings.only(latest), len(rows), index.vectors(latest), model)
    return index, rows, latest[(-scores).argsort(kind="stable")]


@prepared
def _examples(workspace_id: str) -> QuerySet[MemoryItem]:
    return MemoryItem.objects.filter(workspace=workspace_id).examples().active()


class ExampleSearch:
    """Finds the examples that are most like a task, for one recall."""

    def __init__(self, workspace: Workspace, model: Embeds | None, without: Collection[str]) -> None:
        self._workspace, self._model, self._without = workspace, model, without
        self._index, self._rows = self._read()

    def most_tokens(self) -> int:
        """Count what they could take of the budget."""
        return int(np.sort(self._index.facts["tokens"][self._rows])[-MAX_EXAMPLES:].sum())

    def nearest(self, task_text: str, budget: int, can_show: CanShow | None = None) -> list[MemoryVersion]:
        """Choose the nearest that fit, with the most similar last."""
        if not len(self._rows):
            return []
        rows, scores = self._by_meaning(task_text, self._model) if self._model else self._by_words(task_text)
        facts = self._index.facts
        tried = self._best(rows, scores, NEAREST_EXAMPLES_TRIED)
        if can_show:
            newest = np.setdiff1d(rows[facts["version"][rows].argsort()[-NEWEST_EXAMPLES_TRIED:]], tried)
            tried = np.concatenate([tried, self._best(newest, scores, NEWEST_EXAMPLES_TRIED)])
        rows = self._of_right_shape(tried)
        if self._workspace.shape.choices and len(rows):
            floor = min(best := scores[rows].max(), best * LEAST_SHARE_OF_BEST)
            rows = rows[facts["is_pinned"][rows] | (scores[rows] >= floor)]
        rows = (
            self._shown(rows, budget, can_show)
            if can_show
            else self._index.within(rows, budget)[:MAX_EXAMPLES]
        )
        return versions_in(self._index, rows[np.lexsort((facts["version"][rows], scores[rows]))])

    def _shown(self, rows: Rows, budget: int, can_show: CanShow) -> Rows:
        """Take the first that fit and can be shown."""
        chosen: list[int] = []
        # The first few mostly do.
        for some in np.split(rows, [2 * MAX_EXAMPLES]):
            for example in versions_in(self._index, some) if len(chosen) < MAX_EXAMPLES else ():
                if len(chosen) < MAX_EXAMPLES and tokens_of(example) <= budget and can_show(example):
                    chosen.append(self._index.row_of[example.item_id])
                    budget -= tokens_of(example)
        return np.array(chosen, np.intp)

    def _of_right_shape(self, rows: Rows) -> Rows:
        """Leave out examples from before the shape changed, which would teach the wrong one."""
        if (answer_format := self._workspace.shape.answer_format) is None:
            return rows
        ids = self._index.facts["version"][rows]
        outputs = MemoryVersion.objects.filter(pk__in=ids.tolist()).values_list("pk", "output")
        return rows[np.isin(ids, [pk for pk, output in outputs if _can_read(answer_format, output)])]

    def _read(self) -> tuple[MemoryIndex, Rows]:
        index = index_of(self._workspace.id, MemoryItem.Kind.EXAMPLE, self._model)
        rows = index.rows(self._without)
        return index, rows[index.facts["tokens"][rows] <= self._workspace.recall_tokens]

    def _by_words(self, task_text: str, rows: Rows | None = None) -> tuple[Rows, Scores]:
        rows = self._rows if rows is None else rows
        return rows, likeness_by_words(task_text, self._index.postings, self._index.facts["words"], rows)

    def _by_meaning(self, task_text: str, model: Embeds) -> tuple[Rows, Scores]:
        waiting = self._rows[~self._index.facts["has_vector"][self._rows]]
        if len(waiting) > EMBEDDED_WHILE_WAITING:
            wake("embed_examples")
            waiting = self._best(*self._by_words(task_text, waiting), EMBEDDED_WHILE_WAITING)
        if len(waiting):
            embed_versions(self._workspace.id, self._index.facts["version"][waiting].tolist(), model)
            self._index, self._rows = self._read()
        release_connection()
        ready = self._rows[self._index.facts["has_vector"][self._rows]]
        return ready, self._index.cosines(model.embed([task_text])[0])

    def _best(self, rows: Rows, scores: Scores, count: int) -> Rows:
        """Rank rows, pinned ones first. On a tie the newest wins: it may correct an older one."""
        facts = self._index.facts
        if len(rows) > count:
            rows = rows[
                (scores[rows] >= np.partition(scores[rows], -count)[-count]) | facts["is_pinned"][rows]
            ]
        return rows[
            np.lexsort((facts["version"][rows], scores[rows], facts["is_pinned"][rows]))[::-1][:count]
        ]


def _can_read(answer_format: AnswerFormat, output: str) -> bool:
    try:
        answer_format.read(output)
    except InvalidAnswer:
        return False
    return True


def later_first(index: MemoryIndex, rows: Rows, ranked: Rows, budget: int) -> list[int]:
    """Choose the ranked lessons that fit, each only together with the later ones that may correct it.

    `rows` has the same lessons, oldest first. The pinned ones and the newest need only fit.
    """
    tokens, is_pinned = index.facts["tokens"], index.facts["is_pinned"]
    # The last note goes even before the pinned lessons, unless it is long enough to push out many.
    if tokens[rows[-1:]].sum() <= max(budget // 3, 2 * tokens[rows[is_pinned[rows]]].max(initial=0)):
        ranked = np.concatenate([rows[-1:], ranked[ranked != rows[-1:]]])
    wanted = index.within(ranked, budget)
    chosen = set(wanted[is_pinned[wanted] | (wanted == rows[-1:])].tolist())
    budget -= int(tokens[list(chosen)].sum())
    for later, lesson in zip(_corrections(index, rows, wanted), wanted.tolist(), strict=True):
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


def _corrections(index: MemoryIndex, rows: Rows, wanted: Rows) -> list[list[int]]:
    """Find for each wanted lesson the later ones that are most like it, the latest first."""
    ages = np.zeros(len(index.facts), np.intp)
    ages[rows] = np.arange(len(rows))
    sizes, found = index.facts["words"][rows], []
    for age, shared in zip(
        ages[wanted], index.postings.shared(wanted, len(index.facts))[:, rows], strict=True
    ):
        later = age + 1 + np.flatnonzero(shared[age + 1 :] >= max(1, SAME_SUBJECT * sizes[age]))
        likeness = shared[later] / (sizes[age] + sizes[later])
        nearest = later[likeness.argsort(kind="stable")[-MOST_CORRECTIONS:]]
        found.append(rows[np.sort(nearest)[::-1]].tolist())
    return found
