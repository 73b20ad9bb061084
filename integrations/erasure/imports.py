"""An import's file holds the text of what it has made, until it ends."""

from integrations.bulk.imports import end
from integrations.erasure.reach import Reach
from integrations.models import Import
from supervision.models import Request
from tasks.models import Task

STOPPED = "Work that may have come from this file was erased, and the file with it."


def stop_imports(reach: Reach) -> None:
    """Call it outside the erasure's transaction: an import takes its own lock before its workspace's."""
    for running in Import.objects.filter(state=Import.State.RUNNING, rows_done__gt=0):
        erased = (
            Task.objects.filter(pk__in=reach.task_ids, workspace=running.workspace_id)
            if running.workspace_id
            else Request.objects.filter(pk=reach.request.id if reach.request else "")
        )
        if erased.filter(by_id=running.by_id, created_at__gte=running.created_at).exists():
            end(running, Import.State.STOPPED, STOPPED)
