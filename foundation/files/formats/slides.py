"""PPTX: the text, tables and charts of each slide as Markdown, and then its speaker's notes."""

from collections.abc import Iterator
from typing import Any

from foundation.files.formats.office import (
    Part,
    Run,
    check_archive,
    drawn,
    equation,
    local_name,
    markdown_table,
    marked,
    qn,
)
from foundation.files.formats.word import written
from foundation.files.kinds import BLANK_PAGE

_TITLES = ("title", "ctrTitle")
# Their paragraphs have bullets unless they say otherwise. A placeholder without a type is an "obj".
_LISTS = ("body", "obj")
_NUMBERINGS = {
    "alphaLc": "lowerLetter",
    "alphaUc": "upperLetter",
    "romanLc": "lowerRoman",
    "romanUc": "upperRoman",
}
_DEEPEST = 8


def check(data: bytes) -> None:
    check_archive(data, "presentation")
    _slides(data)


def lines(data: bytes, notes: list[str]) -> Iterator[str]:
    check_archive(data, "presentation")
    slides, has_pictures = _slides(data), False
    for number, part in enumerate(slides, 1):
        slide = part.xml()
        yield f"\n[Slide {number} of {len(slides)}]"
        if slide.get("show") in ("0", "false"):
            yield "(This slide is hidden.)"
        yield "\n\n".join(filter(None, _shapes(slide.find("{*}cSld/{*}spTree"), part))) or BLANK_PAGE
        for page in part.related("notesSlide"):
            bodies = (shape for shape in page.xml().iter(qn("p:sp")) if _placeholder(shape) == "body")
            if said := "\n".join(line for body in bodies for line in _paragraphs(body, page)):
                yield f"\nSpeaker's notes: {said}"
        has_pictures |= next(slide.iter(qn("p:pic")), None) is not None
    notes += ["Its pictures are not read."] * has_pictures


def _slides(data: bytes) -> list[Part]:
    """List the slides in the order of the show, which is not that of the parts."""
    main = Part.main(data)
    slides = [main.linked(each.get(qn("r:id"))) for each in main.xml().iter(qn("p:sldId"))]
    if None in slides:
        raise ValueError("A slide is missing.")
    return [slide for slide in slides if slide]


def _shapes(group: Any, part: Part) -> Iterator[str]:
    for shape in sorted(group, key=_reading_order):
        about = shape.find("*/{*}cNvPr")
        if shape.tag == qn("mc:Fallback") or (about is not None and about.get("hidden") in ("1", "true")):
            continue
        if local_name(shape) in ("grpSp", "AlternateContent", "Choice"):
            yield from _shapes(shape, part)
        elif (table := shape.find(f".//{qn('a:tbl')}")) is not None:
            yield "\n".join(markdown_table(_rows(table, part)))
        elif local_name(shape) == "graphicFrame":
            yield from (drawn(each, part) for each in shape.iterfind(".//{*}graphicData/*"))
        elif (kind := _placeholder(shape)) in _TITLES:
            title = " ".join(" ".join(_paragraphs(shape, part)).split())
            yield title and f"## {title}"
        elif kind != "sldNum":
            yield "\n".join(_paragraphs(shape, part, has_bullets=kind in _LISTS))


def _reading_order(shape: Any) -> tuple[bool, int, int]:
    """Sort the title first, and then from the top left. A shape that its layout places precedes others."""
    place: Any = next(iter(shape.findall("*/{*}xfrm/{*}off") + shape.findall("{*}xfrm/{*}off")), {})
    return _placeholder(shape) not in _TITLES, int(place.get("y", 0)), int(place.get("x", 0))


def _placeholder(shape: Any) -> str:
    found = shape.find("*/{*}nvPr/{*}ph")
    return "" if found is None else str(found.get("type", "obj"))


def _rows(table: Any, part: Part) -> list[list[str]]:
    rows: list[list[str]] = []
    for row in table.iterfind(qn("a:tr")):
        texts: list[str] = []
        for at, cell in enumerate(row.iterfind(qn("a:tc"))):
            if cell.get("vMerge") in ("1", "true") and rows:
                texts += rows[-1][at : at + 1]
            elif cell.get("hMerge") in ("1", "true"):
                texts += texts[-1:]
            else:
                texts.append(" ".join(_paragraphs(cell, part)))
        rows.append(texts)
    return rows


def _paragraphs(shape: Any, part: Part, *, has_bullets: bool = False) -> Iterator[str]:
    counts: dict[int, int] = {}
    for paragraph in shape.iterfind("{*}txBody/{*}p"):
        if not (text := marked(_run(each, part) for each in paragraph).strip()):
            continue
        settings = paragraph.find("{*}pPr")
        depth = 0 if settings is None else min(int(settings.get("lvl", 0)), _DEEPEST)
        numbering = paragraph.find("{*}pPr/{*}buAutoNum")
        counts = {at: count for at, count in counts.items() if at < depth + (numbering is not None)}
        if numbering is not None:
            counts[depth] = counts.get(depth, int(numbering.get("startAt", 1)) - 1) + 1
            marker = f"{written(counts[depth], _NUMBERINGS.get(numbering.get('type', '')[:7], ''))}. "
        elif paragraph.find("{*}pPr/{*}buNone") is None:
            marker = "- " * (has_bullets or paragraph.find("{*}pPr/{*}buChar") is not None)
        else:
            marker = ""
        yield "  " * depth * bool(marker) + marker + text


def _run(element: Any, part: Part) -> Run:
    match local_name(element):
        case "br":
            return Run("\n")
        case "m":
            return Run("".join(map(equation, element)))
    text, look = element.findtext(qn("a:t")) or "", element.find(qn("a:rPr"))
    if look is None:
        return Run(text)
    baseline, link = float(look.get("baseline", "0").removesuffix("%")), look.find(qn("a:hlinkClick"))
    address = "" if link is None else part.address(link.get(qn("r:id")))
    return Run(text, look.get("strike", "noStrike") != "noStrike", (baseline > 0) - (baseline < 0), address)
