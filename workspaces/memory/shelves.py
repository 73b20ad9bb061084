"""What recall needs to know of one workspace's lessons, or of its examples, without their text."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from foundation.llm.embeddings import Vectors
from foundation.llm.similarity.postings import Codes, Postings, Rows
from foundation.llm.similarity.words import Scores

# Vectors are held in blocks, so that a change copies one block instead of them all.
BLOCK = 512
_BYTES_AN_ID = 130
# A row whose version is 0 is free.
_FACTS = np.dtype(
    [
        ("version", np.int64),
        ("taught", np.float64),
        ("tokens", np.int32),
        ("words", np.int32),
        ("is_pinned", bool),
        ("is_provisional", bool),
        ("has_vector", bool),
    ],
    align=True,
)


@dataclass(frozen=True, slots=True)
class Card:
    """An item that is in use."""

    version: int
    taught: float
    tokens: int
    is_pinned: bool
    is_provisional: bool
    words: Codes
    vector: Vectors | None

    @property
    def facts(self) -> tuple[float, ...]:
        flags = (self.is_pinned, self.is_provisional, self.vector is not None)
        return (self.version, self.taught, self.tokens, len(self.words), *flags)


@dataclass(frozen=True)
class Shelf:
    """Never changed, so that threads can share it. Where an item's row is means nothing."""

    # Of the vectors; 0 without an embedder.
    dimensions: int
    row_of: Mapping[str, int] = field(default_factory=dict)
    facts: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, _FACTS))
    postings: Postings = field(default_factory=Postings)
    blocks: tuple[Vectors, ...] = ()

    @property
    def size_in_bytes(self) -> int:
        arrays = (self.facts, self.postings.keys, *self.blocks)
        return sum(array.nbytes for array in arrays) + _BYTES_AN_ID * len(self.row_of)

    def rows(self, without: Collection[str] = ()) -> Rows:
        is_wanted = self.facts["version"] > 0
        is_wanted[[self.row_of[item_id] for item_id in without if item_id in self.row_of]] = False
        return np.flatnonzero(is_wanted)

    def within(self, rows: Rows, budget: int) -> Rows:
        """Those that fit, taken in turn. One that is too large is passed over."""
        chosen = []
        for row, tokens in zip(rows.tolist(), self.facts["tokens"][rows].tolist(), strict=True):
            if tokens <= budget:
                chosen.append(row)
                budget -= tokens
        return np.array(chosen, np.intp)

    def vectors(self, rows: Rows) -> Vectors:
        return np.concatenate(self.blocks)[rows]

    def cosines(self, vector: Vectors) -> Scores:
        """For every row. Unlike `@`, it uses one thread, and scores equal vectors alike in any row."""
        return np.concatenate([np.einsum("ij,j->i", block, vector) for block in self.blocks])

    def changed(self, cards: Mapping[str, Card | None]) -> "Shelf":
        """`cards` is by item id, with None for an item that is not in use."""
        if not cards:
            return self
        row_of = dict(self.row_of)
        freed = np.array([row_of.pop(item_id) for item_id in cards if item_id in row_of], np.intp)
        free = chain(
            freed.tolist(), np.flatnonzero(self.facts["version"] == 0).tolist(), count(len(self.facts))
        )
        placed = {}
        for item_id, card in cards.items():
            if card:
                row_of[item_id] = next(free)
                placed[row_of[item_id]] = card
        facts = np.zeros(max(len(self.facts), max(placed, default=-1) + 1), _FACTS)
        facts.view(np.uint8)[: self.facts.nbytes] = self.facts.view(np.uint8)
        facts[freed] = 0
        facts[list(placed)] = np.array([card.facts for card in placed.values()], _FACTS)
        postings = self.postings.dropping(freed[self.facts["words"][freed] > 0])
        postings = postings.adding({row: card.words for row, card in placed.items()})
        vectors = dict.fromkeys(freed.tolist()) | {row: card.vector for row, card in placed.items()}
        return Shelf(self.dimensions, row_of, facts, postings, self._blocks_with(vectors, len(facts)))

    def _blocks_with(self, vectors: Mapping[int, Vectors | None], rows: int) -> tuple[Vectors, ...]:
        by_block = defaultdict(list)
        for row in vectors:
            by_block[row // BLOCK].append(row)
        blocks = dict(enumerate(self.blocks))
        for number, changed in by_block.items():
            block = np.zeros((min(BLOCK, rows - number * BLOCK), self.dimensions), np.float32)
            if number in blocks:
                block[: len(blocks[number])] = blocks[number]
            for row in changed:
                block[row % BLOCK] = 0 if vectors[row] is None else vectors[row]
            blocks[number] = block
        return tuple(blocks[number] for number in range(len(blocks)))
