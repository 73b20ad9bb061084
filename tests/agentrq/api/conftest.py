import pytest

from tests.agentrq.api.client import Caller


@pytest.fixture
def boss(transactional_db):
    return Caller("boss")


@pytest.fixture
def ci(transactional_db):
    return Caller("ci", is_submit_only=True)
