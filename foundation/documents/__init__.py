"""Reads the files that people attach: as text, as tables, or only far enough to refuse a bad one."""

from foundation.documents.kinds import DOCUMENT_FORMATS, TABLE_FORMATS, UNREADABLE, Kind, image_type, kind_of
from foundation.documents.reading import Document, check_document, read_document, read_sheets
from foundation.documents.sheets import Cell, Sheet

__all__ = [
    "DOCUMENT_FORMATS",
    "TABLE_FORMATS",
    "UNREADABLE",
    "Cell",
    "Document",
    "Kind",
    "Sheet",
    "check_document",
    "image_type",
    "kind_of",
    "read_document",
    "read_sheets",
]
