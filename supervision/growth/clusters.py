"""Groups texts by average linkage, which does better than density methods on a few hundred of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from foundation.llm.embeddings import Vectors


@dataclass(frozen=True, eq=False)
class Cluster:
    rows: tuple[int, ...]
    # The mean likeness between its two halves; 1 for a single text.
    likeness: float = 1.0
    halves: tuple["Cluster", ...] = ()

    def cut(self, likeness: float) -> Iterator["Cluster"]:
        """The largest groups in it that are at least so alike."""
        return (each for each in self._walk(likeness) if each.likeness >= likeness)

    def groups(self, likeness: float) -> Iterator["Cluster"]:
        """Every group in it that is at least so alike, each before its own parts."""
        return (each for each in self._walk(np.inf) if each.likeness >= likeness)

    def _walk(self, down_to: float) -> Iterator["Cluster"]:
        waiting = [self]
        while waiting:
            yield (cluster := waiting.pop())
            if cluster.likeness < down_to:
                waiting += cluster.halves


def cluster(likeness: Vectors) -> Cluster:
    """By chains of nearest neighbours, in time proportional to the size of the matrix."""
    between = likeness.astype(np.float64)
    np.fill_diagonal(between, -np.inf)
    clusters = {row: Cluster((row,)) for row in range(len(between))}
    chain: list[int] = []
    while len(clusters) > 1:
        chain = chain or [next(iter(clusters))]
        last, nearest = chain[-1], int(between[chain[-1]].argmax())
        if len(chain) == 1 or between[last, chain[-2]] < between[last, nearest]:
            chain.append(nearest)
            continue
        gone, kept = chain.pop(), chain.pop()
        halves = clusters.pop(gone), clusters[kept]
        clusters[kept] = Cluster(halves[0].rows + halves[1].rows, float(between[gone, kept]), halves)
        sizes = [len(half.rows) for half in halves]
        between[kept] = between[:, kept] = np.average(between[[gone, kept]], axis=0, weights=sizes)
        between[gone] = between[:, gone] = -np.inf
    return next(iter(clusters.values()), Cluster(()))
