"""DOCX as Markdown: with tracked changes accepted, struck text marked and hidden text left out."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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

_HEADING = re.compile(r"heading ([1-9])|title", re.IGNORECASE)
_LINK_FIELD = re.compile(r'\s*HYPERLINK\s+"?([^"\s\\][^"]*?)"?(?:\s+\\l\s+"([^"]*)")?(?:\s+\\.*)?\s*')
_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_NOTE_KINDS = ("footnote", "endnote", "comment")
# By font, the signs that Word stores as another letter: ticks, boxes and those of mathematics.
_SYMBOLS = {
    "Wingdings": dict(zip("\xfc\xfb\xfe\xfd\x78\xa8\x6f\x71\xe0\xe8", "✓✗☑☒☒☐☐☐→→", strict=True)),
    "Wingdings 2": dict(zip("\x50\x4f\x52\x51\x53\x54\xa3", "✓✗☑☒☒☒☐", strict=True)),
    "Symbol": dict(zip("\xa3\xb3\xb9\xb1\xb4\xb8\xbb\xb0\xae\xa5-", "≤≥≠±\xd7÷≈°→∞-", strict=True))
    | dict(zip("abgdelmpsWDS", "\u03b1β\u03b3δελμπ\u03c3ΩΔΣ", strict=True)),
}
# A text box is stored twice, the second time for old programs.
_UNSEEN = set(map(qn, ("w:del", "w:moveFrom", "w:pPr", "w:rPr", "w:sdtPr", "w:rt", "mc:Fallback")))
_P, _TABLE, _ROW, _CELL, _VALUE = map(qn, ("w:p", "w:tbl", "w:tr", "w:tc", "w:val"))
_STYLES_DEEP = 10
_WIDEST_CELL = 63
# Less only aligns text with its neighbours.
_SHIFT_HALF_POINTS = 4
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_DEEPEST = 8
_LARGEST_IN_LETTERS = 3999


def check(data: bytes) -> None:
    check_archive(data, "document")
    Part.main(data).xml()


def lines(data: bytes, notes: list[str]) -> Iterator[str]:
    check_archive(data, "document")
    return _Document(Part.main(data), notes).lines()


@dataclass
class _Field:
    """A code, such as a link's or a page number's, and then the result that people see."""

    code: str = ""
    has_result: bool = False


class _Document:
    def __init__(self, main: Part, notes: list[str]) -> None:
        self._main = self._part = main
        self._notes = notes
        styles = (style for part in main.related("styles") for style in part.xml().iter(qn("w:style")))
        self._styles = {style.get(qn("w:styleId")): style for style in styles}
        self._lists = Lists([part.xml() for part in main.related("numbering")])
        self._fields: list[_Field] = []
        # The label of each note that is referred to, by its kind and id. People see them counted in order.
        self._cited: dict[str, dict[str, str]] = {kind: {} for kind in _NOTE_KINDS}

    def lines(self) -> Iterator[str]:
        yield from self._margins("header")
        self._part, root = self._main, self._main.xml()
        if any(next(root.iter(qn(tag)), None) is not None for tag in ("w:ins", "w:del", "w:moveTo")):
            self._note("It has tracked changes, and is read as if they were accepted.")
        yield from self._blocks(root.find(qn("w:body")))
        for kind in _NOTE_KINDS:
            yield from self._cited_notes(kind)
        yield from self._margins("footer")

    def _note(self, note: str) -> None:
        self._notes += [note] * (note not in self._notes)

    def _blocks(self, parent: Any) -> Iterator[str]:
        was_item, carried = False, ""
        for block in _within(parent, _P, _TABLE):
            if block.tag == _TABLE:
                yield from [carried, *markdown_table(self._rows(block))]
                was_item, carried = False, ""
                continue
            settings = self._with_styles(block, "w:pPr", "w:pStyle")
            text, carried = carried + marked(self._runs(block, settings[1:])), ""
            if block.find(f"{qn('w:pPr')}/{qn('w:rPr')}/{qn('w:del')}") is not None:
                # Its end was deleted, which joins it to the next.
                carried = text
            elif text := text.strip():
                heading, marker = _heading(settings), self._lists.marker(settings)
                is_item = bool(marker and not heading)
                gap = "" if is_item and was_item else "\n"
                yield gap + (f"{heading} {marker.lstrip(' -')}{text}" if heading else marker + text)
                was_item = is_item
        yield from [f"\n{carried}"] * bool(carried)

    def _line(self, parent: Any) -> str:
        """Write an element on one line. A table within it is given a row at a time."""
        rows = (line for line in self._blocks(parent) if not line.startswith("|---"))
        return " ".join(" ".join(rows).split())

    def _rows(self, table: Any) -> list[list[str]]:
        """Read a table. A merged cell is in each of its rows, and of its columns unless it fills the row."""
        rows: list[list[str]] = []
        for row in _within(table, _ROW):
            if row.find(f"{qn('w:trPr')}/{qn('w:del')}") is not None:
                continue
            texts = [""] * min(int(value_at([row], "w:trPr", "w:gridBefore") or 0), _WIDEST_CELL)
            for cell in (cells := list(_within(row, _CELL))):
                merge, text = cell.find(f"{qn('w:tcPr')}/{qn('w:vMerge')}"), self._line(cell)
                if merge is not None and merge.get(_VALUE) != "restart" and rows:
                    text = text or "".join(rows[-1][len(texts) : len(texts) + 1])
                span = min(int(value_at([cell], "w:tcPr", "w:gridSpan") or 1), _WIDEST_CELL)
                texts += [text, *[text if len(cells) > 1 else ""] * (span - 1)]
            rows.append(texts)
        return rows

    def _runs(self, parent: Any, styles: list[Any], address: str = "") -> Iterator[Run]:
        for child in (child for child in parent if child.tag not in _UNSEEN):
            if child.tag == qn("w:r"):
                yield from self._run(child, styles, address)
            elif child.tag == qn("m:oMath"):
                yield Run(equation(child) + "\n" * (child.getnext() is not None and parent.tag != _P))
            elif child.tag == qn("w:hyperlink") and (target := self._part.address(child.get(qn("r:id")))):
                anchor = child.get(qn("w:anchor"))
                yield from self._runs(child, styles, f"{target}#{anchor}" if anchor else target)
            else:
                yield from self._runs(child, styles, _address_in(child.get(qn("w:instr"), "")) or address)

    def _run(self, run: Any, styles: list[Any], address: str) -> Iterator[Run]:
        settings = [*self._with_styles(run, "w:rPr", "w:rStyle"), *styles]
        # What is set nearest to the run wins.
        look = {
            local_name(each): each.get(_VALUE, "1")
            for holder in reversed(settings)
            for each in holder.iterfind(f"{qn('w:rPr')}/*")
        }
        is_on = {name for name, value in look.items() if value not in ("0", "false", "off")}
        plain = Run("", bool(is_on & {"strike", "dstrike"}), _shift(look), address)
        for child in run:
            name = local_name(child)
            if name in ("fldChar", "instrText"):
                yield Run(self._follow_field(child))
            elif "vanish" in is_on:
                if name == "t" and (child.text or "").strip():
                    self._note("Its hidden text is left out.")
            elif name.removesuffix("Reference") in _NOTE_KINDS:
                yield Run(self._cite(name.removesuffix("Reference"), child.get(qn("w:id"))))
            elif child.tag not in _UNSEEN and all(field.has_result for field in self._fields):
                linked = next(filter(None, (_address_in(field.code) for field in self._fields)), address)
                yield replace(plain, text=self._content(child), address=linked)

    def _content(self, element: Any) -> str:
        """Read the text of a run's child, or of the boxes, charts and diagrams in it."""
        name = local_name(element)
        if name == "t":
            return str(element.text or "")
        if name == "sym":
            letter = chr(int(element.get(qn("w:char"), "0"), 16) & 0xFF)
            return _SYMBOLS.get(element.get(qn("w:font")), {}).get(letter, "\ufffd")
        if name == "txbxContent":
            return "\n".join([*self._blocks(element), ""])
        if name in ("pic", "imagedata"):
            self._note("Its pictures are not read.")
        if figures := drawn(element, self._part):
            return f"\n{figures}\n"
        return _SIGNS.get(name) or "".join(self._content(each) for each in element if each.tag not in _UNSEEN)

    def _follow_field(self, element: Any) -> str:
        """Track the open fields. Returns a form's tick box, which has no result."""
        step = element.get(qn("w:fldCharType"))
        if step == "begin":
            self._fields.append(_Field())
        elif self._fields and step == "end":
            self._fields.pop()
        elif self._fields:
            self._fields[-1].code += element.text or ""
            self._fields[-1].has_result |= step == "separate"
        if (box := element.find(f"*/{qn('w:checkBox')}")) is None:
            return ""
        states = [
            each.get(_VALUE, "1") for tag in ("w:checked", "w:default") for each in box.findall(qn(tag))
        ]
        return "☒" if states and states[0] not in ("0", "false") else "☐"

    def _cite(self, kind: str, note_id: str) -> str:
        cited = self._cited[kind]
        prefix = {"footnote": "", "endnote": "end"}.get(kind, kind)
        return cited.setdefault(note_id, f"[^{prefix}{len(cited) + 1}]")

    def _cited_notes(self, kind: str) -> Iterator[str]:
        for part in self._main.related(f"{kind}s"):
            self._part, by_id = part, {note.get(qn("w:id")): note for note in part.xml()}
            for note_id, label in list(self._cited[kind].items()):
                if (note := by_id.get(note_id)) is not None:
                    author = note.get(qn("w:author"))
                    yield f"\n{label}: {f'{author}: ' if author else ''}{self._line(note)}"

    def _margins(self, kind: str) -> Iterator[str]:
        texts = []
        for part in self._main.related(kind):
            self._part = part
            texts.append(self._line(part.xml()))
        return (f"\n[Page {kind}: {text}]" for text in dict.fromkeys(texts) if text)

    def _with_styles(self, element: Any, *path: str) -> list[Any]:
        """List the element, its style, and the styles that that is based on."""
        chain, name = [element], value_at([element], *path)
        while name in self._styles and len(chain) < _STYLES_DEEP:
            chain.append(self._styles[name])
            name = value_at(chain[-1:], "w:basedOn")
        return chain


