"""Downloads and previews of a task's files."""

import csv
import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import PurePosixPath

from django.db.models import BinaryField
from django.db.models.functions import Substr
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404

from foundation.files.decoding import NotText, decode
from foundation.files.kinds import Kind, image_type, svg_fault
from foundation.files.tables.text import likely_separator
from foundation.pages.http import Request, download, show
from tasks.files.models import Attachment, FileContent
from tasks.files.text import kept_part

BYTES = 30_000
FILES = 10
ROWS, COLUMNS = 25, 20


def attachment(request: Request, attachment_id: str) -> HttpResponse:
    file = _get(request, attachment_id)
    return download(file.filename, file.content)


def preview(request: Request, attachment_id: str) -> HttpResponse:
    return show(request, "reviews/_preview.html", {"preview": preview_as_read(_get(request, attachment_id))})


def picture(request: Request, attachment_id: str) -> HttpResponse:
    """Serve an image for an <img>, where no script of an SVG runs. Opened by itself, it is downloaded."""
    file = _get(request, attachment_id)
    if not (media_type := picture_type(file.filename, file.content)):
        raise Http404
    response = download(file.filename, file.content)
    response["Content-Type"] = media_type
    response["Content-Security-Policy"] = "default-src 'none'; style-src 'unsafe-inline'; sandbox"
    return response


def _get(request: Request, attachment_id: str) -> Attachment:
    return get_object_or_404(
        Attachment.objects.filter(request.actor.scope("task__workspace_id")), pk=attachment_id
    )


@dataclass
class Preview:
    """How a file is shown in review. Only its start is read."""

    file: Attachment
    # "image", "table", "markdown" or "code". Empty if it can only be downloaded.
    kind: str = ""
    text: str = ""
    rows: list[list[str]] = field(default_factory=list)
    is_cut: bool = False

    @property
    def ending(self) -> str:
        return PurePosixPath(self.file.filename).suffix.lower().removeprefix(".")


def previews_of(files: Sequence[Attachment]) -> list[Preview]:
    shown = FileContent.objects.filter(pk__in=[file.stored_id for file in files[:FILES]])
    starts = dict(shown.values_list("id", Substr("data", 1, BYTES, output_field=BinaryField())))
    return [_preview(file, bytes(starts.get(file.stored_id, b""))) for file in files]


def preview_as_read(file: Attachment) -> Preview:
    """Preview a document as the text that its worker got, if it has been read."""
    text = kept_part(file, 0, BYTES)
    if text is None or not text.is_readable or file.filename.lower().endswith(".svg"):
        return previews_of([file])[0]
    preview = _of_text(file, text.part, is_cut=text.characters > BYTES)
    return replace(preview, kind="markdown") if text.kind in (Kind.DOCX, Kind.PPTX) else preview


def picture_type(filename: str, start: bytes) -> str:
    """Return the media type, or "" unless a browser can show the file as a picture."""
    is_svg = filename.lower().endswith(".svg") and not svg_fault(start[:BYTES], is_whole=len(start) < BYTES)
    return "image/svg+xml" if is_svg else image_type(start)


def _preview(file: Attachment, start: bytes) -> Preview:
    if picture_type(file.filename, start):
        return Preview(file, "image")
    if not start or start.startswith((b"%PDF-", b"PK\x03\x04")):
        return Preview(file)
    try:
        return _of_text(file, decode(start)[0], is_cut=file.size > BYTES)
    except NotText:
        return Preview(file)


def _of_text(file: Attachment, text: str, *, is_cut: bool) -> Preview:
    preview = Preview(file, "code", text, is_cut=is_cut)
    if preview.is_cut:
        preview.text = preview.text.rpartition("\n")[0] or preview.text
    if preview.ending in ("md", "markdown"):
        preview.kind = "markdown"
    elif preview.ending in ("csv", "tsv"):
        separator = likely_separator(preview.text)
        rows = list(islice(csv.reader(io.StringIO(preview.text, newline=""), delimiter=separator), ROWS + 2))
        preview.kind, preview.rows = "table", [row[:COLUMNS] for row in rows[: ROWS + 1]]
        preview.is_cut |= preview.rows != rows
    return preview
