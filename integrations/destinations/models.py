"""Webhooks, their deliveries, and channels for notices."""

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from foundation import limits
from foundation.accounts.models import Signed
from foundation.ids import Identified
from supervision.merges import after_merges
from supervision.requests.models import Request
from tasks.models import Task
from workspaces.models import Workspace


class Outlet(Identified, Signed):
    """A destination: somewhere outside that we send to."""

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
        """Return the ids of its workspaces and of those that they were merged into. None means all."""
        return {
            each.id for chosen in self.workspaces.all() for each in (chosen, after_merges(chosen))
        } or None


class Webhook(Outlet):
    class Event(models.TextChoices):
        TASK_APPROVED = "task.approved", "A task is approved"
        TASK_REJECTED = "task.rejected", "A task is rejected"
        TASK_IN_REVIEW = "task.in_review", "An output is ready for review"
        TASK_FAILED = "task.failed", "A task fails"
        TASK_CANCELLED = "task.cancelled", "A task is stopped or superseded"
        TASK_REDIRECTED = "task.redirected", "A task is moved to another workspace"
        REQUEST_ANSWERED = "request.answered", "A request's answer is complete"
        REQUEST_ACCEPTED = "request.accepted", "A request's answer is accepted"
        REQUEST_CANCELLED = "request.cancelled", "A request is cancelled or superseded"

    events = models.JSONField(default=list)
    encrypted_secret = models.TextField()

    def get_absolute_url(self) -> str:
        return reverse("webhook", args=[self.id])


class Delivery(Identified):
    """One event for one webhook. Its id and its body are the same in every attempt."""

    class State(models.TextChoices):
        PENDING = "pending", "Waiting"
        DELIVERED = "delivered", "Delivered"
        FAILED = "failed", "Given up"

    webhook = models.ForeignKey(Webhook, on_delete=models.CASCADE, related_name="deliveries", db_index=False)
    event = models.CharField(max_length=32)
    task = models.ForeignKey(Task, null=True, on_delete=models.CASCADE, related_name="+")
    request = models.ForeignKey(Request, null=True, on_delete=models.CASCADE, related_name="+")
    body = models.TextField()
    state = models.CharField(max_length=16, choices=State, default=State.PENDING)
    due_at = models.DateTimeField(null=True)
    # Since it was made, or last sent again by hand.
    failures = models.PositiveSmallIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        ordering = ["-created_at"]
        indexes = [
            models.Index(fields=["webhook", "-created_at"], name="deliveries_newest"),
            models.Index(fields=["webhook", "state", "-created_at"], name="deliveries_by_state"),
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="deliveries_due"),
        ]

    @property
    def message_id(self) -> str:
        return f"msg_{self.id}"

    def get_absolute_url(self) -> str:
        return reverse("delivery", args=[self.id])


class Attempt(models.Model):
    delivery = models.ForeignKey(Delivery, on_delete=models.CASCADE, related_name="attempts")
    # Null if no answer came.
    status = models.PositiveSmallIntegerField(null=True)
    # The start of the answer, or why there was none.
    detail = models.TextField(blank=True)
    seconds = models.FloatField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-id"]

    @property
    def has_succeeded(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def summary(self) -> str:
        return f"It answered {self.status}." if self.status else self.detail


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
