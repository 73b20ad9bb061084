"""Tells a file's kind by its content. Its name only says what it claims to be."""

import io
import re
from enum import StrEnum
from pathlib import PurePosixPath
from xml.parsers import expat
from zipfile import ZipFile, is_zipfile

from foundation.errors import Refused
from foundation.files import limits

NAMESPACE = "http://www.w3.org/2000/svg"


class Kind(StrEnum):
    TEXT = "text"
    PDF = "pdf"
    DOCX = "docx"
    PPTX = "pptx"
    XLSX = "xlsx"
    XLS = "xls"
    ODS = "ods"
    EML = "eml"
    MSG = "msg"
    IMAGE = "image"
    OTHER = "other"


WORKBOOKS = (Kind.XLSX, Kind.XLS, Kind.ODS)
EMAILS = (Kind.EML, Kind.MSG)
# These are opened by large parsers, and so in a process of their own.
PACKED = (Kind.PDF, Kind.DOCX, Kind.PPTX, *WORKBOOKS, *EMAILS)
# For messages.
DOCUMENT_FORMATS = "PDF, DOCX, PPTX, XLSX, XLS, ODS, EML or MSG"
TABLE_FORMATS = "CSV, XLSX, XLS, ODS or JSON Lines"
UNREADABLE = f"It is not text, {DOCUMENT_FORMATS}."
BLANK_PAGE = "(No text: a picture or a blank page.)"
HAS_PASSWORD = "It is encrypted. Save a copy without the password."

_CLAIMS = {f".{kind}": kind for kind in (Kind.PDF, Kind.DOCX, Kind.PPTX, Kind.XLSX, Kind.ODS)}
_CLAIMS[".xlsm"] = Kind.XLSX
# Many programs give these endings to text, so they claim something only of Office's old container.
_COMPOUND_CLAIMS = {".xls": Kind.XLS, ".msg": Kind.MSG}
_IMAGES = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
}
_MAIN_PARTS = {
    Kind.DOCX: re.compile(r"word/document\d*\.xml"),
    Kind.PPTX: re.compile(r"ppt/presentation\d*\.xml"),
    Kind.XLSX: re.compile(r"xl/workbook\d*\.xml"),
}
_OPEN_SPREADSHEET = b"application/vnd.oasis.opendocument.spreadsheet"
_ZIP = b"PK\x03\x04"
# Office's old container, in which it also wraps a new file that has a password.
_COMPOUND = b"\xd0\xcf\x11\xe0"
_STREAMS = {"__properties_version1.0": Kind.MSG, "Workbook": Kind.XLS, "Book": Kind.XLS}
_PDF_HEADER_WITHIN = 1024
_HEAD_BYTES = 100_000
# A mailbox's first line may stand before an e-mail's headers.
_MAIL_HEADERS = re.compile(rb"(?:\xef\xbb\xbf)?\s*+(?:From .*+\n)?((?:[!-9;-~]++:.*+\n(?:[ \t].*+\n)*+)++)")
_RTF = re.compile(rb"(?:\xef\xbb\xbf)?\s*+\{\\rtf")
_SAVE_AS = {
    ".doc": "It is in Word's old format. Save it as DOCX.",
    ".ppt": "It is in PowerPoint's old format. Save it as PPTX.",
    ".xlsb": "It is a binary workbook. Save it as XLSX.",
    ".odt": "It is an OpenDocument text. Save it as DOCX.",
    ".odp": "It is an OpenDocument presentation. Save it as PPTX.",
    ".pages": "It is a Pages document. Export it as DOCX.",
    ".numbers": "It is a Numbers spreadsheet. Export it as XLSX.",
    ".key": "It is a Keynote presentation. Export it as PPTX.",
}


def kind_of(name: str, data: bytes) -> Kind:
    """Tell the kind, with TEXT for whatever only decoding can judge.

    Refuses a zip bomb, and a file that is named as a document but is none.
    """
    ending = PurePosixPath(name).suffix.lower()
    claim = _CLAIMS.get(ending)
    if data.startswith(b"%PDF-") or (claim == Kind.PDF and b"%PDF-" in data[:_PDF_HEADER_WITHIN]):
        return Kind.PDF
    if data.startswith(_ZIP) and (kind := _kind_of_archive(data)):
        return kind
    if data.startswith(_COMPOUND):
        if ending not in _SAVE_AS and (kind := _kind_of_compound(data)):
            return kind
        claim = claim or _COMPOUND_CLAIMS.get(ending)
    if claim:
        raise Refused(_why_not(claim, data))
    if image_type(data):
        return Kind.IMAGE
    if data.startswith((_ZIP, _COMPOUND)) or _RTF.match(data):
        return Kind.OTHER
    return Kind.EML if _is_email(ending, data) else Kind.TEXT


