"""What a workspace's built-in agent may use."""

from django.db import models


class ToolMode(models.TextChoices):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"
