"""Tells a file's kind by its content. Its name only says what it claims to be."""

import io
import re
from enum import StrEnum
from pathlib import PurePosixPath
from zipfile import ZipFile

from foundation.documents import limits
from foundation.errors import Refused
from foundation.tables.decoding import may_be_text
from foundation.tables.limits import UNPACKED_BYTES


class Kind(StrEnum):
    TEXT = "text"
    PDF = "pdf"
    DOCX = "docx"
    XLSX = "xlsx"
    IMAGE = "image"
    OTHER = "other"


# These are opened by large parsers, and so in a process of their own.
PACKED = (Kind.PDF, Kind.DOCX, Kind.XLSX)
BLANK_PAGE = "(No text: a picture or a blank page.)"
HAS_PASSWORD = "It is encrypted. Save a copy without the password."

_CLAIMS = {".pdf": Kind.PDF, ".docx": Kind.DOCX, ".xlsx": Kind.XLSX, ".xlsm": Kind.XLSX}
_IMAGES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
}
_MAIN_PARTS = {
    Kind.DOCX: re.compile(r"word/document\d*\.xml"),
    Kind.XLSX: re.compile(r"xl/workbook\d*\.xml"),
}
# Office's old container, in which it also wraps a new file that has a password.
_COMPOUND = b"\xd0\xcf\x11\xe0"
_ENCRYPTED_PACKAGE = "EncryptedPackage".encode("utf-16-le")
_PDF_HEADER_WITHIN = 1024


def kind_of(name: str, data: bytes) -> Kind:
    """Refuses a zip bomb, and a file that is named as a PDF, DOCX or XLSX but is no document at all."""
    claim = _CLAIMS.get(PurePosixPath(name).suffix.lower())
    if data.startswith(b"%PDF-") or (claim == Kind.PDF and b"%PDF-" in data[:_PDF_HEADER_WITHIN]):
        return Kind.PDF
    if data.startswith(b"PK\x03\x04") and (kind := _kind_of_archive(data)):
        return kind
    if claim:
        raise Refused(_why_not(claim, data))
    if image_type(data):
        return Kind.IMAGE
    return Kind.TEXT if may_be_text(data) else Kind.OTHER


def image_type(data: bytes) -> str:
    """Empty unless it is of a type that models take."""
    return next((name for name, start in _IMAGES.items() if start.match(data)), "")


def damaged(kind: Kind) -> str:
    return f"It is damaged, or is not a real {kind.upper()} file. Save or export it again."


def _kind_of_archive(data: bytes) -> Kind | None:
    try:
        parts = ZipFile(io.BytesIO(data)).infolist()
    except Exception:  # A damaged list of parts fails in many ways.
        return None
    unpacked = sum(part.file_size for part in parts)
    if unpacked > max(UNPACKED_BYTES, limits.PACKING_RATIO * len(data)):
        raise Refused(f"It unpacks to {unpacked // 10**6:,} MB, as a zip bomb does.")
    for kind, main in _MAIN_PARTS.items():
        if any(main.fullmatch(part.filename) for part in parts):
            if any(part.flag_bits & 1 for part in parts):
                raise Refused(HAS_PASSWORD)
            return kind
    return None


def _why_not(claim: Kind, data: bytes) -> str:
    if not data:
        return "It is empty."
    if not data.startswith(_COMPOUND) or claim == Kind.PDF:
        return damaged(claim)
    if _ENCRYPTED_PACKAGE in data:
        return HAS_PASSWORD
    return f"It is encrypted, or in Office's old format. Save it as {claim.upper()}, without a password."
