"""Finds the examples that are most like a task."""

from collections.abc import Collection

import numpy as np

from foundation.leases import release_connection
from foundation.llm.embeddings import Embeds
from foundation.llm.similarity.postings import Rows
from foundation.llm.similarity.ranking import likeness_by_words
from foundation.llm.similarity.words import Scores
from foundation.llm.types import AnswerFormat, InvalidAnswer
from foundation.news import wake
from workspaces.memory.index import shelf_of, versions_on
from workspaces.memory.shelves import Shelf
from workspaces.memory.vectors import embed_versions
from workspaces.models import MemoryItem, MemoryVersion, Workspace

MAX_EXAMPLES = 4
NEAREST_EXAMPLES_TRIED = 50
# Any example shows a style, but among choices one that is much less similar is a hint at the wrong answer.
LEAST_SHARE_OF_BEST = 0.7
# After an import there can be thousands of new examples, and a task must not wait for them all.
EMBEDDED_WHILE_WAITING = 100


class Examples:
    """Those of a workspace that one recall may choose from."""

    def __init__(self, workspace: Workspace, model: Embeds | None, without: Collection[str]) -> None:
        self._workspace, self._model, self._without = workspace, model, without
        self._shelf, self._rows = self._read()

    def most_tokens(self) -> int:
        """What they could take of the budget."""
        return int(np.sort(self._shelf.facts["tokens"][self._rows])[-MAX_EXAMPLES:].sum())

    def nearest(self, task_text: str, budget: int) -> list[MemoryVersion]:
        """The most similar last."""
        if not len(self._rows):
            return []
        rows, scores = self._by_meaning(task_text, self._model) if self._model else self._by_words(task_text)
        facts, rows = (
            self._shelf.facts,
            self._of_right_shape(self._best(rows, scores, NEAREST_EXAMPLES_TRIED)),
        )
        if self._workspace.shape.choices and len(rows):
            floor = min(best := scores[rows].max(), best * LEAST_SHARE_OF_BEST)
            rows = rows[facts["is_pinned"][rows] | (scores[rows] >= floor)]
        rows = self._shelf.within(rows, budget)[:MAX_EXAMPLES]
        return versions_on(self._shelf, rows[np.lexsort((facts["version"][rows], scores[rows]))])

    def _of_right_shape(self, rows: Rows) -> Rows:
        """An example from before the shape changed would teach the wrong one."""
        if (answer_format := self._workspace.shape.answer_format) is None:
            return rows
        ids = self._shelf.facts["version"][rows]
        outputs = MemoryVersion.objects.filter(pk__in=ids.tolist()).values_list("pk", "output")
        return rows[np.isin(ids, [pk for pk, output in outputs if _can_read(answer_format, output)])]

    def _read(self) -> tuple[Shelf, Rows]:
        shelf = shelf_of(self._workspace.id, MemoryItem.Kind.EXAMPLE, self._model)
        rows = shelf.rows(self._without)
        return shelf, rows[shelf.facts["tokens"][rows] <= self._workspace.recall_tokens]

    def _by_words(self, task_text: str, rows: Rows | None = None) -> tuple[Rows, Scores]:
        rows = self._rows if rows is None else rows
        return rows, likeness_by_words(task_text, self._shelf.postings, self._shelf.facts["words"], rows)

    def _by_meaning(self, task_text: str, model: Embeds) -> tuple[Rows, Scores]:
        waiting = self._rows[~self._shelf.facts["has_vector"][self._rows]]
        if len(waiting) > EMBEDDED_WHILE_WAITING:
            wake("embed_examples")
            waiting = self._best(*self._by_words(task_text, waiting), EMBEDDED_WHILE_WAITING)
        if len(waiting):
            embed_versions(self._workspace.id, self._shelf.facts["version"][waiting].tolist(), model)
            self._shelf, self._rows = self._read()
        release_connection()
        ready = self._rows[self._shelf.facts["has_vector"][self._rows]]
        return ready, self._shelf.cosines(model.embed([task_text])[0])

    def _best(self, rows: Rows, scores: Scores, count: int) -> Rows:
        """Pinned ones first. Of equally similar examples the newest wins: it may correct an older one."""
        facts = self._shelf.facts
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
