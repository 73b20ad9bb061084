"""Which texts have which words, for more texts than can be read again for each comparison."""

import math
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.intp]
Codes = NDArray[np.uint32]

_SHIFT, _ROW = np.uint64(32), np.uint64(2**32 - 1)


def codes_of(words: Iterable[str]) -> Codes:
    """Checksums stand in for words: they are small, and keep no text in memory."""
    return np.array([zlib.crc32(word.encode(errors="replace")) for word in words], np.uint32)


@dataclass(frozen=True)
class Postings:
    """Never changed, so that threads can share it. A text is known by its row."""

    # A word's code in the upper half and a row in the lower, in the order of the codes.
    keys: NDArray[np.uint64] = field(default_factory=lambda: np.empty(0, np.uint64))

    def adding(self, texts: Mapping[int, Codes]) -> "Postings":
        parts = [
            codes.astype(np.uint64) << _SHIFT | np.uint64(row) for row, codes in texts.items() if len(codes)
        ]
        if not parts:
            return self
        new = np.sort(np.concatenate(parts))
        return Postings(np.insert(self.keys, np.searchsorted(self.keys, new), new) if len(self.keys) else new)

    def dropping(self, rows: Rows) -> "Postings":
        return Postings(self.keys[~np.isin(self._rows(), rows)]) if len(rows) else self

    def only(self, rows: Rows) -> "Postings":
        """With these rows numbered from 0, in the order given."""
        old = self._rows()
        places = np.full(max(old.max(initial=0), rows.max(initial=0)) + 1, -1)
        places[rows] = np.arange(len(rows))
        is_kept = places[old] >= 0
        return Postings(self.keys[is_kept] & ~_ROW | places[old[is_kept]].astype(np.uint64))

    def find(self, words: Iterable[str]) -> dict[str, Rows]:
        """The rows of each word that some text has, in the order of the words' spelling."""
        wanted = sorted(words)
        lowest = codes_of(wanted).astype(np.uint64) << _SHIFT
        spans = zip(
            wanted, np.searchsorted(self.keys, lowest), np.searchsorted(self.keys, lowest | _ROW), strict=True
        )
        return {
            word: (self.keys[start:end] & _ROW).astype(np.intp) for word, start, end in spans if start < end
        }

    def shared(self, rows: Rows, count: int) -> Rows:
        """Count the words that each of `rows` shares with each of all `count` texts."""
        owners, places = self._rows(), np.full(count, -1)
        places[rows] = np.arange(len(rows))
        is_asked = places[owners] >= 0
        lowest = self.keys[is_asked] & ~_ROW
        starts = np.searchsorted(self.keys, lowest)
        sizes = np.searchsorted(self.keys, lowest | _ROW) - starts
        others = owners[np.arange(sizes.sum()) + np.repeat(starts - (sizes.cumsum() - sizes), sizes)]
        pairs = np.repeat(places[owners[is_asked]] * count, sizes) + others
        return np.bincount(pairs, minlength=len(rows) * count).reshape(len(rows), count)

    def lengths(self, count: int) -> NDArray[np.float64]:
        """Of each of `count` texts, as a vector of its words' rarities."""
        _, sizes = np.unique(self.keys >> _SHIFT, return_counts=True)
        rarities = np.log((count + 1) / sizes) / math.log(count + 1)
        masses = np.bincount(self._rows(), np.repeat(rarities**2, sizes), minlength=count)
        return np.sqrt(np.where(masses > 0, masses, 1))

    def _rows(self) -> Rows:
        return (self.keys & _ROW).astype(np.intp)
