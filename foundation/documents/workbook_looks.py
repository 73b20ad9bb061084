"""How a workbook's cells look, where that changes what they say. calamine gives only their values."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any
from zipfile import ZipFile

from lxml import etree

from foundation.documents.number_formats import BUILT_IN
from foundation.documents.office import Part, Run, local_name, marked, parse_xml, qn
from foundation.documents.sheets import Allowance
from foundation.tables.limits import CELLS_A_ROW, ROWS_WITH_EMPTY

# A row and a column, from 0.
Place = tuple[int, int]
_TRUE = ("1", "true")


@dataclass
class Look:
    """Of one sheet."""

    formats: dict[Place, str] = field(default_factory=dict)
    # Where the text that people see is not the value's.
    texts: dict[Place, str] = field(default_factory=dict)
    struck: set[Place] = field(default_factory=set)
    links: dict[Place, str] = field(default_factory=dict)
    comments: dict[Place, str] = field(default_factory=dict)
    # Those without a result: a script that writes a workbook computes nothing.
    formulas: dict[Place, str] = field(default_factory=dict)
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    # Only for ODS. calamine has those of the others.
    errors: dict[Place, str] = field(default_factory=dict)
    merges: list[tuple[Place, Place]] = field(default_factory=list)

    def style(self, place: Place, number_format: str, is_struck: bool) -> None:
        if number_format:
            self.formats[place] = number_format
        if is_struck:
            self.struck.add(place)


def of_xlsx(data: bytes) -> Iterator[Look]:
    book = Part.main(data)
    styles = {
        str(at): style for part in book.related("styles") for at, style in enumerate(_styles(part.xml()))
    }
    strings = (each for part in book.related("sharedStrings") for each in _streamed(part, "si"))
    rich = {str(at): text for at, each in enumerate(strings) if (text := _rich_text(each))}
    for entry in book.xml().iterfind("{*}sheets/{*}sheet"):
        look = Look()
        if part := book.linked(entry.get(qn("r:id"))):
            _read_xlsx_sheet(part, look, styles, rich)
            for comment in (
                each for notes in part.related("comments") for each in notes.xml().iter("{*}comment")
            ):
                look.comments[_place(comment.get("ref"))] = "".join(comment.itertext("{*}t"))
        yield look


def _read_xlsx_sheet(
    part: Part, look: Look, styles: dict[str, tuple[str, bool]], rich: dict[str, str]
) -> None:
    row = -1
    for element in _streamed(part, "col", "row"):
        if local_name(element) == "col":
            if element.get("hidden") in _TRUE:
                look.hidden_columns.update(
                    range(int(element.get("min")) - 1, min(int(element.get("max")), CELLS_A_ROW))
                )
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        if element.get("hidden") in _TRUE:
            look.hidden_rows.add(row)
        for cell in element:
            column = _place(name)[1] if (name := cell.get("r")) else column + 1
            if not len(cell):
                continue
            look.style((row, column), *styles.get(cell.get("s"), ("", False)))
            kind, first = cell.get("t"), cell[0]
            if text := rich.get(first.text) if kind == "s" else kind == "inlineStr" and _rich_text(first):
                look.texts[row, column] = text
            elif first.tag.endswith("}f") and kind != "str" and not cell.findtext("{*}v"):
                look.formulas[row, column] = f"={first.text or ''}"


def _streamed(part: Part, *names: str) -> Iterator[Any]:
    """A large sheet's whole tree would take many times its size."""
    with part.open() as file:
        for _, element in etree.iterparse(
            file, tag=[f"{{*}}{name}" for name in names], resolve_entities=False
        ):
            yield element
            element.clear()


def _styles(root: Any) -> Iterator[tuple[str, bool]]:
    own = {
        int(each.get("numFmtId")): each.get("formatCode", "")
        for each in root.iterfind("{*}numFmts/{*}numFmt")
    }
    struck = {at for at, font in enumerate(root.iterfind("{*}fonts/{*}font")) if _is_struck(font)}
    for style in root.iterfind("{*}cellXfs/{*}xf"):
        number = int(style.get("numFmtId", 0))
        yield own.get(number) or BUILT_IN.get(number, ""), int(style.get("fontId", 0)) in struck


def _is_struck(font: Any) -> bool:
    return any(each.get("val", "1") in _TRUE for each in font.iterfind("{*}strike"))


def _rich_text(string: Any) -> str:
    """Empty unless some of it is struck, raised or lowered."""
    runs = [Run(string.findtext("{*}t") or "")]
    for run in string.iterfind("{*}r"):
        shifts = (each.get("val") for each in run.iterfind("{*}rPr/{*}vertAlign"))
        shift = {"superscript": 1, "subscript": -1}.get(next(shifts, ""), 0)
        runs.append(Run(run.findtext("{*}t") or "", any(map(_is_struck, run.iterfind("{*}rPr"))), shift))
    return marked(runs) if any(run.is_struck or run.shift for run in runs) else ""


