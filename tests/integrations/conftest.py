import pytest

from tests.integrations.destinations.receivers import receiving


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server
