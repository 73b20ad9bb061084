from django.db import models

from foundation.accounts.models import Signed
from foundation.ids import Identified
from reviews.models.verdicts import Verdict


class Batch(Identified, Signed):
    """Verdicts that were given at once. It holds ids and names, never a task's text."""

    kind = models.CharField(max_length=16, choices=Verdict.Kind)
    verdict_ids = models.JSONField(default=list)
    # Each is a task's id, a reason and the name of whoever was in the way.
    left_out = models.JSONField(default=list)

    class Meta:
        ordering = ["-created_at"]
        indexes = [models.Index(fields=["by_id", "-created_at"], name="batches_by_reviewer")]
