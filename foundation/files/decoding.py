"""Turns a file's bytes into text with one kind of line end."""

import re

from foundation.errors import Refused
from foundation.text import one_line, storable, with_plain_line_ends

# What ordinary programs save. Rarer encodings would only win wrong guesses.
_USUAL = """
    ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be cp850 koi8-r
    cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp1258 iso8859-2 cp874
    cp932 euc-jp iso-2022-jp gb18030 cp949 big5
""".split()
# What starts a terminal's colour or link. chardet takes many of them for a sign of binary data.
_TERMINAL_CODE = re.compile(rb"\x1b(?=[\[\]]|\(B\x1b\[)")


class NotText(Refused):
    pass


def decode(data: bytes, encoding: str = "", *, strict: bool = False) -> tuple[str, list[str]]:
    """Return the text, and notes on what is doubtful. With `strict`, a stray byte is refused."""
    chosen = encoding or detected_encoding(data)
    notes = [f"The file is not UTF-8, and was read as {chosen}. Check its accented letters."]
    if encoding or chosen.startswith("utf") or data.isascii():
        notes = []
    try:
        text = data.decode(chosen)
    except UnicodeDecodeError as error:
        line = with_plain_line_ends(data[: error.start].decode(chosen, "replace")).count("\n") + 1
        if strict:
            raise Refused(
                f"Line {line}: It is not {chosen} text, as the file was taken to be. "
                "Save it as UTF-8, or name its encoding."
            ) from None
        text = data.decode(chosen, "replace")
        notes.append(f"Bytes that are not {chosen.upper()} are shown as \ufffd, first on line {line}.")
    except (LookupError, ValueError):
        raise Refused(f"“{storable(one_line(chosen, 40))}” is not an encoding.", field="encoding") from None
    # Old programs pad a cell with NUL, and end a file with Ctrl-Z.
    return with_plain_line_ends(text.lstrip("\ufeff").replace("\0", "").rstrip("\x1a")), notes


def decode_labelled(data: bytes, charset: str | None) -> str:
    """Decode a web page or a part of an e-mail as a browser does, whatever charset its sender gives."""
    from w3lib.encoding import html_to_unicode

    return with_plain_line_ends(html_to_unicode(f"charset={charset or ''}", data)[1])


def detected_encoding(data: bytes) -> str:
    import chardet

    found = chardet.detect(
        _TERMINAL_CODE.sub(b" ", data),
        max_bytes=len(data) + 1,
        compat_names=False,
        include_encodings=_USUAL,
        no_match_encoding=None,
    )
    if found["encoding"] is None:
        raise NotText("It holds binary data.")
    return found["encoding"]
