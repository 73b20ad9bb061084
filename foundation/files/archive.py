"""Measures a workbook, a DOCX or a PPTX in one quick pass, before its parser spends time and memory on it."""

import io
import re
from collections import Counter
from dataclasses import dataclass
from typing import IO
from xml.parsers import expat
from zipfile import ZipFile

from foundation.errors import Refused
from foundation.files import limits

_TEXT_PART = re.compile(r"(xl/worksheets|ppt/slides)/[^/]+\.xml|content\.xml")


@dataclass(frozen=True)
class Subject:
    """What a refusal calls the file, and what it advises."""

    noun: str
    advice: str

    def refusal(self, fault: str) -> Refused:
        return Refused(f"The {self.noun} {fault}. {self.advice}")


WORKBOOK = Subject("workbook", "Copy the rows to a new workbook, or save them as CSV.")
DOCUMENT = Subject("document", "Copy its text to a new document.")
PRESENTATION = Subject("presentation", "Split it, or save it as PDF.")


def check_archive(data: bytes, subject: Subject = WORKBOOK) -> None:
    with ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        # The stated sizes can be trusted: zipfile never unpacks more than those.
        if sum(part.file_size for part in parts) > limits.UNPACKED_BYTES:
            raise subject.refusal(f"unpacks to more than {limits.UNPACKED_BYTES // 10**6} MB")
        if len(parts) > limits.PARTS:
            raise subject.refusal(f"has more than {limits.PARTS:,} parts")
        census = _Census(subject)
        for part in parts:
            with archive.open(part) as content:
                census.count(content, must_be_xml=_TEXT_PART.fullmatch(part.filename) is not None)


class _Census:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._depth = self._elements = 0
        self._seen: Counter[str] = Counter()
        self._most = {
            "sheet": (limits.SHEETS, "sheets"),
            "table": (limits.SHEETS, "sheets"),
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
            raise self._subject.refusal(f"is nested more than {limits.XML_DEPTH} levels deep")
        if self._elements > limits.XML_ELEMENTS:
            raise self._subject.refusal(f"has more than {limits.XML_ELEMENTS:,} XML elements")
        if self._subject != WORKBOOK:
            return
        name = name.rpartition(":")[2]
        if name == "row":
            self._seen["c"] = 0
        # The list of formulas also calls its entries "c", one level below its root.
        elif name in self._most and self._depth > 2:
            self._seen[name] += 1
            most, what = self._most[name]
            if self._seen[name] > most:
                raise self._subject.refusal(f"has more than {most:,} {what}")

    def _end(self, name: str) -> None:
        self._depth -= 1

    def _entity(self, *declaration: object) -> None:
        raise self._subject.refusal("defines XML entities, which can expand without bound")
