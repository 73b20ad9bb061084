import pytest

from tests.tasks.tools.attached import attach, on_loopback


@pytest.fixture
def journal(tmp_path):
    return tmp_path / "journal"


@pytest.fixture
def http(journal):
    with on_loopback(journal) as server:
        yield server


@pytest.fixture
def desk(admin, workspace, http):
    return attach(admin, workspace, url=http.url)
