"""PDF: the text of each page, and what was typed into its form."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pypdf import PageObject, PasswordType, PdfReader, apply_configuration
from pypdf.errors import LimitReachedError
from pypdf.generic import ArrayObject, DictionaryObject, StreamObject

from foundation.documents import limits
from foundation.documents.kinds import BLANK_PAGE, HAS_PASSWORD, Kind, damaged
from foundation.errors import Refused

_BOMB = "It unpacks to far more than a document needs, as a compression bomb does."
_SCAN = "It has no text, and is probably a scan. Text in pictures is not read."
_UNPACKERS = ("zlib", "lzw", "run_length", "brotli", "ascii85", "array_based_stream")


def check(data: bytes) -> None:
    """Unpacks what reading would, without the slow work of finding the text in it."""
    with _opened(data) as reader:
        seen: set[int] = set()
        unpacked = 0
        for page in reader.pages:
            for stream in _streams(page, seen):
                unpacked += (size := len(stream.get_data()))
                if unpacked > limits.ALL_STREAMS_BYTES:
                    raise Refused(_BOMB)
                # pypdf gives nothing for a stream that it cannot unpack. An empty one packs to a few bytes.
                if not size and len(stream._data) > 32:
                    raise Refused(damaged(Kind.PDF))


def lines(data: bytes, notes: list[str]) -> Iterator[str]:
    with _opened(data) as reader:
        count, blank = len(reader.pages), 0
        for number, page in enumerate(reader.pages, 1):
            text = "\n".join([page.extract_text(), *_filled_in(page)]).strip()
            blank += not text
            yield f"[Page {number} of {count}]\n{text or BLANK_PAGE}\n"
    if blank:
        notes.append(_SCAN if blank == count else f"It has no text on {blank} of its {count} pages.")


@contextmanager
def _opened(data: bytes) -> Iterator[PdfReader]:
    most: dict[str, Any] = {f"{name}_maximum_output_length": limits.STREAM_BYTES for name in _UNPACKERS}
    try:
        with apply_configuration(jbig2dec_binary=None, **most):
            reader = PdfReader(io.BytesIO(data))
            # One that only forbids printing or changes opens with the empty password.
            if reader.is_encrypted and reader.decrypt("") == PasswordType.NOT_DECRYPTED:
                raise Refused(HAS_PASSWORD)
            if not reader.pages:
                raise Refused(damaged(Kind.PDF))
            if len(reader.pages) > limits.PAGES:
                raise Refused(f"It has {len(reader.pages):,} pages; the limit is {limits.PAGES:,}. Split it.")
            yield reader
    except LimitReachedError:
        raise Refused(_BOMB) from None


def _streams(holder: DictionaryObject, seen: set[int]) -> Iterator[StreamObject]:
    """A page's or a form's drawing orders and its fonts' tables of letters, each once."""
    resources = _entry(holder, "/Resources")
    contents = _entry(holder, "/Contents")
    found = [*contents] if isinstance(contents, ArrayObject) else [contents]
    found += [_entry(font, "/ToUnicode") for font in _values(_entry(resources, "/Font"))]
    found += [each for each in _values(_entry(resources, "/XObject")) if _entry(each, "/Subtype") == "/Form"]
    for stream in (each.get_object() for each in found if each is not None):
        if isinstance(stream, StreamObject) and id(stream) not in seen:
            seen.add(id(stream))
            yield stream
            yield from _streams(stream, seen)


def _filled_in(page: PageObject) -> Iterator[str]:
    annotations = _entry(page, "/Annots")
    for annotation in annotations if isinstance(annotations, ArrayObject) else ():
        field = annotation.get_object()
        field = field if _entry(field, "/T") else _entry(field, "/Parent")
        if isinstance(value := _entry(field, "/V"), str) and value:
            yield f"{_entry(field, '/T')}: {value.removeprefix('/')}"


def _entry(holder: object, key: str) -> Any:
    return holder[key] if isinstance(holder, DictionaryObject) and key in holder else None


def _values(holder: object) -> list[Any]:
    return [holder[key] for key in holder] if isinstance(holder, DictionaryObject) else []
