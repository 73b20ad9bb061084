"""Masks the examples that a workspace already has, with all their earlier versions."""

from django.db import connection
from django.utils import timezone

from foundation.news import wake
from workspaces.models import MemoryItem, MemoryVersion, Workspace, pulse_of
from workspaces.privacy import ERASED
from workspaces.privacy.masking import Masker

BATCH = 500


class Remasking:
    """Reads first and without a lock, since reading is the slow part. Then `finish` changes all or none."""

    def __init__(self, workspace: Workspace, masker: Masker) -> None:
        self.masker = masker
        self._workspace = workspace
        self._changed: dict[int, tuple[str, str, str]] = {}
        self._read_at = -1
        self._catch_up()

    def finish(self) -> int:
        """The workspace must be locked. Returns how many examples changed."""
        self._catch_up()
        now = connection.ops.adapt_datetimefield_value(timezone.now())
        with connection.cursor() as cursor:
            # `bulk_update` would hold the lock many times as long.
            cursor.executemany(
                f"UPDATE {MemoryVersion._meta.db_table} "
                "SET text = %s, output = %s, redacted_at = %s, embedding = NULL, embedded_with = '' "
                "WHERE id = %s",
                [(text, output, now, pk) for pk, (_, text, output) in self._changed.items()],
            )
        items = list({item_id for item_id, _, _ in self._changed.values()})
        for start in range(0, len(items), BATCH):
            MemoryItem.objects.filter(pk__in=items[start : start + BATCH]).change()
        wake("embed_examples")
        return len(items)

    def _catch_up(self) -> None:
        """Reads again whatever has changed, or text that was masked or erased meanwhile would come back."""
        since, self._read_at = self._read_at, pulse_of(self._workspace.id)
        versions = MemoryVersion.objects.filter(
            item__workspace=self._workspace, item__kind=MemoryItem.Kind.EXAMPLE, item__stamp__gt=since
        )
        for pk, item_id, text, output in versions.values_list("pk", "item", "text", "output").iterator(BATCH):
            self._changed.pop(pk, None)
            if text != ERASED and (masked := self.masker.whatever_the_shape(text, output)) != (text, output):
                self._changed[pk] = (item_id, *masked)
