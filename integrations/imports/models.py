"""An import and its file."""

from django.db import models
from django.urls import reverse

from foundation import limits
from foundation.accounts.models import Signed
from foundation.ids import Identified
from workspaces.models import Workspace


class Import(Identified, Signed):
    """One file whose rows become tasks, or requests if it has no workspace."""

    class State(models.TextChoices):
        DRAFT = "draft", "Not started"
        RUNNING = "running", "Importing"
        DONE = "done", "Done"
        STOPPED = "stopped", "Stopped"

    filename = models.CharField(max_length=limits.TITLE)
    digest = models.CharField(max_length=64, db_index=True)
    workspace = models.ForeignKey(Workspace, null=True, on_delete=models.CASCADE, related_name="+")
    encoding = models.CharField(max_length=40, blank=True)
    # The column that was chosen for each field.
    chosen = models.JSONField(default=dict)
    # The line that was chosen as the header. With 0, it is found.
    header_line = models.PositiveSmallIntegerField(default=0)

    state = models.CharField(max_length=16, choices=State, default=State.DRAFT)
    # Why it stopped.
    note = models.TextField(blank=True)
    rows = models.PositiveIntegerField(default=0)
    # It rises in the transaction that makes the tasks, so no row is imported twice.
    rows_done = models.PositiveIntegerField(default=0)
    # When a draft is abandoned, or a running one's lease ends.
    due_at = models.DateTimeField(null=True, db_index=True)

    def get_absolute_url(self) -> str:
        return reverse("import", args=[self.id])

    @property
    def noun(self) -> str:
        return "task" if self.workspace_id else "request"


class ImportFile(models.Model):
    """An upload, kept until its import ends. The command line keeps none."""

    owner = models.OneToOneField(Import, primary_key=True, on_delete=models.CASCADE, related_name="+")
    data = models.BinaryField()
