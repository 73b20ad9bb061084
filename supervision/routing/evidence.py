"""What the phrases and samples nearest to one text say about each workspace.

They vote with the weights of a kernel ridge regression that is solved for this text alone. So there is no
model to refit, a new sample counts at once, and many copies of one sample count little more than one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foundation.llm.embeddings import Vectors
from supervision.routing.shelves import Shelf, words_of

NEIGHBOURS = 64
_SHARPNESS = 3.0
_RIDGE = 0.1

Numbers = NDArray[np.float64]
_Place = tuple[int, int]


@dataclass(frozen=True)
class Evidence:
    """Each array has one entry for each shelf."""

    votes: Numbers
    # The likeness of the nearest phrase or sample, of the nearest phrase, and of the nearest mistake.
    nearest: Numbers
    mission: Numbers
    against: Numbers
    sizes: Numbers
    is_by_words: bool


def by_meaning(vector: Vectors, shelves: Sequence[Shelf], floor: float) -> Evidence:
    """`floor` is the cosine of unrelated texts, which becomes a likeness of 0."""
    # Not `@`, whose threads wait for each other for milliseconds on a busy machine.
    likeness = [(np.vecdot(shelf.vectors, vector) - floor) / (1 - floor) for shelf in shelves]
    places = _neighbours(likeness, shelves)
    vectors = np.array([shelves[shelf].vectors[row] for shelf, row in places]).reshape(-1, len(vector))
    between = (np.vecdot(vectors[:, None], vectors) - floor) / (1 - floor)
    return _evidence(likeness, shelves, places, between, is_by_words=False)


def by_words(text: str, shelves: Sequence[Shelf]) -> Evidence:
    words = words_of(text)
    homes = {word: sum(word in shelf.rows_with for shelf in shelves) for word in words}
    # A word that no workspace knows says little against any, and one that all know says little for any.
    weights = {word: 1 / math.sqrt(count) for word, count in homes.items() if count}
    length = math.sqrt(len(weights) + 0.3 * (len(words) - len(weights))) or 1
    likeness = [_shared(weights, shelf) / length for shelf in shelves]
    places = _neighbours(likeness, shelves)
    near = [shelves[shelf].words[row] for shelf, row in places]
    between = np.array([[len(a & b) / math.sqrt(len(a) * len(b)) for a in near] for b in near], np.float32)
    return _evidence(likeness, shelves, places, between.reshape(len(near), len(near)), is_by_words=True)


def _shared(weights: dict[str, float], shelf: Shelf) -> Vectors:
    shared = np.zeros(len(shelf.points), np.float32)
    for word in sorted(weights.keys() & shelf.rows_with.keys()):
        shared[shelf.rows_with[word]] += weights[word]
    return shared / shelf.lengths


def _neighbours(likeness: Sequence[Vectors], shelves: Sequence[Shelf]) -> list[_Place]:
    pooled = np.concatenate([own[shelf.rows_for] for own, shelf in zip(likeness, shelves, strict=True)])
    owners = np.repeat(np.arange(len(shelves)), [len(shelf.rows_for) for shelf in shelves])
    rows = np.concatenate([shelf.rows_for for shelf in shelves])
    best = np.argpartition(-pooled, NEIGHBOURS)[:NEIGHBOURS] if len(rows) > NEIGHBOURS else range(len(rows))
    return [(int(owners[index]), int(rows[index])) for index in best if pooled[index] > 0]


def _evidence(
    likeness: Sequence[Vectors],
    shelves: Sequence[Shelf],
    places: Sequence[_Place],
    between: Vectors,
    *,
    is_by_words: bool,
) -> Evidence:
    to_text = np.array([likeness[shelf][row] for shelf, row in places], np.float32)
    weights = np.linalg.solve(_kernel(between) + _RIDGE * np.eye(len(places)), _kernel(to_text))
    owners = np.array([shelf for shelf, _ in places], np.intp)
    pairs = list(zip(likeness, shelves, strict=True))
    return Evidence(
        votes=np.bincount(owners, weights, len(shelves)).astype(np.float64),
        nearest=np.array([own[shelf.rows_for].max(initial=0) for own, shelf in pairs], np.float64),
        mission=np.array([own[: len(shelf.phrases)].max(initial=0) for own, shelf in pairs], np.float64),
        against=np.array([own[shelf.rows_against].max(initial=0) for own, shelf in pairs], np.float64),
        sizes=np.array([len(shelf.samples) for shelf in shelves], np.float64),
        is_by_words=is_by_words,
    )


def _kernel(likeness: Vectors) -> Numbers:
    return np.asarray(np.expm1(_SHARPNESS * likeness.astype(np.float64)) / math.exp(_SHARPNESS))
