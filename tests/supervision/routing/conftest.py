from types import SimpleNamespace

import pytest

from foundation.accounts.actors import COMMAND_LINE
from tests.agentrq.mcp.conftest import boss, connect, server, url_for  # noqa: F401
from tests.real_models import real_embedder
from tests.supervision.routing.requester import MISSIONS
from workspaces.services import create_workspace


@pytest.fixture
def team(admin, model):
    made = [create_workspace(name, mission=MISSIONS[name], by=COMMAND_LINE) for name in MISSIONS]
    return SimpleNamespace(**{workspace.name.lower(): workspace for workspace in made})


@pytest.fixture
def embeddings(settings):
    settings.EMBEDDING_MODEL = real_embedder().name


@pytest.fixture(params=["words", "embeddings"])
def either_way(request):
    if request.param == "embeddings":
        request.getfixturevalue("embeddings")
