"""Measures a workbook or a DOCX in one quick pass, before its parser spends time and memory on it."""

import io
import re
from collections import Counter
from dataclasses import dataclass
from typing import IO
from xml.parsers import expat
from zipfile import ZipFile

from foundation.errors import Refused
from foundation.tables import limits

_TEXT_PART = re.compile(r"xl/worksheets/[^/]+\.xml")


@dataclass(frozen=True)
class Package:
    noun: str
    folder: str
    formats: str
    advice: str

    def refusal(self, fault: str) -> Refused:
        return Refused(f"The {self.noun} {fault}. {self.advice}")


WORKBOOK = Package("workbook", "xl/", "XLSX or CSV", "Copy the rows to a new workbook, or save them as CSV.")
DOCUMENT = Package("document", "word/", "DOCX", "Copy its text to a new document.")


def check_archive(data: bytes, package: Package = WORKBOOK) -> None:
    with ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        if not any(
            part.filename.startswith(package.folder) and part.filename.endswith(".xml") for part in parts
        ):
            raise Refused(f"This is an archive or another kind of document. Save it as {package.formats}.")
        # The stated sizes can be trusted: zipfile never unpacks more than those.
        if sum(part.file_size for part in parts) > limits.UNPACKED_BYTES:
            raise package.refusal(f"unpacks to more than {limits.UNPACKED_BYTES // 10**6} MB")
        if len(parts) > limits.PARTS:
            raise package.refusal(f"has more than {limits.PARTS:,} parts")
        census = _Census(package)
        for part in parts:
            with archive.open(part) as content:
                census.count(content, must_be_xml=_TEXT_PART.fullmatch(part.filename) is not None)


class _Census:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._depth = self._elements = 0
        self._seen: Counter[str] = Counter()
        self._most = {
            "sheet": (limits.SHEETS, "sheets"),
            "xf": (limits.STYLES, "styles"),
            "c": (limits.CELLS_A_ROW, "cells in a row"),
        }

    def count(self, content: IO[bytes], *, must_be_xml: bool) -> None:
        self._depth = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.EntityDeclHandler = self._entity
        try:
            while chunk := content.read(1 << 20):
                parser.Parse(chunk)
            parser.Parse(b"", True)
        except expat.ExpatError:
            # A picture is not XML, and the parser will find any other damaged part that matters.
            if must_be_xml:
                raise

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        self._elements += 1
        if self._depth > limits.XML_DEPTH:
            raise self._package.refusal(f"is nested more than {limits.XML_DEPTH} levels deep")
        if self._elements > limits.XML_ELEMENTS:
            raise self._package.refusal(f"has more than {limits.XML_ELEMENTS:,} XML elements")
        name = name.rpartition(":")[2]
        if name == "row":
            self._seen["c"] = 0
        # The list of formulas also calls its entries "c", one level below its root.
        elif name in self._most and self._depth > 2:
            self._seen[name] += 1
            most, what = self._most[name]
            if self._seen[name] > most:
                raise self._package.refusal(f"has more than {most:,} {what}")

    def _end(self, name: str) -> None:
        self._depth -= 1

    def _entity(self, *declaration: object) -> None:
        raise self._package.refusal("defines XML entities, which can expand without bound")
