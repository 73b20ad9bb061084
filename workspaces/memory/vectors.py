"""Embeddings of lessons and examples, made when they are first needed, or by a job, and then kept."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foundation.leases import release_connection
from foundation.llm.embeddings import Embedder, embedder
from workspaces.models import MemoryItem, MemoryVersion

BATCH = 100


def vectors_of(versions: Sequence[MemoryVersion], model: Embedder | None) -> NDArray[np.float32] | None:
    if model is None:
        return None
    if missing := [version for version in versions if version.embedded_with != model.name]:
        release_connection()
        for version, vector in zip(missing, model.embed([v.text for v in missing]), strict=True):
            version.embedding, version.embedded_with = vector.tobytes(), model.name
        MemoryVersion.objects.bulk_update(missing, ["embedding", "embedded_with"], batch_size=BATCH)
    return np.stack([np.frombuffer(version.embedding or b"", dtype=np.float32) for version in versions])


def embed_next_examples() -> bool:
    """False when there is nothing more to do."""
    if (model := embedder()) is None:
        return False
    in_use = MemoryVersion.objects.filter(
        current_of__kind=MemoryItem.Kind.EXAMPLE,
        current_of__is_active=True,
        current_of__workspace__keeps_examples=True,
        current_of__workspace__archived_at=None,
    )
    if batch := list(in_use.exclude(embedded_with=model.name)[:BATCH]):
        vectors_of(batch, model)
    return bool(batch)
