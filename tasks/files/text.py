"""The text of stored files. A worker reads each once, when it first needs it, and the text is kept."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now, Substr

from foundation import limits
from foundation.database.leases import release_connection
from foundation.errors import Refused
from foundation.files.kinds import Kind, kind_of
from foundation.files.reader import Document, read_document
from tasks.files.models import Attachment, FileContent, FileText, StoredFile
from tasks.models import Event, Task
from tasks.reference.models import Passage, ReferenceFile

# Raise it when a reader mends a misreading, with a migration that has reference files indexed again.
EDITION = 2
# Of a task's files, when lessons and examples are chosen for it.
RECALL_CHARACTERS = 20_000
_QUICK_BYTES = 1_000_000


def text_of(file: StoredFile, start: int = 0, length: int = 0) -> FileText:
    """Read a file's text, with this stretch as its `part`. It can take a minute: hold no transaction."""
    kept = _parts(start, length).filter(pk=file.stored_id)
    if (found := kept.first()) and found.edition == EDITION:
        return found
    data = FileContent.objects.filter(pk=file.stored_id).values_list("data", flat=True).first()
    release_connection()
    if data is not None:
        (_replace if found else _keep)(file, _read(file.filename, bytes(data)))
    return kept.first() or FileText(kind=Kind.OTHER, characters=0, note="It has been deleted.")


def kept_part(file: StoredFile, start: int, length: int) -> FileText | None:
    """Return the stored text that prompts and passages point into, of any edition, or None if unread."""
    return _parts(start, length).filter(pk=file.stored_id).first()


def starts_of(task: Task, length: int) -> dict[str, str]:
    """Return the start of each text that the task's files have had, by a name that never changes."""
    return {
        f"{text.pk}.{number}" if number else str(text.pk): start[:length]
        for text in _parts(0, length).filter(pk__in=Attachment.objects.filter(task=task.id).values("stored"))
        for number, start in enumerate([*text.former_starts, text.part])
    }


def input_files(files: Sequence[Attachment]) -> list[Attachment]:
    """Keep the files that came with the task or a message, and not from its worker."""
    if not files:
        return []
    sent = Event.objects.filter(task=files[0].task_id, kind__in=(Event.Kind.CREATED, Event.Kind.MESSAGE))
    ids = set(sent.values_list("id", flat=True))
    return [file for file in files if file.event_id in ids]


def worker_files(files: Sequence[Attachment]) -> dict[str, Attachment]:
    """Map each name to the latest file that the worker wrote, for any version of its output."""
    others = set(input_files(files))
    return {file.filename: file for file in sorted(files, key=lambda f: f.event_id) if file not in others}


def by_label(files: Iterable[Attachment]) -> dict[str, Attachment]:
    """Map names to files, oldest first. A name that is taken gets a number."""
    labelled: dict[str, Attachment] = {}
    for file in sorted(files, key=lambda file: (file.event_id, file.stored_id)):
        label, number = file.filename, 1
        while label in labelled:
            label = f"{file.filename} ({(number := number + 1)})"
        labelled[label] = file
    return labelled


def with_files(text: str, task: Task, length: int = RECALL_CHARACTERS, *, is_quick: bool = False) -> str:
    """Add the start of a task's files to its text, since "Review this" says little about the work.

    `is_quick` is for a request or a transaction. It opens no document that has not been read.
    """
    files = list(Attachment.objects.filter(task=task.id, event__kind=Event.Kind.CREATED))
    for file in files:
        share = length // len(files)
        start = start_of(file, share + 1, is_quick=is_quick)
        text += f"\n\nAttached: {file.filename}\n{start[:share]}{' […]' * (len(start) > share)}".rstrip()
    return text


def start_of(file: StoredFile, length: int, *, is_quick: bool) -> str:
    return _quick_start(file, length) if is_quick else text_of(file, 0, length).part


def whole_lines(text: str) -> str:
    """Drop a text's unfinished last line, unless that is most of it."""
    return text[: text.rfind("\n", len(text) // 2) + 1 or None]


def _quick_start(file: StoredFile, length: int) -> str:
    if (found := kept_part(file, 0, length)) and found.edition == EDITION:
        return found.part
    with suppress(Refused):
        if file.size <= _QUICK_BYTES and kind_of(file.filename, file.content) == Kind.TEXT:
            return read_document(file.filename, file.content).text[:length]
    return found.part if found else ""


def _parts(start: int, length: int) -> QuerySet[FileText]:
    return FileText.objects.defer("text").annotate(part=Substr("text", start + 1, length))  # type: ignore[no-redef]


def _read(name: str, data: bytes) -> Document:
    try:
        return read_document(name, data)
    except Refused as refusal:
        return Document(Kind.OTHER, note=str(refusal))


def _keep(file: StoredFile, document: Document) -> None:
    # Another worker has read it too, or it has been erased meanwhile.
    with suppress(IntegrityError), transaction.atomic():
        FileText.objects.create(stored_id=file.stored_id, **_fields(document))


@transaction.atomic
def _replace(file: StoredFile, document: Document) -> None:
    stale = FileText.objects.filter(pk=file.stored_id, edition__lt=EDITION)
    if (old := stale.select_for_update().first()) is None:
        return
    if old.text and old.kind != Kind.TEXT and document.kind == Kind.OTHER:
        # It was read once, so whatever stops it now is no reason to lose that.
        stale.update(edition=EDITION)
        return
    is_changed = old.text != document.text
    former = [old.text[: limits.FILE_BYTES_A_PROMPT + 1]] * is_changed
    stale.update(**_fields(document), former_starts=old.former_starts + former)
    if is_changed or old.note != document.note:
        Passage.objects.filter(stored=file.stored_id).delete()
        ReferenceFile.objects.filter(stored=file.stored_id).update(passage_count=None, index_at=Now())


def _fields(document: Document) -> dict[str, object]:
    return vars(document) | {"characters": len(document.text), "edition": EDITION}
