"""Files and their texts. They are in the database, so that every process has them."""

from django.db import models
from django.urls import reverse

from foundation import limits
from foundation.files.kinds import Kind
from foundation.ids import Identified
from tasks.models import Event, Task


class FileContent(models.Model):
    """A file's bytes, stored once however many tasks are given it."""

    data = models.BinaryField()


class FileText(models.Model):
    """What was read from a file. It goes when the file does."""

    stored = models.OneToOneField(FileContent, on_delete=models.CASCADE, primary_key=True, related_name="+")
    kind = models.CharField(max_length=8)
    characters = models.PositiveIntegerField()
    # What was assumed or left out, or why it could not be read.
    note = models.TextField(blank=True)
    text = models.TextField(blank=True)
    # Of the readers. A text from an earlier edition is read again when it is next needed.
    edition = models.PositiveSmallIntegerField(default=1)
    # The start of each earlier text that differed, oldest first. Stored prompts refer to it.
    former_starts = models.JSONField(default=list)

    # The stretch of the text that a query asked for.
    part = ""

    @property
    def is_readable(self) -> bool:
        return self.kind not in (Kind.IMAGE, Kind.OTHER)


class StoredFile(Identified):
    filename = models.CharField(max_length=limits.TITLE)
    mime_type = models.CharField(max_length=limits.TITLE)
    size = models.PositiveIntegerField()
    stored = models.ForeignKey(FileContent, on_delete=models.PROTECT, related_name="+")

    class Meta:
        abstract = True

    @property
    def content(self) -> bytes:
        return bytes(self.stored.data)


class Attachment(StoredFile):
    """A file that came with a line of the transcript."""

    task = models.ForeignKey(Task, on_delete=models.CASCADE, related_name="attachments")
    event = models.ForeignKey(Event, on_delete=models.CASCADE, related_name="attachments")

    class Meta:
        ordering = ["event_id", "filename"]

    def get_absolute_url(self) -> str:
        return reverse("attachment", args=[self.id])
