from foundation.errors import Refused
from foundation.text import storable
from workspaces.models import Workspace


def workspace_with(workspace_id: str) -> Workspace:
    if workspace := Workspace.objects.filter(pk=storable(workspace_id)).first():
        return workspace
    raise Refused(f"There is no workspace with the id {workspace_id}. It is in the workspace's address.")
