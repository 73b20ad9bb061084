"""The modes of a workspace's tools, and the MCP servers that it has attached."""

from django.db import models
from django.db.models import Q

from foundation.accounts.models import Signed
from foundation.ids import Identified
from workspaces.models import Workspace


class ToolMode(models.TextChoices):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


class ToolServer(Identified, Signed):
    """An MCP server that an admin has attached: an address, or a command."""

    class State(models.TextChoices):
        LISTING = "listing", "Listing its tools"
        READY = "ready", "Ready"
        FAULTY = "faulty", "Not working"

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="tool_servers")
    # Its tools' names begin with this.
    name = models.CharField(max_length=24)
    command = models.TextField(blank=True)
    # Many services put a key into the address, so only its scheme, host and port are kept readable.
    origin = models.TextField(blank=True)
    encrypted_url = models.TextField(blank=True)
    # A JSON object of headers or of environment variables.
    encrypted_secrets = models.TextField(blank=True)
    secret_names = models.JSONField(default=list)
    # An admin of the whole account gave the address, so it may be in a private network.
    may_be_private = models.BooleanField(default=False)
    timeout_seconds = models.PositiveSmallIntegerField()
    state = models.CharField(max_length=16, choices=State, default=State.LISTING)
    state_note = models.TextField(blank=True)
    # When its tools are due to be listed. A listing that is under way pushes it ahead, as its lease.
    list_at = models.DateTimeField(null=True)
    # Rises with each new listing, so that the result of an overtaken one is dropped.
    listing = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="one_server_a_name")]
        indexes = [
            models.Index(fields=["list_at"], condition=Q(list_at__isnull=False), name="servers_to_list")
        ]

    def __str__(self) -> str:
        return self.name


class ServerTool(models.Model):
    server = models.ForeignKey(ToolServer, on_delete=models.CASCADE, related_name="tools", db_index=False)
    # As models and people see it, and as its server knows it.
    name = models.CharField(max_length=64)
    remote_name = models.TextField()
    description = models.TextField(blank=True)
    # A JSON schema as text, since PostgreSQL's JSON would reorder its keys.
    parameters = models.TextField()
    # Only the server's word, shown to the admin who chooses.
    claims_read_only = models.BooleanField(default=False)
    mode = models.CharField(max_length=8, choices=ToolMode, default=ToolMode.DENY)

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["server", "name"], name="one_tool_a_name")]
