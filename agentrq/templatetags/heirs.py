from django import template

from foundation.accounts.actors import Actor
from supervision.heirs import heir_of
from workspaces.models import Workspace

register = template.Library()


@register.filter
def heir(workspace: Workspace, actor: Actor) -> Workspace | None:
    """The workspace that it was merged into, if the actor may see that one."""
    return Workspace.objects.visible_to(actor).filter(pk=heir_of(workspace).pk).first()
