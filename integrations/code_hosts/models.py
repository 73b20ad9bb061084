"""What we know of each repository's code host."""

from django.db import models
from django.utils import timezone

from tasks.code.models import Repository


class HostAnswer(models.Model):
    """What we made of a host's answer, kept with its ETag. It is only a cache: any row may be deleted."""

    repository = models.ForeignKey(Repository, on_delete=models.CASCADE, related_name="+", db_index=False)
    # A hash of what was asked.
    key = models.CharField(max_length=64)
    etag = models.TextField()
    content = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "key"], name="one_host_answer_a_key")]
