"""Checks and stores the files that come with a task, a message or an output."""

import mimetypes
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import F, Sum

from foundation import limits
from foundation.accounts.actors import ActorKind
from foundation.errors import Refused
from foundation.files.reader import check_document
from tasks.files.models import Attachment, FileContent, StoredFile
from tasks.files.text import input_files
from tasks.models import Event, Output

_MIME_TYPE = re.compile(r"[\w.+-]{1,90}/[\w.+-]{1,100}", re.ASCII)


@dataclass(frozen=True)
class File:
    """A new file. It is checked as it is made, which can take seconds, so make it outside a transaction."""

    name: str
    content: bytes
    mime_type: str = ""

    def __post_init__(self) -> None:
        _check_size(self.name, self.size)
        check_document(plain_name(self.name), self.content)

    @property
    def size(self) -> int:
        return len(self.content)


def checked_files(uploads: Sequence[tuple[str, bytes, str]]) -> list[File]:
    """Make files from names, contents and types. Too many or too much is refused before any is opened."""
    for name, content, _ in uploads:
        _check_size(name, len(content))
    _check_together([len(content) for _, content, _ in uploads])
    return [File(*upload) for upload in uploads]


def attach(event: Event, files: Sequence[File | StoredFile]) -> None:
    if not files:
        return
    size = checked_size(files)
    if (
        size + event.task.attachments.aggregate(size=Sum("size", default=0))["size"]
        > limits.FILE_BYTES_A_TASK
    ):
        raise Refused(
            f"A task's files can have {limits.FILE_BYTES_A_TASK:,} bytes in all.", field="attachments"
        )
    for file in files:
        Attachment.objects.create(task=event.task, event=event, **stored_fields(file))


def stored_fields(file: File | StoredFile) -> dict[str, Any]:
    """Return the fields of a `StoredFile`, storing the content unless that is stored already."""
    if isinstance(file, StoredFile):
        name, mime_type, stored_id = file.filename, file.mime_type, file.stored_id
    else:
        name, stored_id = plain_name(file.name), FileContent.objects.create(data=file.content).id
        mime_type = _mime_type(file.mime_type, name)
    return {"filename": name, "mime_type": mime_type, "size": file.size, "stored_id": stored_id}


def checked_size(files: Sequence[File | StoredFile]) -> int:
    return _check_together([file.size for file in files])


def _check_size(name: str, size: int) -> None:
    if size > limits.FILE_BYTES_A_MESSAGE:
        raise Refused(
            f"“{plain_name(name)}” is too large: it has {size:,} bytes; "
            f"the limit is {limits.FILE_BYTES_A_MESSAGE:,}.",
            field="attachments",
        )


def _check_together(sizes: Sequence[int]) -> int:
    size = sum(sizes)
    if len(sizes) > limits.FILES_A_MESSAGE:
        raise Refused(
            f"There are {len(sizes)} files; the limit is {limits.FILES_A_MESSAGE}.", field="attachments"
        )
    if size > limits.FILE_BYTES_A_MESSAGE:
        raise Refused(
            f"The files have {size:,} bytes; the limit is {limits.FILE_BYTES_A_MESSAGE:,}.",
            field="attachments",
        )
    return size


def plain_name(name: str) -> str:
    """Strip a name of folders, and of anything invisible that could disguise its ending."""
    name = re.split(r"[/\\]", name)[-1][-limits.TITLE :]
    name = "".join(letter for letter in name if unicodedata.category(letter)[0] != "C")
    name = " ".join(name.split())
    return name if name.strip(".") else "file"


def _mime_type(given: str, name: str) -> str:
    given = given.partition(";")[0].strip().lower()
    return (
        given if _MIME_TYPE.fullmatch(given) else mimetypes.guess_type(name)[0] or "application/octet-stream"
    )


def files_of_outputs(outputs: Sequence[Output]) -> dict[str, list[Attachment]]:
    """Map each output's id to the latest of each file that its worker sent for it.

    An empty file is withdrawn. A reviewer's edit keeps the files of the version that it was made from.
    """
    if not (task_ids := {output.task_id for output in outputs}):
        return {}
    by_workers = Attachment.objects.filter(task__in=task_ids, event__by_kind=ActorKind.WORKER)
    by_workers = by_workers.exclude(event__kind__in=(Event.Kind.CREATED, Event.Kind.TRY))
    sent = list(by_workers.annotate(seq=F("event__seq")))
    if not sent:
        return {output.id: [] for output in outputs}
    handed_in = Event.objects.filter(task__in=task_ids, kind=Event.Kind.OUTPUT, output__run__isnull=False)
    places = dict(handed_in.order_by("-seq").values_list("output_id", "seq"))
    # A revision starts with no files, and its event names those that it left behind.
    fresh_starts = Event.objects.filter(task__in=task_ids, kind=Event.Kind.REVISION, data__has_key="files")
    starts = list(fresh_starts.values_list("task_id", "seq"))

    def files(output: Output) -> list[Attachment]:
        place = places.get(written_by_worker(output).id, 0)
        start = max((seq for task, seq in starts if task == output.task_id and seq < place), default=0)
        latest = {
            file.filename: file
            for file in sent
            if file.task_id == output.task_id and start < file.seq <= place
        }
        return [file for file in latest.values() if file.size]

    return {output.id: files(output) for output in outputs}


def files_of_output(output: Output) -> list[Attachment]:
    return files_of_outputs([output])[output.id]


def restore_files(handed_in: Event, *, as_of: Event) -> None:
    """Give an output the files that it had as the try `as_of`, whatever its worker has written since."""
    assert handed_in.output
    task = handed_in.task
    as_of.attachments.update(event=handed_in)
    written = task.attachments.filter(event__by_kind=ActorKind.WORKER).exclude(
        event__kind__in=(Event.Kind.CREATED, Event.Kind.TRY)
    )
    since = written.filter(event__seq__gt=as_of.seq, event__seq__lt=handed_in.seq)
    if not (changed := {file.filename for file in since} - {f.filename for f in handed_in.attachments.all()}):
        return
    fresh_start = (
        task.events.filter(kind=Event.Kind.REVISION, data__has_key="files").values_list("seq").last()
    )
    before = written.filter(event__seq__range=(fresh_start[0] if fresh_start else 0, as_of.seq))
    kept = {file.filename: file for file in before}
    for name in sorted(changed):
        Attachment.objects.create(
            task=task, event=handed_in, **stored_fields(kept.get(name) or File(name, b""))
        )


def without_dropped(files: Sequence[Attachment], output: Output | None) -> list[Attachment]:
    """Leave out the files of earlier versions that this one no longer has."""
    if not (files and output and output.version > 1):
        return list(files)
    inputs, kept = input_files(list(files)), {file.filename for file in files_of_output(output)}
    return [file for file in files if file in inputs or file.filename in kept]


def written_by_worker(output: Output) -> Output:
    """Return the version itself, or the one that a reviewer made it from."""
    while output.run_id is None and output.previous:
        output = output.previous
    return output