def image_type(data: bytes) -> str:
    """Name an image's media type. Empty unless it is one that models take."""
    return next((name for name, start in _IMAGES.items() if start.match(data)), "")


def damaged(kind: Kind) -> str:
    return f"It is damaged, or is not a real {kind.upper()} file. Save or export it again."


def why_unread(name: str, data: bytes) -> str:
    """Say what to do about a well-known format that has no reader. Empty for any other."""
    if _RTF.match(data):
        return "It is an RTF document. Save it as DOCX."
    if data.startswith(_COMPOUND) and _has_password(data):
        return HAS_PASSWORD
    if advice := _SAVE_AS.get(PurePosixPath(name).suffix.lower()):
        return advice
    if data.startswith(_COMPOUND):
        return "It is damaged, or in an old format of Office. Save it in a current one."
    if data.startswith(_ZIP) and not is_zipfile(io.BytesIO(data)):
        return "It is damaged or cut short. Save or export it again."
    return "It is a compressed archive. Unpack it first." if data.startswith((_ZIP, b"\x1f\x8b")) else ""


def mail_headers(data: bytes) -> re.Match[bytes] | None:
    return _MAIL_HEADERS.match(re.sub(rb"\r(?!\n)", b"\n", data[:_HEAD_BYTES]))


def _is_email(ending: str, data: bytes) -> bool:
    """Tell an e-mail from typed text and patches, which can start with “From:” too."""
    if not (headers := mail_headers(data)):
        return False
    names = set(re.findall(rb"(?m)^[\w-]+(?=:)", headers[1].lower()))
    is_saved_by_a_mailer = {b"from", b"mime-version"} <= names and not data.startswith(b"From ")
    return ending == ".eml" or (is_saved_by_a_mailer and ending not in (".patch", ".diff"))


def _kind_of_archive(data: bytes) -> Kind | None:
    try:
        archive = ZipFile(io.BytesIO(data))
        parts = archive.infolist()
        kinds = [
            kind for kind, main in _MAIN_PARTS.items() if any(map(main.fullmatch, archive.namelist()))
        ] or [Kind.ODS] * _is_open_spreadsheet(archive)
    except Exception:  # A damaged list of parts fails in many ways.
        return None
    unpacked = sum(part.file_size for part in parts)
    if unpacked > max(limits.UNPACKED_BYTES, limits.PACKING_RATIO * len(data)):
        raise Refused(f"It unpacks to {unpacked // 10**6:,} MB, as a zip bomb does.")
    if kinds and any(part.flag_bits & 1 or part.filename == "encrypted-package" for part in parts):
        raise Refused(HAS_PASSWORD)
    return kinds[0] if kinds else None


def _is_open_spreadsheet(archive: ZipFile) -> bool:
    # Unpacking a part of another method could take any amount of memory.
    if "mimetype" not in archive.namelist() or archive.getinfo("mimetype").compress_type not in (0, 8):
        return False
    with archive.open("mimetype") as part:
        return part.read(len(_OPEN_SPREADSHEET)) == _OPEN_SPREADSHEET


def _kind_of_compound(data: bytes) -> Kind | None:
    """Tell the kind by its streams' names, so that no parser runs. An e-mail may hold a workbook."""
    return next((kind for name, kind in _STREAMS.items() if f"{name}\0".encode("utf-16-le") in data), None)


def _has_password(data: bytes) -> bool:
    return "EncryptedPackage".encode("utf-16-le") in data


def _why_not(claim: Kind, data: bytes) -> str:
    if not data:
        return "It is empty."
    if data.startswith(_COMPOUND) and _has_password(data):
        return HAS_PASSWORD
    if data.startswith(_COMPOUND) and claim in (Kind.DOCX, Kind.PPTX):
        return f"It is in Office's old format. Save it as {claim.upper()}."
    return damaged(claim)


def svg_fault(data: bytes, *, is_whole: bool = True) -> str:
    """Say why a browser would not draw it: it must be well-formed XML in SVG's namespace. Empty if it is."""
    roots: list[str] = []
    parser = expat.ParserCreate(namespace_separator=" ")

    def note_root(name: str, attributes: dict[str, str]) -> None:
        roots.append(name)
        parser.StartElementHandler = None

    parser.StartElementHandler = note_root
    # With this set, entities in the text are not expanded.
    parser.DefaultHandler = lambda text: None
    try:
        parser.Parse(data, is_whole)
    except (expat.ExpatError, ValueError, LookupError) as error:
        return f"It is not valid XML ({error}). In text, write & as &amp; and < as &lt;."
    return "" if roots == [f"{NAMESPACE} svg"] else f'It must begin with <svg xmlns="{NAMESPACE}" …>.'
