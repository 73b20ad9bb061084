"""Measures a workbook in one quick pass, before openpyxl spends time and memory on it."""

import io
from collections import Counter
from contextlib import suppress
from typing import IO
from xml.parsers import expat
from zipfile import ZipFile

from foundation.errors import Refused
from foundation.tables import limits

_ADVICE = "Copy the rows to a new workbook, or save them as CSV."


def check_archive(data: bytes) -> None:
    with ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        if not any(part.filename.startswith("xl/") and part.filename.endswith(".xml") for part in parts):
            raise Refused("This is an archive or another kind of document. Save it as XLSX or CSV.")
        # The stated sizes can be trusted: zipfile never unpacks more than those.
        if sum(part.file_size for part in parts) > limits.UNPACKED_BYTES:
            raise Refused(f"The workbook unpacks to more than {limits.UNPACKED_BYTES // 10**6} MB. {_ADVICE}")
        if len(parts) > limits.PARTS:
            raise Refused(f"The workbook has more than {limits.PARTS:,} parts. {_ADVICE}")
        census = _Census()
        for part in parts:
            with archive.open(part) as content:
                census.count(content)


class _Census:
    def __init__(self) -> None:
        self._depth = self._elements = 0
        self._seen: Counter[str] = Counter()
        self._most = {
            "sheet": (limits.SHEETS, "sheets"),
            "xf": (limits.STYLES, "styles"),
            "c": (limits.CELLS_A_ROW, "cells in a row"),
        }

    def count(self, content: IO[bytes]) -> None:
        self._depth = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.EntityDeclHandler = self._entity
        # A picture is not XML, and openpyxl will find a damaged part that matters.
        with suppress(expat.ExpatError):
            while chunk := content.read(1 << 20):
                parser.Parse(chunk)

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        self._elements += 1
        if self._depth > limits.XML_DEPTH:
            raise Refused(f"The workbook is nested more than {limits.XML_DEPTH} levels deep. {_ADVICE}")
        if self._elements > limits.XML_ELEMENTS:
            raise Refused(f"The workbook has more than {limits.XML_ELEMENTS:,} XML elements. {_ADVICE}")
        name = name.rpartition(":")[2]
        if name == "row":
            self._seen["c"] = 0
        # The list of formulas also calls its entries "c", one level below its root.
        elif name in self._most and self._depth > 2:
            self._seen[name] += 1
            most, what = self._most[name]
            if self._seen[name] > most:
                raise Refused(f"The workbook has more than {most:,} {what}. {_ADVICE}")

    def _end(self, name: str) -> None:
        self._depth -= 1

    def _entity(self, *declaration: object) -> None:
        raise Refused(f"The workbook defines XML entities, which can expand without bound. {_ADVICE}")