def _place(name: str) -> Place:
    letters, column = name.rstrip("0123456789"), 0
    for letter in letters.upper():
        column = column * 26 + ord(letter) - ord("A") + 1
    return int(name[len(letters) :] or 1) - 1, column - 1


def of_ods(data: bytes) -> Iterator[Look]:
    archive, struck, shifts, allowance = ZipFile(io.BytesIO(data)), set(), {}, Allowance()
    content = parse_xml(archive.read("content.xml"))
    for style in content.iter("{*}style"):
        name = _attributes(style).get("name", "")
        for text in map(_attributes, style.iterfind("{*}text-properties")):
            if text.get("text-line-through-style", text.get("text-line-through-type", "none")) != "none":
                struck.add(name)
            if position := re.match(r"(sub|-)|super|[1-9]", text.get("text-position", "")):
                shifts[name] = -1 if position[1] else 1
    for table in content.iterfind("{*}body/{*}spreadsheet/{*}table"):
        yield _OpenSheet(table, struck, shifts, allowance).look


class _OpenSheet:
    """ODS stores what each cell shows, and a run of equal rows, columns or cells only once."""

    def __init__(self, table: Any, struck: set[str], shifts: dict[str, int], allowance: Allowance) -> None:
        self.look, self._struck, self._shifts = Look(), struck, shifts
        column_styles: dict[int, str] = {}
        for _, about, columns in _repeated(table.iter("{*}table-column"), "columns", CELLS_A_ROW):
            column_styles |= dict.fromkeys(columns, about.get("default-cell-style-name", ""))
            self.look.hidden_columns.update(
                columns if about.get("visibility", "visible") != "visible" else ()
            )
        for row, about, rows in _repeated(table.iter("{*}table-row"), "rows", ROWS_WITH_EMPTY):
            for cell, settings, columns in _repeated(iter(row), "columns", CELLS_A_ROW):
                if not columns or not (len(cell) or "formula" in settings):
                    continue
                allowance.spend(len(rows) * len(columns))
                self.look.hidden_rows.update(rows if about.get("visibility", "visible") != "visible" else ())
                for place in product(rows, columns):
                    self._cell(cell, settings, place, settings.get("style-name", column_styles.get(place[1])))

    def _cell(self, cell: Any, settings: dict[str, str], place: Place, style: str | None) -> None:
        look, paragraphs = self.look, cell.findall("{*}p")
        text = "\n".join(marked(self._runs(each, Run(""))) for each in paragraphs)
        # LibreOffice adds a second type, of the same name, which comes last.
        kind = settings.get("value-type")
        if kind == "error":
            look.errors[place] = text
        elif "formula" in settings and not (kind or paragraphs):
            look.formulas[place] = settings["formula"].removeprefix("of:")
        elif kind in ("float", "percentage", "currency", "string", "time") and text.strip("#"):
            look.texts[place] = text
        look.style(place, "", style in self._struck)
        for link in cell.iterfind("{*}p//{*}a"):
            look.links[place] = _attributes(link).get("href", "")
        if comment := " ".join("".join(each.itertext()) for each in cell.iterfind("{*}annotation/{*}p")):
            look.comments[place] = comment
        down, across = (int(settings.get(f"number-{way}-spanned", 1)) - 1 for way in ("rows", "columns"))
        if down or across:
            look.merges.append((place, (place[0] + down, place[1] + min(across, CELLS_A_ROW))))

    def _runs(self, element: Any, outer: Run) -> Iterator[Run]:
        about = _attributes(element)
        style = about.get("style-name", "")
        is_struck, shift = outer.is_struck or style in self._struck, self._shifts.get(style, outer.shift)
        signs = {"s": " " * min(int(about.get("c", 1)), 100), "tab": "\t", "line-break": "\n"}
        yield (run := Run(signs.get(local_name(element)) or element.text or "", is_struck, shift))
        for child in element:
            yield from self._runs(child, run)
            yield Run(child.tail or "", is_struck, shift)


def _repeated(elements: Iterator[Any], way: str, most: int) -> Iterator[tuple[Any, dict[str, str], range]]:
    at = 0
    for element in elements:
        about = _attributes(element)
        start, at = at, min(at + int(about.get(f"number-{way}-repeated", 1)), most)
        yield element, about, range(start, at)


def _attributes(element: Any) -> dict[str, str]:
    return {name.rpartition("}")[2]: value for name, value in element.items()}
