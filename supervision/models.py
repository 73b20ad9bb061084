"""A task's move to another workspace."""

from django.db import models

from foundation.accounts.models import Signed
from tasks.models import Task


class Redirect(Signed):
    """The only link between a task that was moved and the one that took its place."""

    source = models.OneToOneField(Task, on_delete=models.CASCADE, related_name="+")
    target = models.OneToOneField(Task, on_delete=models.CASCADE, related_name="+")
