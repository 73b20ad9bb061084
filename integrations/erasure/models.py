"""Erased text that is still to be cleared out of the database's files."""

from django.db import models
from django.utils import timezone


class Cleanup(models.Model):
    """A due cleanup of the database's files after an erasure. One row at most, until they are clear."""

    # Rises with each erasure, so that a cleanup which began before one does not count for it.
    erasures = models.PositiveIntegerField(default=1)
    are_indexes_clear = models.BooleanField(default=False)
    # When the next try is due. One that is under way pushes it ahead, as its lease.
    due_at = models.DateTimeField(default=timezone.now)
    created_at = models.DateTimeField(default=timezone.now)
