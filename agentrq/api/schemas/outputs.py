from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from django.db.models import F
from pydantic import Field

from agentrq.api.schemas.common import Answer, Page
from foundation.accounts.actors import ActorKind
from tasks import models
from tasks.models import Attachment, Event, StoredFile


class File(Answer):
    id: Annotated[str, Field(description="Download it from /files/{id}.")]
    filename: str
    mime_type: str
    size: int

    @classmethod
    def of(cls, file: StoredFile) -> "File":
        return cls(id=file.id, filename=file.filename, mime_type=file.mime_type, size=file.size)


class Output(Answer):
    id: str
    task_id: str
    version: int
    text: str
    files: list[File]
    problem: Annotated[str | None, Field(description="Why it may be unusable, such as being cut off.")]
    is_edit: Annotated[bool, Field(description="A reviewer wrote this version.")]
    created_at: datetime

    @classmethod
    def of(cls, output: models.Output) -> "Output":
        return cls.of_all([output])[0]

    @classmethod
    def of_all(cls, outputs: Sequence[models.Output]) -> list["Output"]:
        """All are of one task."""
        files = _files_of(outputs)
        return [
            cls(
                id=output.id,
                task_id=output.task_id,
                version=output.version,
                text=output.text,
                files=files[output.id],
                problem=output.problem or None,
                is_edit=output.run_id is None,
                created_at=output.created_at,
            )
            for output in outputs
        ]


class Outputs(Page):
    items: list[Output]


def _files_of(outputs: Sequence[models.Output]) -> dict[str, list[File]]:
    """A version has the latest of each file that the worker had sent by then. An edit keeps them."""
    task_id = outputs[0].task_id if outputs else ""
    by_worker = Attachment.objects.filter(task=task_id, event__by_kind=ActorKind.WORKER)
    sent = list(by_worker.exclude(event__kind=Event.Kind.CREATED).annotate(seq=F("event__seq")))
    files: dict[str, list[File]] = defaultdict(list)
    if sent:
        handed_in = Event.objects.filter(task=task_id, kind=Event.Kind.OUTPUT, output__run__isnull=False)
        places = dict(handed_in.order_by("-seq").values_list("output_id", "seq"))
        for output in outputs:
            place = places.get(written_by_worker(output).id, 0)
            latest = {file.filename: file for file in sent if file.seq <= place}
            files[output.id] = [File.of(file) for file in latest.values()]
    return files


def written_by_worker(output: models.Output) -> models.Output:
    """The version itself, or the one that a reviewer made it from."""
    while output.run_id is None and output.previous:
        output = output.previous
    return output
