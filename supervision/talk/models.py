"""What the supervisor replied to a question or an instruction about the team."""

from django.db import models
from django.utils import timezone

from supervision.requests.models import Request


class Reply(models.Model):
    class Kind(models.TextChoices):
        WORDED = "worded", "A model worded the facts"
        FACTS = "facts", "The facts alone"
        PAGES = "pages", "Pages that may have the answer"
        NOTICE = "notice", "Why there is no answer"

    request = models.OneToOneField(Request, primary_key=True, on_delete=models.CASCADE, related_name="reply")
    kind = models.CharField(max_length=8, choices=Kind)
    # Markdown. Code wrote its links, which are paths on this server.
    text = models.TextField()
    # What the tools found, each with its `text` and `url`.
    facts = models.JSONField(default=list)
    # The ids of whatever it may quote, with spaces between them.
    quotes = models.TextField(blank=True)
    # The rights with which it was made: a role, and the ids of the workspaces, where null means all.
    role = models.CharField(max_length=16)
    scope = models.JSONField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
