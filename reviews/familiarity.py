"""Whether a task is like those that people have approved in its workspace.

No similarity means the same in two workspaces, so the measure is how close these are to each other.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from django.db.models.functions import Left

from foundation.leases import release_connection
from foundation.llm.embeddings import MAX_CHARACTERS, Embedder, Vectors, embedder
from foundation.llm.similarity.words import content_words, rarity
from reviews.autonomy import autonomy_of, evidence_for
from reviews.models import Verdict
from tasks.models import Task

COMPARED = 300
# The share of ordinary tasks that count as unfamiliar, split between words and meaning where there are both.
LONELIEST = 0.1
_ROUNDING = 0.999
_TEXTS_KEPT = 10_000


def is_familiar(task: Task) -> bool:
    """Slow, so never in a transaction. It reads tasks rather than examples, which may be off or masked."""
    approvals = evidence_for(autonomy_of(task.workspace)).filter(
        kind=Verdict.Kind.APPROVE, task__erased_at=None
    )
    rows = approvals.values_list(
        "task__title", Left("task__brief", MAX_CHARACTERS), "task__screening__weight"
    )
    known = {_text(title, brief): weight or 1.0 for title, brief, weight in rows[:COMPARED]}
    release_connection()
    return is_among(_text(task.title, task.brief), known, embedder())


def is_among(text: str, known: dict[str, float], model: Embedder | None) -> bool:
    """`known` says how many tasks each text stands for, since people see all odd tasks and few others."""
    if text in known or len(known) < 2:
        return text in known
    texts, weights = [*known, text], list(known.values())
    # An embedder reads only the start, which in tasks made from a template is the same.
    spaces = [_word_vectors(texts)]
    if model:
        spaces.append(np.stack([_meaning(each, model) for each in texts]))
    return all(_is_close(vectors, weights, LONELIEST / len(spaces)) for vectors in spaces)


def _is_close(vectors: Vectors, weights: Sequence[float], loneliest: float) -> bool:
    """Whether the last row has as near a neighbour as all but the loneliest of the others have."""
    cosines = vectors @ vectors[:-1].T
    np.fill_diagonal(cosines, -1)
    nearest = cosines.max(axis=1)
    least = np.quantile(nearest[:-1], loneliest, weights=weights, method="inverted_cdf")
    return bool(nearest[-1] > 0 and nearest[-1] >= least * _ROUNDING)


def _word_vectors(texts: Sequence[str]) -> Vectors:
    """Rare words weigh more. A word of one text alone adds to its length, but needs no column."""
    documents = [set(_words(text)) for text in texts]
    weights = rarity(documents)
    counts = Counter(word for document in documents for word in document)
    columns = {word: index for index, word in enumerate(word for word in counts if counts[word] > 1)}
    vectors = np.zeros((len(texts), len(columns)), np.float32)
    for row, document in zip(vectors, documents, strict=True):
        length = sum(weights[word] ** 2 for word in document) ** 0.5
        shared = list(document & columns.keys())
        row[[columns[word] for word in shared]] = [weights[word] / length for word in shared]
    return vectors


def _text(title: str, brief: str) -> str:
    repeats_brief = " ".join(brief[:MAX_CHARACTERS].split()).startswith(title.removesuffix("…"))
    return (brief if repeats_brief else f"{title}\n{brief}")[:MAX_CHARACTERS]


@lru_cache(maxsize=_TEXTS_KEPT)
def _words(text: str) -> tuple[str, ...]:
    """Without numbers: tasks are no more alike for sharing an amount, nor less for their order numbers."""
    return tuple(word for word in content_words(text) if not word.isdigit())


@lru_cache(maxsize=_TEXTS_KEPT)
def _meaning(text: str, model: Embedder) -> Vectors:
    return np.asarray(model.embed([text])[0])
