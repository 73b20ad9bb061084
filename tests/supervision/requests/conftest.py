import pytest

from tests.supervision.requests.requester import MISSIONS, by_goal


@pytest.fixture
def team(admin, model):
    """Three workspaces by name, whose workers say which step they did."""
    model.default = by_goal
    return {name: admin.create_workspace(name, mission) for name, mission in MISSIONS.items()}
