"""Spares embedding a text again: a task is compared with lessons and examples, then becomes an example."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from foundation.llm.embeddings import Embedder, Embeds, Vectors

TEXTS = 2048


def remembering(model: Embedder | None) -> Embeds | None:
    return _one_for(model) if model else None


class _Remembering:
    """Knows texts by their digests, so that it holds none of them."""

    def __init__(self, model: Embedder) -> None:
        self.name, self.dimensions, self._model = model.name, model.dimensions, model
        self._known: OrderedDict[bytes, Vectors] = OrderedDict()
        self._lock = threading.Lock()

    def embed(self, texts: Sequence[str]) -> Vectors:
        return np.array([self._vector(text) for text in texts], np.float32).reshape(-1, self.dimensions)

    def _vector(self, text: str) -> Vectors:
        key = hashlib.sha256(text.encode(errors="replace")).digest()
        with self._lock:
            vector = self._known.pop(key, None)
        if vector is None:
            vector = self._model.embed([text])[0]
        with self._lock:
            self._known[key] = vector
            if len(self._known) > TEXTS:
                self._known.popitem(last=False)
        return vector


_one_for = lru_cache(maxsize=1)(_Remembering)
