"""What DOCX, PPTX and XLSX share: a checked ZIP archive of XML parts, formatted text, and equations."""

import io
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from typing import IO, Any
from urllib.parse import unquote
from xml.parsers import expat
from zipfile import ZipFile

from lxml import etree

from foundation.errors import Refused
from foundation.files import limits

_OFFICE = "http://schemas.openxmlformats.org"
_NAMESPACES = {
    "a": f"{_OFFICE}/drawingml/2006/main",
    "c": f"{_OFFICE}/drawingml/2006/chart",
    "m": f"{_OFFICE}/officeDocument/2006/math",
    "mc": f"{_OFFICE}/markup-compatibility/2006",
    "p": f"{_OFFICE}/presentationml/2006/main",
    "r": f"{_OFFICE}/officeDocument/2006/relationships",
    "w": f"{_OFFICE}/wordprocessingml/2006/main",
}
# “Strict” files have the same elements under other addresses.
_STRICT = re.compile(rb'(?<==")http://purl\.oclc\.org/ooxml/(\w+)/')
_RAISED = dict(zip("0123456789+-\u2212=()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿ", strict=True))
_LOWERED = dict(zip("0123456789+-\u2212=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎", strict=True))
# These mean the same on the line.
_USUALLY_RAISED = re.compile(r"st|nd|rd|th|er|re|ème|[®™©*†‡°]+")
_ADVICE = {
    "workbook": "Copy the rows to a new workbook, or save them as CSV.",
    "document": "Copy its text to a new document.",
    "presentation": "Split it, or save it as PDF.",
}
_TEXT_PART = re.compile(r"(xl/worksheets|ppt/slides)/[^/]+\.xml|content\.xml")


