import pytest

from tests.repositories import Repo
from tests.tasks.code.coding import connect


@pytest.fixture
def origin(tmp_path):
    return Repo(tmp_path / "shop", {"shop.py": "price = 1\ntax = 2\n", "README.md": "# Shop\n"})


@pytest.fixture
def coder(admin, workspace, origin):
    connect(admin, workspace, origin.folder)
    return workspace
