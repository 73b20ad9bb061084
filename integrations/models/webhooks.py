from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone

from foundation.ids import Identified
from integrations.models.outlets import Outlet
from supervision.models import Request
from tasks.models import Task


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
