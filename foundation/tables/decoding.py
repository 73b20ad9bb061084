"""Turns a file's bytes into text with one kind of line end."""

import codecs
import io
import re
from contextlib import suppress

from charset_normalizer import from_bytes

from foundation.errors import Refused
from foundation.text import one_line, storable, with_plain_line_ends

# UTF-32's little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# What spreadsheets save. Rarer encodings would only win wrong guesses.
_USUAL = "cp1252 cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp1257 cp874 cp932 gb18030 cp949 cp950".split()
_USUAL += ["mac_roman", "cp850", "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
# A column's name in UTF-16 or UTF-32.
_WIDE_LETTERS = re.compile(rb"(?:[ -~]\0{1,3}){4}")
_CONTROL = re.compile("[\x01-\x06]")
_BINARY = re.compile(rb"[\0-\x06\x0e-\x19\x1c-\x1f]")
_SAMPLE_BYTES = 100_000
_ADVICE = "Save it as UTF-8, or name its encoding."


def decode(data: bytes, encoding: str) -> tuple[str, list[str]]:
    """The text, and a note if its encoding is a guess."""
    known = next((name for mark, name in _MARKS.items() if data.startswith(mark)), encoding)
    chosen = known or _guess(data)
    try:
        text = data.decode(chosen)
    except UnicodeDecodeError as error:
        line = with_plain_line_ends(data[: error.start].decode(chosen, "replace")).count("\n") + 1
        raise Refused(
            f"Line {line}: It is not {chosen} text, as the file was taken to be. {_ADVICE}"
        ) from None
    except (LookupError, ValueError):
        raise Refused(f"“{storable(one_line(chosen, 40))}” is not an encoding.", field="encoding") from None
    if "\0" in text and _CONTROL.search(text):
        raise Refused("This is not a CSV, XLSX or JSON Lines file: it holds binary data.")
    is_sure = known or chosen.startswith("utf")
    notes = (
        [] if is_sure else [f"The file is not UTF-8, and was read as {chosen}. Check its accented letters."]
    )
    # Old programs pad a cell with NUL, and end a file with Ctrl-Z.
    return with_plain_line_ends(text.lstrip("\ufeff").replace("\0", "").rstrip("\x1a")), notes


def may_be_text(data: bytes) -> bool:
    """A quick look at its start, which spares `decode` most binary files."""
    start = data[:_SAMPLE_BYTES]
    is_wide = data.startswith(tuple(_MARKS)) or _WIDE_LETTERS.match(start.lstrip(b"\0"))
    strays = len(_BINARY.findall(start.rstrip(b"\0\x1a")))
    return bool(is_wide) or strays <= 2 + len(start) // 100


def _guess(data: bytes) -> str:
    is_wide = _WIDE_LETTERS.search(data, 0, _SAMPLE_BYTES)
    if not is_wide and _is_mostly_utf8(data):
        return "utf-8"
    matches = from_bytes(
        data if is_wide else _telling_part(data), cp_isolation=_USUAL, preemptive_behaviour=False
    )
    if (best := matches.best()) is None:
        raise Refused(f"This is not a CSV, XLSX or JSON Lines file, or its encoding is unusual. {_ADVICE}")
    # A few accents fit many encodings equally well, and this is by far the commonest.
    with suppress(KeyError):
        western = matches["cp1252"]
        if western.chaos <= best.chaos and best.coherence - western.coherence < 0.1:
            return "cp1252"
    return best.encoding


def _is_mostly_utf8(data: bytes) -> bool:
    """One stray byte is a fault to point at, not a reason to garble every other letter."""
    text = data.decode("utf-8", "ignore")
    bad_bytes = len(data) - len(text.encode())
    return len(text) - len(text.encode("ascii", "ignore")) >= bad_bytes


def _telling_part(data: bytes) -> bytes:
    """Plain ASCII lines say nothing about the encoding, and may be all that the library samples."""
    lines = b"".join(line for line in io.BytesIO(data.replace(b"\r", b"\n")) if not line.isascii())
    return lines[: lines.find(b"\n", _SAMPLE_BYTES) + 1 or None]
