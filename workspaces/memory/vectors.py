"""Embeddings of lessons and examples, made when they are first needed, or by a job, and then kept."""

from collections import defaultdict
from collections.abc import Sequence

from django.db import transaction

from foundation.leases import release_connection
from foundation.llm.embeddings import Embeds, embedder
from workspaces.models import MemoryItem, MemoryVersion, lock_workspace

BATCH = 100


def embed_versions(workspace_id: str, ids: Sequence[int], model: Embeds) -> None:
    for start in range(0, len(ids), BATCH):
        texts = dict(
            MemoryVersion.objects.filter(pk__in=ids[start : start + BATCH]).values_list("pk", "text")
        )
        release_connection()
        vectors = model.embed(list(texts.values()))
        with transaction.atomic():
            lock_workspace(workspace_id)
            for (pk, text), vector in zip(texts.items(), vectors, strict=True):
                # A text that was erased meanwhile must not get its vector back.
                unchanged = MemoryVersion.objects.filter(pk=pk, text=text)
                unchanged.update(embedding=vector.tobytes(), embedded_with=model.name)
            MemoryItem.objects.filter(current__in=list(texts)).change()


def embed_next_examples() -> bool:
    """False when there is nothing more to do."""
    if (model := embedder()) is None:
        return False
    in_use = MemoryItem.objects.examples().active()
    in_use = in_use.filter(workspace__keeps_examples=True, workspace__archived_at=None)
    batches = defaultdict(list)
    for workspace_id, pk in in_use.exclude(current__embedded_with=model.name).values_list(
        "workspace", "current"
    )[:BATCH]:
        batches[workspace_id].append(pk)
    for workspace_id, ids in batches.items():
        embed_versions(workspace_id, ids, model)
    return bool(batches)
