"""The real local chat models and the real embedder, downloaded once and kept between runs."""

from functools import cache
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from foundation.llm.local import SMALL, TINY, LocalModelError, Offer, files, hub, is_installed
from foundation.llm.similarity import embeddings

EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"


def tiny_model() -> Path:
    return _converted(TINY)


def small_model() -> Path:
    """The 1.7B model. Its first use downloads 3.4 GB, so only slow tests take it."""
    return _converted(SMALL)


def _converted(offer: Offer) -> Path:
    """Safe under xdist: the hub locks its downloads, and a conversion appears by one rename."""
    if not is_installed():
        pytest.skip("the local extra is not installed")
    try:
        return files.fetch_converted(offer, user_cache_path("agentrq-tests"), lambda done, total: None)
    except LocalModelError as error:
        if isinstance(error.__cause__, hub.HubUnavailable):
            pytest.skip(f"the hub refuses {offer.name}: {error}")
        raise


def real_embedder() -> embeddings.Embedder:
    """Changes no setting. Set `settings.EMBEDDING_MODEL` to its `name` to have the product use it."""
    loaded = _load_embedder()
    if isinstance(loaded, hub.HubUnavailable):
        pytest.skip(f"the hub refuses {EMBEDDING_MODEL}: {loaded}")
    return loaded


@cache
def _load_embedder() -> embeddings.Embedder | hub.HubUnavailable:
    try:
        return embeddings.load(EMBEDDING_MODEL)
    except hub.HubUnavailable as error:
        return error
