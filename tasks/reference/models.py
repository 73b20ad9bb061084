"""A workspace's standing reference material."""

from django.db import models
from django.urls import reverse

from foundation.accounts.models import Signed
from foundation.ids import IdField
from tasks.files.models import FileContent, StoredFile
from workspaces.models import Workspace


class ReferenceFile(StoredFile, Signed):
    workspace = models.ForeignKey(
        Workspace, on_delete=models.CASCADE, related_name="reference_files", db_index=False
    )
    # None until it has been read.
    passage_count = models.PositiveIntegerField(null=True)
    # Why some or all of it is not searched.
    note = models.TextField(blank=True)
    # When the indexer should next turn to it. Taking it up moves this on, which serves as a lease.
    index_at = models.DateTimeField(null=True, db_index=True)
    # The change to the team that copied it here, and whose undoing takes it out.
    copied_by = IdField(blank=True)

    class Meta:
        ordering = ["filename"]
        constraints = [models.UniqueConstraint(fields=["workspace", "filename"], name="one_reference_a_name")]

    @property
    def label(self) -> str:
        """The name by which a worker knows it. No attachment's name has a folder."""
        return f"reference/{self.filename}"

    def get_absolute_url(self) -> str:
        return reverse("reference_file", args=[self.id])


class Passage(models.Model):
    """A stretch of a file's text. It belongs to the content, so a copy of the file needs no indexing."""

    stored = models.ForeignKey(FileContent, on_delete=models.CASCADE, related_name="+", db_index=False)
    start = models.PositiveIntegerField()
    end = models.PositiveIntegerField()
    # Its page, sheet or heading.
    place = models.TextField(blank=True)
    words = models.BinaryField()
    embedding = models.BinaryField(null=True)
    embedded_with = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["stored", "start"], name="one_passage_a_start")]