def _within(element: Any, *tags: str) -> Iterator[Any]:
    """Find the outermost of these, whatever wraps them: content controls and tracked changes do."""
    for child in element:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNSEEN:
            yield from _within(child, *tags)


def _shift(look: dict[str, str]) -> int:
    """Tell raised from lowered text. LibreOffice also moves it by a distance, with a size of its own."""
    moved = re.fullmatch(r"(-?)\d{1,4}", look.get("position", ""))
    if moved and abs(int(moved[0])) >= _SHIFT_HALF_POINTS and "sz" in look:
        return -1 if moved[1] else 1
    return {"superscript": 1, "subscript": -1}.get(look.get("vertAlign", ""), 0)


def _address_in(field_code: str) -> str:
    link = _LINK_FIELD.fullmatch(field_code[:2000])
    return "#".join(filter(None, link.groups())) if link else ""


def _heading(settings: list[Any]) -> str:
    if named := _HEADING.fullmatch(value_at(settings, "w:name")):
        return "#" * int(named[1] or 1)
    level = value_at(settings, "w:pPr", "w:outlineLvl")
    return "#" * (int(level) + 1) if re.fullmatch("[0-8]", level) else ""


def value_at(elements: Sequence[Any], *path: str) -> str:
    """Read a setting from the first of the elements that has it."""
    found = (element.find("/".join(map(qn, path))) for element in elements)
    return next((each.get(qn("w:val"), "") for each in found if each is not None), "")


