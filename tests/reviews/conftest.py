import pytest


@pytest.fixture
def supervised(admin, workspace):
    """A workspace whose outputs the supervisor reviews."""
    admin.configure(workspace, review_policy="supervisor")
    return workspace
