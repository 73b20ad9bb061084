from foundation.accounts.actors import COMMAND_LINE
from foundation.errors import Refused
from foundation.text import one_line, storable
from workspaces.models import Workspace
from workspaces.naming import workspace_named
from workspaces.slugs import slug_of

NAMES_SHOWN = 20


def workspace_with(name: str) -> Workspace:
    if workspace := workspace_named(storable(name), COMMAND_LINE):
        return workspace
    names = Workspace.objects.open().values_list("name", flat=True)[:NAMES_SHOWN]
    known = f"Try one of: {', '.join(map(slug_of, names))}." if names else "Create one in the browser first."
    raise Refused(f"There is no workspace with the id or name “{one_line(name, 80)}”. {known}")
