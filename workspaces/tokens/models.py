"""Tokens, and the sessions that they have opened."""

from typing import Self

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.models import Signed
from foundation.ids import Identified, IdField
from workspaces.models import Workspace


class Token(Identified, Signed):
    """Makes an outside agent one workspace's worker or, without a workspace, the supervisor.
    A submit-only one is neither: it hands in work over REST, to its workspace if it has one."""

    name = models.CharField(max_length=limits.NAME)
    workspace = models.ForeignKey(Workspace, null=True, on_delete=models.CASCADE, related_name="tokens")
    secret_hash = models.CharField(max_length=64, unique=True)
    is_read_only = models.BooleanField(default=False)
    is_submit_only = models.BooleanField(default=False)
    last_seen_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    # Its REST calls in the minute that ends then.
    calls = models.PositiveIntegerField(default=0)
    calls_reset_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["created_at"]

    @property
    def actor(self) -> Actor:
        if self.is_submit_only:
            # Cancelling what it supersedes takes this role. The API offers it nothing else of a reviewer's.
            within = frozenset([self.workspace_id]) if self.workspace_id else None
            return Actor(ActorKind.SUBMITTER, self.name, Role.REVIEWER, self.id, within)
        if self.workspace_id:
            return Actor(ActorKind.WORKER, self.name, Role.VIEWER, self.id, frozenset([self.workspace_id]))
        role = Role.VIEWER if self.is_read_only else Role.ADMIN
        return Actor(ActorKind.SUPERVISOR, f"{self.name} (supervisor)", role, self.id)


class AgentSessionQuerySet(models.QuerySet["AgentSession"]):
    def streaming(self) -> Self:
        return self.filter(stream_until__gt=Now())

    def connected(self) -> Self:
        return self.filter(present_until__gt=Now())

    def workspace_ids(self) -> set[str]:
        return set(self.values_list("token__workspace_id", flat=True))


class AgentSession(models.Model):
    """One MCP session. It is a row, so that it works in every web process and outlives a restart."""

    id = models.CharField(primary_key=True, max_length=32)
    token = models.ForeignKey(Token, on_delete=models.CASCADE, related_name="sessions")
    client_name = models.CharField(max_length=limits.NAME, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    last_seen_at = models.DateTimeField(default=timezone.now, db_index=True)
    # It counts as connected until then; each call and each beat of its stream pushes this ahead.
    present_until = models.DateTimeField(null=True, db_index=True)
    is_closed = models.BooleanField(default=False)

    # Its GET stream. A newer one replaces an older one.
    stream_id = IdField(blank=True)
    stream_until = models.DateTimeField(null=True)
    # What decides whether it is the one to be pushed a task.
    asks_for_tasks = models.BooleanField(default=False)
    ignored_pushes = models.PositiveSmallIntegerField(default=0)
    quiet_until = models.DateTimeField(null=True)
    last_task_id = IdField(blank=True)

    objects = AgentSessionQuerySet.as_manager()
