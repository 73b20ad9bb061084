import pytest

from tests.agentrq.api.conftest import boss  # noqa: F401
from tests.agentrq.mcp.conftest import connect, outside, server, url_for, worker  # noqa: F401
from tests.repositories import Repo

START = "import os\n\n\ndef load(name):\n    return name\n"


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo", {"src/api/users.py": START, "README.md": "Call print(x) to see it.\n"})
