"""Files that come with a task or a message."""

import mimetypes
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Sum

from foundation import limits
from foundation.errors import Refused
from tasks.models import Attachment, Event

_MIME_TYPE = re.compile(r"[\w.+-]{1,90}/[\w.+-]{1,100}", re.ASCII)


@dataclass(frozen=True)
class File:
    name: str
    content: bytes
    mime_type: str = ""


def attach(event: Event, files: Sequence[File]) -> None:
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
        name = plain_name(file.name)
        Attachment.objects.create(
            task=event.task,
            event=event,
            filename=name,
            mime_type=mime_type_of(file.mime_type, name),
            size=len(file.content),
            content=file.content,
        )


def checked_size(files: Sequence[File]) -> int:
    size = sum(len(file.content) for file in files)
    if len(files) > limits.FILES_A_MESSAGE:
        raise Refused(
            f"There are {len(files)} files; the limit is {limits.FILES_A_MESSAGE}.", field="attachments"
        )
    if size > limits.FILE_BYTES_A_MESSAGE:
        raise Refused(
            f"The files have {size:,} bytes; the limit is {limits.FILE_BYTES_A_MESSAGE:,}.",
            field="attachments",
        )
    return size


def plain_name(name: str) -> str:
    """No folders, and nothing invisible that could disguise its ending."""
    name = re.split(r"[/\\]", name)[-1][-limits.TITLE :]
    name = "".join(letter for letter in name if unicodedata.category(letter)[0] != "C")
    name = " ".join(name.split())
    return name if name.strip(".") else "file"


def mime_type_of(given: str, name: str) -> str:
    given = given.partition(";")[0].strip().lower()
    return (
        given if _MIME_TYPE.fullmatch(given) else mimetypes.guess_type(name)[0] or "application/octet-stream"
    )