@cache
def qn(name: str) -> str:
    """Expand a name such as “w:p” to the form that lxml uses."""
    prefix, _, local = name.partition(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"


def local_name(element: Any) -> str:
    return str(element.tag).rpartition("}")[2]


@dataclass(frozen=True)
class Link:
    # The last word of its type, such as “hyperlink” or “footnotes”.
    kind: str
    # A part's name, or an address outside the file.
    target: str
    is_external: bool


class Part:
    """One part of the archive, with its links to others. Without a name, it is the archive's root."""

    def __init__(self, archive: ZipFile, name: str = "") -> None:
        self._archive, self.name = archive, name
        folder, file = posixpath.split(name)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        self.links: dict[str, Link] = {}
        for each in parse_xml(archive.read(listing)) if listing in archive.NameToInfo else ():
            target, is_external = each.get("Target", ""), each.get("TargetMode") == "External"
            if not is_external:
                target = posixpath.normpath(posixpath.join("/", folder, unquote(target))).lstrip("/")
            self.links[each.get("Id")] = Link(each.get("Type", "").rpartition("/")[2], target, is_external)

    @classmethod
    def main(cls, data: bytes) -> "Part":
        return cls(ZipFile(io.BytesIO(data))).related("officeDocument")[0]

    def open(self) -> IO[bytes]:
        return self._archive.open(self.name)

    def xml(self) -> Any:
        return parse_xml(_STRICT.sub(rf"{_OFFICE}/\1/2006/".encode(), self._archive.read(self.name)))

    def related(self, kind: str) -> list["Part"]:
        return [part for id, link in self.links.items() if link.kind == kind and (part := self.linked(id))]

    def linked(self, link_id: str | None) -> "Part | None":
        link = self.links.get(link_id or "")
        return Part(self._archive, link.target) if link and link.target in self._archive.NameToInfo else None

    def address(self, link_id: str | None) -> str:
        link = self.links.get(link_id or "")
        return link.target if link and link.is_external else ""


def parse_xml(data: bytes) -> Any:
    return etree.fromstring(data, etree.XMLParser(resolve_entities=False, remove_comments=True))


@dataclass(frozen=True)
class Run:
    text: str
    is_struck: bool = False
    # 1 above the line, and -1 below it.
    shift: int = 0
    address: str = ""


def marked(runs: Iterable[Run]) -> str:
    """Join runs as Markdown, keeping the formatting that changes what they say."""
    pieces = []
    for address, linked in groupby((run for run in runs if run.text), lambda run: run.address):
        label = "".join(
            _struck(_shifted(alike)) if is_struck else _shifted(alike)
            for is_struck, alike in groupby(linked, lambda run: run.is_struck)
        )
        pieces.append(with_address(label, address))
    return "".join(pieces)


def with_address(label: str, address: str) -> str:
    if not address or not (words := label.strip()) or words == address.removeprefix("mailto:"):
        return label
    return label.replace(words, f"[{words}]({address.replace(' ', '%20')})", 1)


def _struck(text: str) -> str:
    return "\n".join(
        line.replace(words, f"~~{words}~~", 1) if (words := line.strip()) else line
        for line in text.split("\n")
    )


def _shifted(runs: Iterable[Run]) -> str:
    return "".join(
        off_the_line("".join(run.text for run in alike), shift)
        for shift, alike in groupby(runs, lambda run: run.shift)
    )


def off_the_line(text: str, shift: int) -> str:
    """Write raised or lowered text so that it cannot run into a number: 10⁶, H₂O, x^(a+b)."""
    if not shift or not (words := text.strip()) or _USUALLY_RAISED.fullmatch(words):
        return text
    signs, mark = (_RAISED, "^") if shift > 0 else (_LOWERED, "_")
    small = "".join(map(signs.__getitem__, words)) if signs.keys() >= set(words) else f"{mark}({words})"
    return text.replace(words, small, 1)


def markdown_table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    width = max(map(len, rows), default=0)
    for number, row in enumerate(rows):
        cells = [" ".join(cell.split()).replace("|", "\\|") for cell in row]
        yield f"| {' | '.join(cells + [''] * (width - len(row)) * (number == 0))} |"
        if number == 0:
            yield "|" + "---|" * width


def drawn(element: Any, part: Part) -> str:
    """Return the figures of a chart or the words of a diagram that the element refers to, if it does."""
    if local_name(element) == "relIds" and (diagram := part.linked(element.get(qn("r:dm")))):
        texts = ("".join(each.itertext(qn("a:t"))) for each in diagram.xml().iter(qn("a:p")))
        return "\n".join(f"- {text}" for text in texts if text.strip())
    if element.tag != qn("c:chart") or not (linked := part.linked(element.get(qn("r:id")))):
        return ""
    chart = linked.xml()
    title = "".join(each.text or "" for each in chart.iterfind("{*}chart/{*}title//{*}t"))
    lines = [f"[Chart: {title}]" if title else "[Chart]"]
    for series in chart.iter(qn("c:ser")):
        labels, values = _points(series, "cat", "xVal"), _points(series, "val", "yVal")
        figures = "; ".join(
            f"{labels[at]}: {value}" if at in labels else value for at, value in values.items()
        )
        lines.append(f"- {series.findtext('{*}tx//{*}v') or 'Values'}: {figures}")
    return "\n".join(lines)


def _points(series: Any, *names: str) -> dict[str, str]:
    points = (point for name in names for point in series.iterfind(f"{{*}}{name}//{{*}}pt"))
    return {point.get("idx"): point.findtext("{*}v") or "" for point in points}


def equation(element: Any) -> str:
    """Write an equation on one line, as people type it: (a+b)/2, x², √(2)."""

    def inner(name: str) -> str:
        return "".join(map(equation, element.findall(qn(f"m:{name}"))))

    def setting(name: str, usual: str) -> str:
        found = element.find(f"*/{qn(f'm:{name}')}")
        return usual if found is None else str(found.get(qn("m:val"), ""))

    def each(name: str) -> list[str]:
        return [equation(child) for child in element.findall(qn(f"m:{name}"))]

    def scripts() -> str:
        return off_the_line(inner("sub"), -1) + off_the_line(inner("sup"), 1)

    writers: dict[str, Callable[[], str]] = {
        "t": lambda: element.text or "",
        "del": lambda: "",
        "f": lambda: _fraction(element, f"{_grouped(inner('num'))}/{_grouped(inner('den'))}"),
        **dict.fromkeys(("sSup", "sSub", "sSubSup"), lambda: _grouped(inner("e")) + scripts()),
        "sPre": lambda: scripts() + inner("e"),
        "rad": lambda: f"{off_the_line(inner('deg'), 1)}√({inner('e')})",
        "d": lambda: setting("begChr", "(") + setting("sepChr", "|").join(each("e")) + setting("endChr", ")"),
        "nary": lambda: f"{setting('chr', '∫')}{scripts()} {inner('e')}",
        "func": lambda: f"{inner('fName')} {_grouped(inner('e'))}",
        "limLow": lambda: inner("e") + off_the_line(inner("lim"), -1),
        "limUpp": lambda: inner("e") + off_the_line(inner("lim"), 1),
        "acc": lambda: _grouped(inner("e")) + setting("chr", "\u0302"),
        "bar": lambda: _grouped(inner("e")) + "\u0305",
        "m": lambda: f"[{'; '.join(each('mr'))}]",
        "mr": lambda: ", ".join(each("e")),
        "eqArr": lambda: "; ".join(each("e")),
    }
    return writers.get(local_name(element), lambda: "".join(map(equation, element)))()


def _fraction(element: Any, text: str) -> str:
    """Put a fraction in brackets beside a factor, or 1½ would read as 11/2."""
    before, after = element.getprevious(), element.getnext()
    neighbours = (
        "" if before is None else "".join(before.itertext())[-1:],
        "" if after is None else "".join(after.itertext())[:1],
    )
    return f"({text})" if any(map(str.isalnum, neighbours)) else text


def _grouped(text: str) -> str:
    return text if re.fullmatch(r"[\d.]*|\w|\([^()]*\)", text) else f"({text})"


def _refusal(noun: str, fault: str) -> Refused:
    return Refused(f"The {noun} {fault}. {_ADVICE[noun]}")


def check_archive(data: bytes, noun: str) -> None:
    """Measure an archive in one quick pass, before a parser spends time and memory on it."""
    with ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        # The stated sizes can be trusted: zipfile never unpacks more than those.
        if sum(part.file_size for part in parts) > limits.UNPACKED_BYTES:
            raise _refusal(noun, f"unpacks to more than {limits.UNPACKED_BYTES // 10**6} MB")
        if len(parts) > limits.PARTS:
            raise _refusal(noun, f"has more than {limits.PARTS:,} parts")
        counter = _XmlCounter(noun)
        for part in parts:
            with archive.open(part) as content:
                counter.count(content, must_be_xml=_TEXT_PART.fullmatch(part.filename) is not None)


class _XmlCounter:
    def __init__(self, noun: str) -> None:
        self._noun = noun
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
            raise _refusal(self._noun, f"is nested more than {limits.XML_DEPTH} levels deep")
        if self._elements > limits.XML_ELEMENTS:
            raise _refusal(self._noun, f"has more than {limits.XML_ELEMENTS:,} XML elements")
        if self._noun != "workbook":
            return
        name = name.rpartition(":")[2]
        if name == "row":
            self._seen["c"] = 0
        # The list of formulas also calls its entries "c", one level below its root.
        elif name in self._most and self._depth > 2:
            self._seen[name] += 1
            most, what = self._most[name]
            if self._seen[name] > most:
                raise _refusal(self._noun, f"has more than {most:,} {what}")

    def _end(self, name: str) -> None:
        self._depth -= 1

    def _entity(self, *declaration: object) -> None:
        raise _refusal(self._noun, "defines XML entities, which can expand without bound")
