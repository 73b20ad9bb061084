"""Embeddings of samples and missions, made once for each embedding model and kept in the database."""

import hashlib
import json
from collections.abc import Sequence

import numpy as np
from django.db.models import Q, QuerySet

from foundation.llm.embeddings import Embedder, Vectors, embedder
from foundation.llm.similarity import passages
from supervision.models import EmbeddedMission, Sample
from supervision.routing.texts import gist

BATCH = 50
_PASSAGES_READ = 4


def embed_text(text: str, model: Embedder) -> Vectors:
    """One vector for a request or a sample. Its opening counts as much as all the rest."""
    pieces = passages(text)
    if len(pieces) <= 1:
        return np.asarray(model.embed([text])[0], np.float32)
    first, *rest = model.embed([*pieces[:-1][: _PASSAGES_READ - 1], pieces[-1]])
    vector = first + np.mean(rest, axis=0)
    return np.asarray(vector / (np.linalg.norm(vector) or 1), np.float32)


def mission_vectors(workspace_id: str, phrases: Sequence[str], model: Embedder) -> Vectors:
    digest = hashlib.sha256(json.dumps([model.name, model.dimensions, *phrases]).encode()).hexdigest()
    if kept := EmbeddedMission.objects.filter(pk=workspace_id, digest=digest).first():
        return np.frombuffer(kept.embeddings, np.float32).reshape(len(phrases), -1)
    vectors = model.embed(phrases)
    EmbeddedMission.objects.bulk_create(
        [EmbeddedMission(workspace_id=workspace_id, digest=digest, embeddings=vectors.tobytes())],
        update_conflicts=True,
        unique_fields=["workspace"],
        update_fields=["digest", "embeddings"],
    )
    return vectors


def waiting_samples(model_name: str) -> QuerySet[Sample]:
    # Two ranges, since "not equal" cannot use the index.
    return Sample.objects.filter(Q(embedded_with__lt=model_name) | Q(embedded_with__gt=model_name))


def embed_samples(samples: Sequence[Sample], model: Embedder) -> None:
    for sample in samples:
        sample.embedding, sample.embedded_with = embed_text(gist(sample.text), model).tobytes(), model.name
    Sample.objects.bulk_update(samples, ["embedding", "embedded_with"], batch_size=BATCH)


def embed_next_samples() -> bool:
    """False when there is nothing more to do."""
    model = embedder()
    batch = list(waiting_samples(model.name)[:BATCH]) if model else []
    if model and batch:
        embed_samples(batch, model)
    return bool(batch)
