"""Which files of a task's diffs a person has marked as viewed."""

from django.conf import settings
from django.db import models

from tasks.models import Task


class ViewedFile(models.Model):
    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="+", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE, related_name="+")
    # Of the file's name and changes, so the mark holds in every version until they differ.
    digest = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["task", "user", "digest"], name="one_mark_a_file")]
