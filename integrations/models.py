"""Whether a server is running, and the stored answers of the REST API."""

from datetime import timedelta
from typing import Self

from django.db import models
from django.utils import timezone

from foundation import limits
from foundation.ids import IdField
from workspaces.tokens.models import Token

KEPT = timedelta(hours=24)


class Presence(models.Model):
    """A web server or a worker that is running on this database."""

    # Empty for a worker.
    address = models.TextField(blank=True)
    lease_until = models.DateTimeField()


class StoredAnswerQuerySet(models.QuerySet["StoredAnswer"]):
    def expired(self) -> Self:
        return self.filter(created_at__lte=timezone.now() - KEPT)

    def prune(self) -> None:
        if ids := list(self.expired().values_list("pk", flat=True)[:500]):
            self.filter(pk__in=ids).delete()

    def erase(self, subject_ids: list[str]) -> None:
        """Blank the answers about these. Their keys stay taken, so that a late retry brings no text back."""
        about = models.Q(subject_id__in=subject_ids) | models.Q(task_id__in=subject_ids)
        self.filter(about).update(body="", fingerprint="")


class StoredAnswer(models.Model):
    """What the REST API answered to a call with an Idempotency-Key."""

    token = models.ForeignKey(Token, on_delete=models.CASCADE, related_name="+", db_index=False)
    key = models.CharField(max_length=limits.IDEMPOTENCY_KEY)
    # A hash of the call's address and body.
    fingerprint = models.CharField(max_length=64, blank=True)
    status = models.PositiveSmallIntegerField(default=0)
    # Empty once it is erased.
    body = models.TextField(blank=True)
    # What it describes, and the task that this belongs to.
    subject_id = IdField(blank=True)
    task_id = IdField(blank=True)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    objects = StoredAnswerQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["token", "key"], name="one_answer_a_key")]
