"""DOCX as Markdown, with tracked changes accepted."""

import io
import re
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from foundation.documents.word_lists import Lists, value_at
from foundation.tables.archive import DOCUMENT, check_archive

_HEADING = re.compile(r"heading ([1-9])|title", re.IGNORECASE)
_SIGNS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_TEXTS = {qn("w:t"), qn("m:t")}
_NOTE_MARKS = {qn("w:footnoteReference"): "", qn("w:endnoteReference"): "end"}
# A text box is stored twice, the second time for old programs.
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_UNSEEN = {qn("w:del"), qn("w:moveFrom"), qn("w:pPr"), qn("w:rPr"), _FALLBACK}
_P, _TABLE, _ROW, _CELL = map(qn, ("w:p", "w:tbl", "w:tr", "w:tc"))
_STYLES_DEEP = 10
_WIDEST_CELL = 63


def check(data: bytes) -> None:
    check_archive(data, DOCUMENT)
    docx.Document(io.BytesIO(data))


def lines(data: bytes, notes: list[str]) -> Iterator[str]:
    check_archive(data, DOCUMENT)
    document = docx.Document(io.BytesIO(data))
    styles = {style.get(qn("w:styleId")): style for style in document.styles.element.iter(qn("w:style"))}
    lists = Lists(_parts(document, "numbering"))
    yield from _margins(document, "header")
    was_item = False
    for block in _within(document.element.body, _P, _TABLE):
        if block.tag == _TABLE:
            yield from ["", *_table(block)]
            was_item = False
        elif text := _text(block).strip():
            settings = _settings(block, styles)
            heading, marker = _heading(settings), lists.marker(settings)
            is_item = bool(marker and not heading)
            gap = "" if is_item and was_item else "\n"
            yield gap + (f"{heading} {marker.lstrip(' -')}{text}" if heading else marker + text)
            was_item = is_item
    yield from _footnotes(document)
    yield from _margins(document, "footer")
    if next(document.element.body.iter(qn("pic:pic")), None) is not None:
        notes.append("Its pictures are not read.")


def _within(element: Any, *tags: str) -> Iterator[Any]:
    """The outermost of these, whatever wraps them: content controls and tracked changes do."""
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNSEEN:
            yield from _within(child, *tags)


def _text(element: Any) -> str:
    pieces = []
    for each in _within(element, _P, *_TEXTS, *_SIGNS, *_NOTE_MARKS):
        if each.tag == _P:
            pieces.append(f"\n{_text(each)}\n")
        elif each.tag in _NOTE_MARKS:
            pieces.append(f"[^{_NOTE_MARKS[each.tag]}{each.get(qn('w:id'))}]")
        else:
            pieces.append(_SIGNS.get(each.tag) or each.text or "")
    return "".join(pieces)


def _line(element: Any) -> str:
    return " ".join(_text(element).split())


def _settings(paragraph: Any, styles: dict[str, Any]) -> list[Any]:
    """The paragraph, its style, and the styles that that is based on."""
    chain, name = [paragraph], value_at([paragraph], "w:pPr", "w:pStyle")
    while name in styles and len(chain) < _STYLES_DEEP:
        chain.append(styles[name])
        name = value_at(chain[-1:], "w:basedOn")
    return chain


def _heading(settings: list[Any]) -> str:
    if named := _HEADING.fullmatch(value_at(settings, "w:name")):
        return "#" * int(named[1] or 1)
    level = value_at(settings, "w:pPr", "w:outlineLvl")
    return "#" * (int(level) + 1) if re.fullmatch("[0-8]", level) else ""


def _table(table: Any) -> Iterator[str]:
    rows = (row for row in _within(table, _ROW) if row.find(f"{qn('w:trPr')}/{qn('w:del')}") is None)
    for number, row in enumerate(rows):
        cells = []
        for cell in _within(row, _CELL):
            span = min(int(value_at([cell], "w:tcPr", "w:gridSpan") or 1), _WIDEST_CELL)
            cells += [_line(cell).replace("|", "\\|"), *[""] * (span - 1)]
        yield f"| {' | '.join(cells)} |"
        if number == 0:
            yield "|" + "---|" * len(cells)


def _footnotes(document: Any) -> Iterator[str]:
    for kind, prefix in (("footnotes", ""), ("endnotes", "end")):
        for note in (note for part in _parts(document, kind) for note in part):
            if text := _line(note):
                yield f"\n[^{prefix}{note.get(qn('w:id'))}]: {text}"


def _margins(document: Any, kind: str) -> Iterator[str]:
    for text in dict.fromkeys(filter(None, map(_line, _parts(document, kind)))):
        yield f"\n[Page {kind}: {text}]"


def _parts(document: Any, kind: str) -> list[Any]:
    links = [link for link in document.part.rels.values() if not link.is_external]
    return [parse_xml(link.target_part.blob) for link in links if link.reltype.endswith(f"/{kind}")]
