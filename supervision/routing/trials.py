"""Shows where a text would go, without making a request of it."""

from foundation import limits
from foundation.accounts.actors import Actor
from foundation.errors import checked_text
from supervision.routing.results import Routed
from supervision.routing.router import preview
from workspaces.models import Workspace


def try_routing(text: str, *, by: Actor) -> Routed:
    workspaces = Workspace.objects.visible_to(by).lasting()
    return preview(checked_text(text, "text", limits.BRIEF), workspaces)
