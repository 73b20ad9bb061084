from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from pydantic import Field

from agentrq.api.paging import Page
from agentrq.mcp.toolbox import Schema
from tasks import models
from tasks.models import StoredFile
from tasks.output_files import files_of_outputs


class File(Schema):
    id: Annotated[str, Field(description="Download it from /files/{id}.")]
    filename: str
    mime_type: str
    size: int

    @classmethod
    def of(cls, file: StoredFile) -> "File":
        return cls(id=file.id, filename=file.filename, mime_type=file.mime_type, size=file.size)


class Output(Schema):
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
        files = files_of_outputs(outputs)
        return [
            cls(
                id=output.id,
                task_id=output.task_id,
                version=output.version,
                text=output.text,
                files=list(map(File.of, files[output.id])),
                problem=output.problem or None,
                is_edit=output.run_id is None,
                created_at=output.created_at,
            )
            for output in outputs
        ]


class Outputs(Page):
    items: list[Output]
