"""Embeddings of lessons and examples, made when they are first needed and then kept."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foundation.leases import release_connection
from foundation.llm.embeddings import Embedder
from workspaces.models import MemoryVersion


def vectors_of(versions: Sequence[MemoryVersion], embedder: Embedder | None) -> NDArray[np.float32] | None:
    if embedder is None:
        return None
    if missing := [version for version in versions if version.embedded_with != embedder.name]:
        release_connection()
        for version, vector in zip(missing, embedder.embed([v.text for v in missing]), strict=True):
            version.embedding, version.embedded_with = vector.tobytes(), embedder.name
        MemoryVersion.objects.bulk_update(missing, ["embedding", "embedded_with"], batch_size=100)
    return np.stack([np.frombuffer(version.embedding or b"", dtype=np.float32) for version in versions])
