from django.conf import settings
from django.db import models
from django.utils import timezone

from foundation import limits
from foundation.accounts.models import Signed
from foundation.ids import Identified
from supervision.heirs import heir_of
from workspaces.models import Workspace


class Outlet(Identified, Signed):
    """Somewhere outside that we send to."""

    name = models.CharField(max_length=limits.NAME)
    # Encrypted, since many such addresses hold a password or a token. Pages show `destination`.
    encrypted_url = models.TextField()
    destination = models.CharField(max_length=300)
    # None means all.
    workspaces = models.ManyToManyField(Workspace, related_name="+")
    is_paused = models.BooleanField(default=False)
    # Why it is failing, until it works again.
    problem = models.TextField(blank=True)
    # The address by which its author reached us, for links when no public one is configured.
    origin = models.TextField()
    # One sender at a time, so that a slow receiver holds one thread. This is that sender's lease.
    busy_until = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True
        ordering = ["created_at"]

    def __str__(self) -> str:
        return self.name

    def link(self, path: str) -> str:
        return f"{settings.PUBLIC_URL or self.origin}{path}"

    def watched_ids(self) -> set[str] | None:
        """It follows a workspace into a merge. None means all."""
        return {each.id for chosen in self.workspaces.all() for each in (chosen, heir_of(chosen))} or None
