from types import SimpleNamespace

import pytest

from tests.mcp.conftest import boss, connect, server, url_for  # noqa: F401
from tests.real_models import real_embedder
from tests.routing.asking import MISSIONS


@pytest.fixture
def team(admin, model):
    return SimpleNamespace(
        **{name.lower(): admin.create_workspace(name, MISSIONS[name]) for name in MISSIONS}
    )


@pytest.fixture
def embeddings(settings):
    settings.EMBEDDING_MODEL = real_embedder().name


@pytest.fixture(params=["words", "embeddings"])
def either_way(request):
    if request.param == "embeddings":
        request.getfixturevalue("embeddings")
