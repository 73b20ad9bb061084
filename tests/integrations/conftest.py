import pytest

from tests.integrations.outlets import receiving


@pytest.fixture
def receiver():
    with receiving() as server:
        yield server
