"""Finds a workspace by what somebody typed."""

from foundation.accounts.actors import Actor
from foundation.errors import Refused
from workspaces.models import Workspace
from workspaces.slugs import slug_of


def workspace_named(name: str, actor: Actor) -> Workspace | None:
    """By its id, its name or its slug. One that is in use comes before any that are archived."""
    visible, name = Workspace.objects.visible_to(actor), " ".join(name.split())
    if workspace := visible.filter(pk=name).first() or visible.active().filter(name=name).first():
        return workspace
    for among in (visible.active(), visible.exclude(archived_at=None)):
        slug = slug_of(name)
        alike = [pk for pk, known in among.values_list("pk", "name") if slug and slug_of(known) == slug]
        if len(alike) > 1:
            advice = f"Several workspaces have that name. Give the id of one: {', '.join(alike[:10])}."
            raise Refused(advice, field="workspace")
        if alike:
            return visible.get(pk=alike[0])
    return None
