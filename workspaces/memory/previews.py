"""A file that has been read and waits for its uploader to choose from it, a page at a time."""

from collections.abc import Collection, Sequence
from dataclasses import asdict
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.audit import audit
from foundation.errors import Refused
from foundation.text import one_line, storable
from workspaces.memory.entries import Entry
from workspaces.memory.importing import Imported, import_memory, lock_for_import
from workspaces.models import ImportPreview, Workspace, lock_workspace

LIFETIME = timedelta(days=1)
GONE = "This preview is over: it was imported, cancelled, replaced or left for a day. Choose the file again."


@transaction.atomic
def start_preview(workspace: Workspace, name: str, entries: Sequence[Entry], *, by: Actor) -> ImportPreview:
    """It replaces the same person's last one in this workspace."""
    by.require(Role.REVIEWER, workspace.id)
    lock_workspace(workspace.id)
    workspace.import_previews.filter(Q(by_id=by.id) | Q(created_at__lte=timezone.now() - LIFETIME)).delete()
    audit(by, "preview_memory_import", workspace.id, count=len(entries))
    return workspace.import_previews.create(
        name=one_line(storable(name), limits.NAME),
        entries=[asdict(entry) for entry in entries],
        **by.signature,
    )


def open_previews(workspace: Workspace, by: Actor) -> QuerySet[ImportPreview]:
    return workspace.import_previews.filter(by_id=by.id, created_at__gt=timezone.now() - LIFETIME)


def entries_of(preview: ImportPreview) -> list[Entry]:
    return [Entry(**fields) for fields in preview.entries]


def choose(preview: ImportPreview, shown: Collection[int], ticked: Collection[int], *, by: Actor) -> None:
    by.require(Role.REVIEWER, preview.workspace_id)
    unticked = set(preview.unticked).union(shown).difference(ticked)
    preview.unticked = sorted(unticked.intersection(range(1, len(preview.entries) + 1)))
    ImportPreview.objects.filter(pk=preview.pk).update(unticked=preview.unticked)


@transaction.atomic
def finish_preview(preview: ImportPreview, *, by: Actor) -> Imported:
    lock_for_import(preview.workspace, entries := entries_of(preview))
    _end(preview, by)
    return import_memory(preview.workspace, entries, skip=preview.unticked, name=preview.name, by=by)


@transaction.atomic
def cancel_preview(preview: ImportPreview, *, by: Actor) -> None:
    _end(preview, by)
    audit(by, "cancel_memory_import", preview.workspace_id)


def _end(preview: ImportPreview, by: Actor) -> None:
    by.require(Role.REVIEWER, preview.workspace_id)
    lock_workspace(preview.workspace_id)
    deleted, _ = ImportPreview.objects.filter(pk=preview.pk).delete()
    if not deleted:
        raise Refused(GONE)
