"""Stores, reads and compares vectors. A row keeps its own in `embedding`, beside `embedded_with`."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from foundation.llm.similarity.embeddings import Embeds, Vectors


def stored_fields(vector: Vectors, model: Embeds) -> dict[str, Any]:
    """Give the values of the two columns."""
    return {"embedding": vector.tobytes(), "embedded_with": model.name}


def store_vectors(rows: Sequence[Any], vectors: Iterable[Vectors], model: Embeds) -> None:
    """Give each of some model instances its vector, and save that."""
    for row, vector in zip(rows, vectors, strict=True):
        vars(row).update(stored_fields(vector, model))
    type(rows[0]).objects.bulk_update(rows, ["embedding", "embedded_with"], batch_size=100)


def vector_of(row: Any, model: Embeds | None) -> Vectors | None:
    """Read the vector of an instance or a named tuple. None unless this embedder made it."""
    if model is None or row.embedded_with != model.name or len(row.embedding or b"") != 4 * model.dimensions:
        return None
    return np.frombuffer(row.embedding, np.float32)


def cosines(vectors: Vectors, vector: Vectors) -> Vectors:
    """Compare each row with a vector. Unlike `@`, it uses one thread, and scores equal rows alike."""
    return np.asarray(np.einsum("ij,j->i", vectors, vector))
