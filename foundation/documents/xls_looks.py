"""How the cells of an XLS file look, from its records. The format is Microsoft's [MS-XLS]."""

import io
import re
import struct
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise

from olefile import OleFileIO

from foundation.documents.number_formats import BUILT_IN
from foundation.documents.office import Run, marked
from foundation.documents.workbook_looks import Look

_END, _CONTINUE, _SHEET, _FONT, _FORMAT, _STYLE, _STRINGS = 0xA, 0x3C, 0x85, 0x31, 0x41E, 0xE0, 0xFC
_ROW, _COLUMNS, _LINK, _STRING, _NUMBERS = 0x208, 0x7D, 0x1B8, 0xFD, 0xBD
_CELLS = (0x6, 0x203, 0x204, 0x27E, _STRING, _NUMBERS)
_EXCEL_97 = b"\x00\x06"
_ADDRESS = re.compile(rb"(?:h\0t\0t\0p\0|m\0a\0i\0l\0t\0o\0)(?:[^\0].|\0[^\0])+", re.DOTALL)


@dataclass
class _Book:
    # Each as a run without text.
    fonts: dict[int, Run] = field(default_factory=dict)
    # A number format, and whether the font is struck.
    styles: dict[int, tuple[str, bool]] = field(default_factory=dict)
    # The shared strings of which a part is struck, raised or lowered.
    rich: dict[int, str] = field(default_factory=dict)


def of_xls(data: bytes) -> Iterator[Look]:
    with OleFileIO(io.BytesIO(data)) as container:
        stream = container.openstream("Workbook" if container.exists("Workbook") else "Book").read()
    book, formats, starts = _Book(), dict(BUILT_IN), []
    for code, (body, *more) in _records(stream, 0):
        if code == _SHEET:
            starts.append(_number(body, 0, "I"))
        elif code == _FONT:
            # No font has the number 4.
            font = len(book.fonts) + (len(book.fonts) > 3)
            book.fonts[font] = Run("", bool(body[2] & 8), {1: 1, 2: -1}.get(body[8], 0))
        elif code == _FORMAT and stream[4:6] == _EXCEL_97:
            formats[_number(body, 0)] = body[5:].decode("utf-16-le" if body[4] & 1 else "latin-1")
        elif code == _STYLE:
            is_struck = book.fonts.get(_number(body, 0), Run("")).is_struck
            book.styles[len(book.styles)] = formats.get(_number(body, 2), ""), is_struck
        elif code == _STRINGS:
            book.rich = dict(_rich_strings([body[8:], *more], book.fonts))
    return (_sheet(stream, start, book) for start in starts)


def _sheet(stream: bytes, start: int, book: _Book) -> Look:
    look = Look()
    for code, (body, *_) in _records(stream, start):
        if code in _CELLS:
            row, first = _number(body, 0), _number(body, 2)
            for column, at in enumerate(range(4, len(body) - 2, 6) if code == _NUMBERS else [4], first):
                look.style((row, column), *book.styles.get(_number(body, at), ("", False)))
            if code == _STRING and (text := book.rich.get(_number(body, 6, "I"))):
                look.texts[row, first] = text
        elif code == _ROW and body[12] & 0x20:
            look.hidden_rows.add(_number(body, 0))
        elif code == _COLUMNS and body[8] & 1:
            look.hidden_columns.update(range(_number(body, 0), _number(body, 2) + 1))
        elif code == _LINK and (addresses := _ADDRESS.findall(body)):
            look.links[_number(body, 0), _number(body, 4)] = addresses[-1].decode("utf-16-le", "replace")
    return look


def _rich_strings(parts: list[bytes], fonts: dict[int, Run]) -> Iterator[tuple[int, str]]:
    data, index = io.BytesIO(b"".join(parts)), 0
    ends = list(accumulate(map(len, parts)))
    while len(head := data.read(3)) == 3:
        letters, flags = _number(head, 0), head[2]
        run_count = _number(data.read(2), 0) if flags & 8 else 0
        phonetic_bytes = _number(data.read(4), 0, "I") if flags & 4 else 0
        text = _letters(data, letters, flags, ends)
        changes = [(0, -1), *struct.iter_unpack("<HH", data.read(4 * run_count)), (letters, -1)]
        data.seek(phonetic_bytes, io.SEEK_CUR)
        runs = [
            replace(fonts.get(font, Run("")), text=text[2 * start : 2 * end].decode("utf-16-le", "replace"))
            for (start, font), (end, _) in (pairwise(changes) if run_count else ())
        ]
        if any(run.is_struck or run.shift for run in runs):
            yield index, marked(runs)
        index += 1


def _letters(data: io.BytesIO, count: int, flags: int, ends: list[int]) -> bytes:
    """As UTF-16. Where a string goes on in the next record, a byte says anew how wide its letters are."""
    text = b""
    while True:
        room = ends[bisect_left(ends, data.tell())] - data.tell()
        part = data.read(min(room, (count - len(text) // 2) * (2 if flags & 1 else 1)))
        text += part if flags & 1 else part.decode("latin-1").encode("utf-16-le")
        if len(text) >= 2 * count:
            return text
        flags = data.read(1)[0]


def _records(stream: bytes, at: int) -> Iterator[tuple[int, list[bytes]]]:
    """Each with its body, and those of the records that continue it."""
    code = 0
    bodies: list[bytes] = []
    while at + 4 <= len(stream) and code != _END:
        next_code, size = struct.unpack_from("<HH", stream, at)
        if next_code != _CONTINUE:
            yield from [(code, bodies)] * bool(bodies)
            code, bodies = next_code, []
        bodies.append(stream[at + 4 : (at := at + 4 + size)])


def _number(body: bytes, at: int, form: str = "H") -> int:
    return int(struct.unpack_from(f"<{form}", body, at)[0])