class Lists:
    """Counts the bullets and numbers, which a DOCX does not store, for "see clause 4.2"."""

    def __init__(self, numberings: Sequence[Any]) -> None:
        self._lists = _by(numberings, "w:num", "w:numId")
        self._designs = _by(numberings, "w:abstractNum", "w:abstractNumId")
        # Lists of one design count on from each other, unless one says where it starts.
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[str, int]] = set()

    def marker(self, settings: Sequence[Any]) -> str:
        """Write what stands before the next paragraph, which has these settings. Empty outside a list."""
        list_id = value_at(settings, "w:pPr", "w:numPr", "w:numId")
        if list_id not in self._lists:
            return ""
        depth = min(int(value_at(settings, "w:pPr", "w:numPr", "w:ilvl") or 0), _DEEPEST)
        level = self._level(list_id, depth)
        counts = self._count(list_id, depth)
        if value_at(level, "w:numFmt") in ("bullet", ""):
            return "  " * depth + "- "

        def number(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            return written(counts.get(at, 1), value_at(self._level(list_id, at), "w:numFmt"))

        return "  " * depth + re.sub(r"%([1-9])", number, value_at(level, "w:lvlText")) + " "

    def _count(self, list_id: str, depth: int) -> dict[int, int]:
        counts = self._counts[value_at([self._lists[list_id]], "w:abstractNumId")]
        restart = value_at(self._overrides(list_id, depth), "w:startOverride")
        if depth not in counts or (restart and (list_id, depth) not in self._begun):
            counts[depth] = int(restart or value_at(self._level(list_id, depth), "w:start") or 1)
        else:
            counts[depth] += 1
        self._begun.add((list_id, depth))
        for deeper in range(depth + 1, _DEEPEST + 1):
            counts.pop(deeper, None)
        return counts

    def _overrides(self, list_id: str, depth: int) -> list[Any]:
        return _at_depth([self._lists[list_id]], "w:lvlOverride", depth)

    def _level(self, list_id: str, depth: int) -> list[Any]:
        design = self._designs.get(value_at([self._lists[list_id]], "w:abstractNumId"))
        return _at_depth(
            [*self._overrides(list_id, depth), *([] if design is None else [design])], "w:lvl", depth
        )


def _by(parents: Sequence[Any], tag: str, key: str) -> dict[str, Any]:
    return {each.get(qn(key)): each for parent in parents for each in parent.findall(qn(tag))}


def _at_depth(parents: Sequence[Any], tag: str, depth: int) -> list[Any]:
    children = (each for parent in parents for each in parent.findall(qn(tag)))
    return [each for each in children if each.get(qn("w:ilvl")) == str(depth)]


def written(number: int, style: str) -> str:
    if not (style.endswith(("Letter", "Roman")) and 0 < number <= _LARGEST_IN_LETTERS):
        return str(number)
    if style.endswith("Letter"):
        letters = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    else:
        letters = ""
        for sign, worth in _ROMAN.items():
            times, number = divmod(number, worth)
            letters += sign * times
    return letters.upper() if style.startswith("upper") else letters
