"""Adds, replaces, deletes and copies a workspace's reference files."""

from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from django.db import transaction
from django.db.models import Count, Sum
from django.db.models.functions import Now

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit
from foundation.errors import Refused
from foundation.ids import new_id
from foundation.signals import wake
from tasks.files.models import FileContent
from tasks.files.services import File, checked_size, plain_name, stored_fields
from tasks.reference.models import ReferenceFile
from workspaces.models import Workspace, lock_workspace


@transaction.atomic
def add_reference(workspace: Workspace, files: Sequence[File], *, by: Actor) -> list[ReferenceFile]:
    """Add all of these files, or none. Each replaces the file that has its name."""
    by.require(Role.ADMIN, workspace.id)
    names = [plain_name(file.name) for file in files]
    _check(files, names)
    lock_workspace(workspace.id)
    workspace.refresh_from_db()
    if workspace.why_closed:
        raise Refused(workspace.why_closed)
    _delete(workspace.reference_files.filter(filename__in=names))
    _check_room(workspace, files)
    added = [
        workspace.reference_files.create(**stored_fields(file), **by.signature, index_at=Now())
        for file in files
    ]
    for each in added:
        audit(by, "add_reference", each.id)
    wake("index_reference")
    return added


@transaction.atomic
def delete_reference(file: ReferenceFile, *, by: Actor) -> None:
    by.require(Role.ADMIN, file.workspace_id)
    lock_workspace(file.workspace_id)
    _delete(ReferenceFile.objects.filter(pk=file.id))
    audit(by, "delete_reference", file.id)


def copy_reference(source: Workspace, target: Workspace, change_id: str) -> None:
    """Copy every file, even past the limits, for a merge or a split. The caller holds both locks."""
    own = {file.filename: file for file in target.reference_files.all()}
    for file in source.reference_files.all():
        twin = own.get(file.filename)
        if twin and twin.size == file.size and twin.content == file.content:
            continue
        path, number = PurePosixPath(file.filename), 1
        while file.filename in own:
            file.filename = plain_name(f"{path.stem} ({(number := number + 1)}){path.suffix}")
        file.id, file.workspace, file.copied_by = new_id(), target, change_id
        file.save(force_insert=True)
        own[file.filename] = file


def withdraw_reference(workspace: Workspace, change_id: str) -> None:
    """Take out what `copy_reference` put there. A file that has been replaced since stays."""
    _delete(workspace.reference_files.filter(copied_by=change_id))


def _check(files: Sequence[File], names: list[str]) -> None:
    if not files:
        raise Refused("Choose a file.", field="attachments")
    checked_size(files)
    for file, name in zip(files, names, strict=True):
        if names.count(name) > 1:
            raise Refused(f"Two files are named “{name}”. Rename one.", field="attachments")
        if not file.size:
            raise Refused(f"“{name}” is empty.", field="attachments")


def _check_room(workspace: Workspace, files: Sequence[File]) -> None:
    held = workspace.reference_files.aggregate(count=Count("*"), size=Sum("size", default=0))
    is_too_many = held["count"] + len(files) > limits.REFERENCE_FILES
    if is_too_many or held["size"] + sum(file.size for file in files) > limits.REFERENCE_BYTES:
        raise Refused(
            f"A workspace can keep {limits.REFERENCE_FILES} reference files of "
            f"{limits.REFERENCE_BYTES // 10**6} MB in all. Delete some first.",
            field="attachments",
        )


def _delete(files: Iterable[ReferenceFile]) -> None:
    for file in sorted(files, key=lambda file: file.stored_id):
        # Locked first, or two workspaces that delete their copies at once would each leave it to the other.
        content = FileContent.objects.filter(pk=file.stored_id).only("id")
        list(content.select_for_update())
        ReferenceFile.objects.filter(pk=file.id).delete()
        if not ReferenceFile.objects.filter(stored=file.stored_id).exists():
            content.delete()
