"""New work that has yet to supersede older work."""

from django.db import models

from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.models import Signed
from supervision.requests.models import Request
from tasks.models import Task


class Supersession(Signed):
    """New work whose older versions have yet to be cancelled, with the rights of whoever sent it."""

    task = models.ForeignKey(Task, null=True, on_delete=models.CASCADE, related_name="+")
    request = models.ForeignKey(Request, null=True, on_delete=models.CASCADE, related_name="+")
    role = models.CharField(max_length=16, choices=Role)
    # Null means every workspace.
    workspace_ids = models.JSONField(null=True)

    @property
    def actor(self) -> Actor:
        limits = None if self.workspace_ids is None else frozenset(self.workspace_ids)
        return Actor(ActorKind(self.by_kind), self.by_name, Role(self.role), self.by_id, limits)
