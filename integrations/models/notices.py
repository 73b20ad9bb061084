from django.db import models
from django.urls import reverse
from django.utils import timezone

from integrations.models.outlets import Outlet


class Channel(Outlet):
    """Where people are told that something needs them."""

    # Of needs. None means all.
    kinds = models.JSONField(default=list)
    minutes_between = models.PositiveIntegerField(default=5)
    shows_titles = models.BooleanField(default=True)
    # It has told of the needs that arose until then.
    told_until = models.DateTimeField(default=timezone.now)
    # When it next looks for needs.
    due_at = models.DateTimeField(default=timezone.now)
    wants_test = models.BooleanField(default=False)
    failures = models.PositiveIntegerField(default=0)
    sent_at = models.DateTimeField(null=True)

    def get_absolute_url(self) -> str:
        return reverse("channel", args=[self.id])
