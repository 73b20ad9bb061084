"""What the schemas share. All names are in camelCase, and an answer has every field, if only as null."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from agentrq.api.errors import CODES
from agentrq.api.routing import Input
from agentrq.holds import Hold, Reason
from agentrq.mcp import arguments
from agentrq.mcp.toolbox import Schema
from foundation import limits
from foundation.errors import Refused
from tasks.attachments import File
from tasks.models import Origin

_FILES = f"Up to {limits.FILES_A_MESSAGE} files of {limits.FILE_BYTES_A_MESSAGE:,} bytes together."
WorkspaceName = Annotated[str, Field(description="A workspace's id, name or slug, such as backend-review.")]
Link = Annotated[str, Field(description="Its page, for a person who can log in.")]
Version = Annotated[int, Field(ge=0, le=2**31 - 1)]


class Problem(Schema):
    code: Annotated[str, Field(description=f"One of: {', '.join(CODES.values())}.")]
    message: str
    field: Annotated[str | None, Field(description="The input at fault, if one is.")]


class Failure(Schema):
    error: Problem


class Upload(Input):
    filename: str
    mime_type: str = ""
    data: Annotated[str, Field(description="The content, in base64.")]


class WithUploads(Input):
    attachments: Annotated[list[Upload], Field(max_length=limits.FILES_A_MESSAGE, description=_FILES)] = []

    _files: Sequence[File] = PrivateAttr(())

    @model_validator(mode="after")
    def _open_files(self) -> Self:
        """Checking a document can take seconds, so it comes before an idempotency key's transaction."""
        try:
            self._files = arguments.files_of([arguments.Upload(**dict(each)) for each in self.attachments])
        except Refused as refusal:
            raise Refused(str(refusal), field="attachments") from None
        return self

    def files(self) -> Sequence[File]:
        return self._files


class Submission(WithUploads):
    brief: Annotated[str, Field(description="What is needed, with everything needed to do it.")]
    title: Annotated[str, Field(description="Without one, the start of the brief serves.")] = ""
    reference: arguments.Reference = ""
    source_url: arguments.SourceUrl = ""
    metadata: arguments.Metadata = None
    supersede: arguments.Supersede = False

    def origin(self) -> Origin:
        return Origin(self.reference, self.source_url, self.metadata or {})


class Work(Schema):
    """What tasks and requests share."""

    id: str
    url: Link
    title: str
    reference: str | None = None
    source_url: str | None = None
    metadata: dict[str, Any] = {}


Outcome = Literal["approved", "rejected", "failed", "cancelled", "superseded", "moved"]


class Waiting(Schema):
    reason: Reason
    message: Annotated[str, Field(description="What a person has to do, in words.")]

    @classmethod
    def of(cls, hold: Hold | None) -> "Waiting | None":
        return cls(reason=hold.reason, message=hold.message) if hold and hold.needs_person else None
