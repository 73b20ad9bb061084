"""What passes between outside agents and people, kept in rows so that it survives a restart."""

from django.db import models
from django.utils import timezone

from foundation import limits
from foundation.ids import Identified
from tasks.models import Run, Task
from workspaces.models import Workspace
from workspaces.tokens.models import AgentSession, Token


class Push(models.Model):
    """News for an agent's stream. The row goes once it has been sent."""

    class Kind(models.TextChoices):
        MESSAGE = "message"
        STOP = "stop"
        PERMISSION = "permission"

    kind = models.CharField(max_length=16, choices=Kind)
    token = models.ForeignKey(Token, on_delete=models.CASCADE, related_name="pushes")
    session = models.ForeignKey(AgentSession, null=True, on_delete=models.SET_NULL, related_name="pushes")
    run = models.ForeignKey(Run, null=True, on_delete=models.CASCADE, related_name="pushes")
    # A message's place in the transcript, the reason for a stop, or a permission's answer.
    data = models.JSONField()
    not_before = models.DateTimeField()
    # Handed to a stream. If that closes before the row goes, the next stream sends it again.
    is_sent = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]


class Permission(Identified):
    """An agent asks whether it may use a tool."""

    class Answer(models.TextChoices):
        ALLOW = "allow"
        DENY = "deny"

    workspace = models.ForeignKey(Workspace, on_delete=models.CASCADE, related_name="permissions")
    task = models.ForeignKey(Task, null=True, on_delete=models.CASCADE, related_name="permissions")
    run = models.ForeignKey(Run, null=True, on_delete=models.CASCADE, related_name="permissions")
    # Null for the built-in agent.
    token = models.ForeignKey(
        Token, null=True, on_delete=models.CASCADE, related_name="permissions", db_index=False
    )
    session = models.ForeignKey(AgentSession, null=True, on_delete=models.SET_NULL, related_name="+")
    # The agent's own id for it, which need not be unique.
    request_id = models.CharField(max_length=limits.TITLE)
    tool_name = models.CharField(max_length=limits.TITLE)
    description = models.TextField(blank=True)
    input = models.TextField(blank=True)
    # The call was started before and has no result, so it may have taken effect. No rule allows it again.
    is_repeat = models.BooleanField(default=False)
    # Empty while it waits.
    answer = models.CharField(max_length=8, choices=Answer, blank=True)
    answered_by = models.CharField(max_length=150, blank=True)
    answered_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["token", "request_id"], name="permissions_by_request")]


class Elicitation(Identified):
    """An outside agent asks a person to fill in a form or to open a link, and waits for it."""

    class Action(models.TextChoices):
        ACCEPT = "accept"
        DECLINE = "decline"
        CANCEL = "cancel"

    run = models.ForeignKey(Run, on_delete=models.CASCADE, related_name="elicitations")
    message = models.TextField()
    # One of the two: a JSON schema as text, or a link.
    schema = models.TextField(blank=True)
    url = models.TextField(blank=True)
    # Empty while it waits.
    action = models.CharField(max_length=8, choices=Action, blank=True)
    content = models.JSONField(null=True)
    # Whether the agent's call is still waiting. If not, the answer reaches it as a message.
    is_awaited = models.BooleanField(default=True)
