"""The real tiny model is sure of everything, and mostly wrong."""

import pytest

from foundation.llm.local import TINY, server
from foundation.llm.models import ModelCall
from tests.real_models import tiny_model
from tests.supervision.routing.requester import MISSIONS, STRAY, ask
from tests.team import work

pytestmark = [pytest.mark.standalone, pytest.mark.slow]


@pytest.fixture
def tiny(admin, embeddings, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    (tmp_path / "models").symlink_to(tiny_model().parent)
    admin.submit("/welcome/", local_name=TINY.name)
    work()
    yield
    server.stop_all()


def test_its_guesses_end_with_a_person(admin, tiny):
    for name, mission in MISSIONS.items():
        admin.create_workspace(name, mission)
    assert [ask(admin, text).state for text in (STRAY, "Explain photosynthesis")] == ["unrouted"] * 2
    assert ModelCall.objects.filter(purpose="routing", failed=False).count() >= 2
