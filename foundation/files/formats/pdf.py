"""PDF: the text of each page, its links, and what was typed into its form."""

import io
import math
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple
from unicodedata import normalize

from pypdf import PageObject, PasswordType, PdfReader, apply_configuration
from pypdf.errors import LimitReachedError
from pypdf.generic import ArrayObject, DictionaryObject, StreamObject

from foundation.errors import Refused
from foundation.files import limits
from foundation.files.formats.office import off_the_line
from foundation.files.formats.pdf_tables import STRUCK, tables_by_page, with_tables
from foundation.files.kinds import BLANK_PAGE, HAS_PASSWORD, Kind, damaged

_BOMB = "It unpacks to far more than a document needs, as a compression bomb does."
_SCAN = "It has no text, and is probably a scan. Text in pictures is not read."
_REMARKS = ("/Text", "/FreeText", "/Highlight", "/StrikeOut", "/Caret")
_LONGEST_RAISED = 8
_THICKEST_RULE = 2
# Typesetting joins letters, as in “ﬁle”, which a search for the word would miss.
_LIGATURES = {code: normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_UNPACKERS = ("zlib", "lzw", "run_length", "brotli", "ascii85", "array_based_stream")


class _Piece(NamedTuple):
    text: str
    x: float
    y: float
    size: float


def check(data: bytes) -> None:
    """Unpack what reading would, without the slow work of finding the text in it."""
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
    with _opened(data) as reader, closing(tables_by_page(data)) as tables:
        count, blank = len(reader.pages), 0
        for number, page in enumerate(reader.pages, 1):
            text = with_tables(_Reading(page).text.rstrip(), next(tables, []))
            text = "\n".join([text, *_annotated(page)]).strip().translate(_LIGATURES)
            blank += not text
            yield f"[Page {number} of {count}]\n{text or BLANK_PAGE}\n"
    if blank:
        notes.append(_SCAN if blank == count else f"It has no text on {blank} of its {count} pages.")


class _Reading:
    """Follows pypdf through a page, for what the positions of its text and lines say."""

    def __init__(self, page: PageObject) -> None:
        self._plain: list[str] = []
        self._pieces: list[_Piece] = []
        self._line = _Piece("", 0, 0, 0)
        self._pen = (0.0, 0.0)
        # Level lines, each as its height, left and right.
        self._rules: list[tuple[float, float, float]] = []
        self._whole = page.extract_text(visitor_text=self._write, visitor_operand_before=self._draw)

    @property
    def text(self) -> str:
        # pypdf reports the text of an embedded form twice.
        if "".join(self._plain) != self._whole:
            return self._whole
        self._rules.sort()
        lines, is_struck = [""], False
        for piece in [*self._pieces, _Piece("\n", 0, 0, 0)]:
            is_struck |= self._is_struck(piece)
            first, *others = piece.text.split("\n")
            lines[-1] += first + STRUCK * (is_struck and bool(others))
            lines += others
            is_struck &= not others
        return "\n".join(lines)

    def _write(
        self, text: str, frame: list[float], place: list[float], font: object, font_size: float
    ) -> None:
        """Keep a piece of text. Small signs just off their line are marked, or 10⁶ would read as 106."""
        self._plain.append(text)
        size = font_size * math.hypot(*place[2:4]) * math.hypot(*frame[2:4])
        piece, line = _Piece(text, *_placed(place[4], place[5], frame), size), self._line
        is_small = size < 0.85 * line.size and len(text.strip()) <= _LONGEST_RAISED
        if is_small and 0.05 * line.size < abs(piece.y - line.y) < 0.6 * line.size:
            piece = piece._replace(text=off_the_line(text, 1 if piece.y > line.y else -1))
        elif text.strip():
            self._line = piece
        self._pieces.append(piece)

    def _draw(self, operator: bytes, operands: list[Any], frame: list[float], place: list[float]) -> None:
        if operator not in (b"m", b"l", b"re") or not all(isinstance(n, int | float) for n in operands):
            return
        x, y, width, height, *_ = (*operands, 0, 0, 0, 0)
        start = self._pen if operator == b"l" else _placed(x, y, frame)
        self._pen = end = _placed(x + width, y + height, frame)
        if abs(start[1] - end[1]) < _THICKEST_RULE < abs(start[0] - end[0]):
            self._rules.append(((start[1] + end[1]) / 2, min(start[0], end[0]), max(start[0], end[0])))

    def _is_struck(self, piece: _Piece) -> bool:
        """Whether a line starts within it, halfway up its small letters. Its width is an estimate."""
        low, high = (bisect_left(self._rules, (piece.y + share * piece.size,)) for share in (0.18, 0.42))
        end = piece.x + 0.55 * piece.size * len(piece.text.strip())
        return bool(piece.text.strip()) and any(
            piece.x - 1 <= left < end for _, left, _ in self._rules[low:high]
        )


def _placed(x: float, y: float, frame: list[float]) -> tuple[float, float]:
    return x * frame[0] + y * frame[2] + frame[4], x * frame[1] + y * frame[3] + frame[5]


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
    """Give a page's or a form's drawing orders and its fonts' tables of letters, each once."""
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


def _annotated(page: PageObject) -> Iterator[str]:
    annotations = _entry(page, "/Annots")
    for annotation in annotations if isinstance(annotations, ArrayObject) else ():
        field = annotation.get_object()
        if isinstance(address := _entry(_entry(field, "/A"), "/URI"), str):
            yield f"[Link: {address}]"
        if _entry(field, "/Subtype") in _REMARKS and isinstance(remark := _entry(field, "/Contents"), str):
            yield f"[Comment: {remark}]"
        field = field if _entry(field, "/T") else _entry(field, "/Parent")
        if isinstance(value := _entry(field, "/V"), str) and value:
            yield f"{_entry(field, '/T')}: {value.removeprefix('/')}"


def _entry(holder: object, key: str) -> Any:
    return holder[key] if isinstance(holder, DictionaryObject) and key in holder else None


def _values(holder: object) -> list[Any]:
    return [holder[key] for key in holder] if isinstance(holder, DictionaryObject) else []
