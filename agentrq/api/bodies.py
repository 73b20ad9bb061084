"""Reads a call's body, sent as JSON or as a form with files."""

import base64
import json
from collections.abc import Sequence
from io import BytesIO
from typing import Any, cast

import pydantic_core
from django.core.exceptions import RequestDataTooBig
from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest
from django.http.multipartparser import MultiPartParserError
from ninja.parser import Parser

from foundation import limits
from foundation.api.errors import ApiError, too_large
from foundation.llm.types import Json
from foundation.text import has_escaped_nul, one_line

_PARSED = "agentrq.body"
# Of a form's fields, these hold JSON.
_OBJECTS = ("metadata", "outputShape")
# What Django puts in the place of bytes that are not text.
_REPLACEMENT = "\ufffd"


class BodyParser(Parser):
    def parse_body(self, request: HttpRequest) -> Json:
        return body_of(request)


def receive_body(request: HttpRequest) -> None:
    """Fill `request.body`, whose own limit, made for forms, leaves no room for files in base64."""
    body = request.read(limits.REQUEST_BYTES + 1)
    if len(body) > limits.REQUEST_BYTES:
        raise too_large()
    # Ninja would not parse an empty one, and so not say which field is missing.
    request._body = body or b" "


def body_of(request: HttpRequest) -> Json:
    """Parse the body, once. Any content type but a form's is read as JSON."""
    if _PARSED not in request.META:
        is_form = request.content_type == "multipart/form-data" and not request.body.isspace()
        sent = _form(request, request.body) if is_form else _json(request.body)
        text = json.dumps(sent, ensure_ascii=False)
        if has_escaped_nul(text):
            raise ApiError(400, "The body holds a NUL character. Send binary data as an attachment.")
        # A form's charset can make halves of characters, which no database stores.
        request.META[_PARSED] = json.loads(text.encode(errors="replace")) if is_form else sent
    return cast(Json, request.META[_PARSED])


def _json(body: bytes) -> Json:
    sent = _parsed(body.removeprefix(b"\xef\xbb\xbf").strip() or b"{}", "The body")
    if not isinstance(sent, dict):
        raise ApiError(400, "The body must be a JSON object.")
    return sent


def _form(request: HttpRequest, body: bytes) -> Json:
    """Parse a multipart form. `request.POST` would be empty for a PATCH or a chunked body."""
    headers = request.META | {"CONTENT_LENGTH": len(body)}
    try:
        fields, files = request.parse_file_upload(headers, BytesIO(body))
        uploads = {name: [_upload(file) for file in each] for name, each in files.lists()}
    except RequestDataTooBig:
        raise ApiError(413, f"The form's text is over the limit of {limits.FORM_BYTES:,} bytes.") from None
    except (MultiPartParserError, LookupError, UnicodeError):  # The last two for a charset that is none.
        raise ApiError(400, "The body is not a valid multipart form.") from None
    sent = {name: _field(name, values, body) for name, values in fields.lists()}
    for name in uploads.keys() - {"attachments"}:
        advice = "Only attachments takes files. For a file's text, curl has -F 'NAME=<FILE'."
        raise ApiError(422, advice, one_line(name, 80))
    if uploads.keys() & sent.keys():
        raise ApiError(422, "Send each of the attachments as a file.", "attachments")
    return sent | uploads


def _field(name: str, values: Sequence[str], body: bytes) -> Any:
    name = one_line(name, 80)
    if len(values) > 1:
        raise ApiError(422, f"The field “{name}” is given more than once.", name)
    text = values[0]
    if _REPLACEMENT in text and text.count(_REPLACEMENT) > body.count(_REPLACEMENT.encode()):
        raise ApiError(422, f"The field “{name}” is not UTF-8. Send it as an attachment.", name)
    return _parsed(text, name) if name in _OBJECTS else text


def _upload(file: "UploadedFile[bytes]") -> Json:
    with file:
        data = base64.b64encode(file.read()).decode()
    return {"filename": file.name, "mimeType": file.content_type, "data": data}


def _parsed(text: str | bytes, what: str) -> Any:
    try:
        return pydantic_core.from_json(text, allow_inf_nan=False)
    except ValueError as error:
        cause = str(error).replace("recursion limit exceeded", "it is nested too deeply")
        raise ApiError(400, f"{what} is not valid JSON: {cause}.") from None
