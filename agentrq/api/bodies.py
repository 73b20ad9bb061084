"""Reads a call's body, sent as JSON or as a form with files, and leaves it as JSON in one spelling."""

import base64
import json
from typing import Any

import pydantic_core
from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest
from django.http.multipartparser import MultiPartParserError

from agentrq.api.errors import ApiError, too_large
from foundation import limits
from foundation.llm.types import Json
from foundation.text import has_escaped_nul

# Of a form's fields, these hold JSON.
_OBJECTS = ("metadata", "outputShape")


def check_address(request: HttpRequest) -> None:
    values = [value for _, values in request.GET.lists() for value in values]
    if any("\x00" in text for text in (request.path_info, *request.GET, *values)):
        raise ApiError(400, "The address holds a NUL character.")


def read_body(request: HttpRequest) -> None:
    """Any content type but a form's is read as JSON. A null is the same as leaving the field out."""
    sent = _form(request) if request.content_type == "multipart/form-data" else _json(request)
    text = json.dumps({name: value for name, value in sent.items() if value is not None}, ensure_ascii=False)
    if has_escaped_nul(text):
        raise ApiError(400, "The body holds a NUL character. Send binary data as an attachment.")
    request._body = text.encode(errors="replace")


def _json(request: HttpRequest) -> Json:
    # Not `request.body`, whose limit for forms leaves no room for files in base64.
    body = request.read(limits.REQUEST_BYTES + 1)
    if len(body) > limits.REQUEST_BYTES:
        raise too_large()
    sent = _parsed(body.removeprefix(b"\xef\xbb\xbf").strip() or b"{}", "The body")
    if not isinstance(sent, dict):
        raise ApiError(400, "The body must be a JSON object.")
    return sent


def _form(request: HttpRequest) -> Json:
    try:
        fields, files = request.POST.dict(), request.FILES
    except RequestDataTooBig:
        raise ApiError(413, f"The form's text is over the limit of {limits.FORM_BYTES:,} bytes.") from None
    except (MultiPartParserError, LookupError, UnicodeError):  # The last two for a charset that is none.
        raise ApiError(400, "The body is not a valid multipart form.") from None
    sent: Json = {name: _parsed(text, name) if name in _OBJECTS else text for name, text in fields.items()}
    for name in files:
        sent[name] = [
            {
                "filename": file.name,
                "mimeType": file.content_type,
                "data": base64.b64encode(file.read()).decode(),
            }
            for file in files.getlist(name)
        ]
    return sent


def _parsed(text: str | bytes, what: str) -> Any:
    try:
        return pydantic_core.from_json(text, allow_inf_nan=False)
    except ValueError as error:
        cause = str(error).replace("recursion limit exceeded", "it is nested too deeply")
        raise ApiError(400, f"{what} is not valid JSON: {cause}.") from None
