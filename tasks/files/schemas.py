"""Turns a stored file into a tool's result."""

import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import Field

from foundation import limits
from foundation.api.schemas import JsonModel
from foundation.api.tools import ByClient, Image, ModelText
from foundation.errors import Refused
from foundation.files.kinds import DOCUMENT_FORMATS, Kind, image_type
from tasks.files.models import StoredFile
from tasks.files.text import text_of

Encoding = Annotated[
    Literal["base64", "text"] | None,
    Field(description=f'"text" also reads a {DOCUMENT_FORMATS}. "base64" gives the exact bytes.'),
]
# Providers limit an image by its size in base64.
LARGEST_IMAGE = limits.IMAGE_BYTES * 3 // 4
_ALL_CHARACTERS = 10**9


def download(
    file: StoredFile, encoding: str | None, wrap: Callable[[str], str | JsonModel] = lambda content: content
) -> ByClient:
    """Answer with a file: base64 for a program, put into a result by `wrap`, and what a model can read."""

    def for_program() -> str | JsonModel:
        return wrap(_as_text(file).text if encoding == "text" else _as_base64(file).text)

    def for_model() -> ModelText | Image:
        if encoding:
            return _as_text(file) if encoding == "text" else _as_base64(file)
        if file.size <= LARGEST_IMAGE and (mime_type := image_type(file.content)):
            return Image(file.content, mime_type)
        with suppress(Refused):
            return _as_text(file)
        return _as_base64(file)

    return ByClient(for_program, for_model)


def _as_base64(file: StoredFile) -> ModelText:
    return ModelText(base64.b64encode(file.content).decode(), _heading(file, "in base64."))


def _as_text(file: StoredFile) -> ModelText:
    read = text_of(file, 0, _ALL_CHARACTERS)
    if read.kind in (Kind.IMAGE, Kind.OTHER):
        cause = read.note or f"“{file.filename}” is not a text or a document."
        raise Refused(f'{cause} Ask for the encoding "base64".')
    if read.kind == Kind.TEXT:
        return ModelText(read.part, _heading(file, f"as text. {read.note}"))
    # A document's text may be only part of it, which a program must hear too.
    return ModelText(f"[{read.note}]\n\n{read.part}" if read.note else read.part, _heading(file, "as text."))


def _heading(file: StoredFile, form: str) -> str:
    return f"{file.filename} ({file.mime_type}, {file.size:,} bytes), {form.strip()}\n\n"
