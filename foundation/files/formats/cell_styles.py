"""How a workbook's cells look, where that changes what they say. calamine gives only their values."""

import io
import math
import re
import struct
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from itertools import accumulate, pairwise, product
from typing import Any
from zipfile import ZipFile

from lxml import etree
from olefile import OleFileIO

from foundation.files.formats.office import Part, Run, local_name, marked, parse_xml, qn
from foundation.files.limits import CELLS_A_ROW, ROWS_WITH_EMPTY
from foundation.files.tables.numbers import Cell
from foundation.files.tables.sheets import SizeLimit

# A row and a column, from 0.
Place = tuple[int, int]
_TRUE = ("1", "true")
_END, _CONTINUE, _SHEET, _FONT, _FORMAT, _STYLE, _STRINGS = 0xA, 0x3C, 0x85, 0x31, 0x41E, 0xE0, 0xFC
_ROW, _COLUMNS, _LINK, _STRING, _NUMBERS = 0x208, 0x7D, 0x1B8, 0xFD, 0xBD
_CELLS = (0x6, 0x203, 0x204, 0x27E, _STRING, _NUMBERS)
_EXCEL_97 = b"\x00\x06"
_ADDRESS = re.compile(rb"(?:h\0t\0t\0p\0|m\0a\0i\0l\0t\0o\0)(?:[^\0].|\0[^\0])+", re.DOTALL)
_PIECE = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].|[#0?][#0?,]*(?:\.[#0?]*)?,*|\.[#0?]+|.', re.DOTALL)
_DIGITS = re.compile(r"\.?[#0?]")
_LONGEST_FORMAT = 255
# Excel stores only the number of these.
BUILT_IN = {1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%"}
BUILT_IN |= dict.fromkeys((37, 38), "#,##0;(#,##0)") | dict.fromkeys((39, 40), "#,##0.00;(#,##0.00)")
BUILT_IN |= dict.fromkeys((5, 6, 42), "$#,##0;($#,##0)") | dict.fromkeys((7, 8, 44), "$#,##0.00;($#,##0.00)")
_ROUNDING = Context(prec=600, rounding=ROUND_HALF_UP)


@dataclass
class SheetStyles:
    """How the cells of one sheet look."""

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


def of_xlsx(data: bytes) -> Iterator[SheetStyles]:
    book = Part.main(data)
    styles = {
        str(at): style for part in book.related("styles") for at, style in enumerate(_styles(part.xml()))
    }
    strings = (each for part in book.related("sharedStrings") for each in _streamed(part, "si"))
    rich = {str(at): text for at, each in enumerate(strings) if (text := _rich_text(each))}
    for entry in book.xml().iterfind("{*}sheets/{*}sheet"):
        look = SheetStyles()
        if part := book.linked(entry.get(qn("r:id"))):
            _read_xlsx_sheet(part, look, styles, rich)
            for comment in (
                each for notes in part.related("comments") for each in notes.xml().iter("{*}comment")
            ):
                look.comments[_place(comment.get("ref"))] = "".join(comment.itertext("{*}t"))
        yield look


def _read_xlsx_sheet(
    part: Part, look: SheetStyles, styles: dict[str, tuple[str, bool]], rich: dict[str, str]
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
    """Read elements one by one, since a large sheet's whole tree would take many times its size."""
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
    """Write a string with its marks. Empty unless some of it is struck, raised or lowered."""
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


def of_ods(data: bytes) -> Iterator[SheetStyles]:
    archive, struck, shifts, size_limit = ZipFile(io.BytesIO(data)), set(), {}, SizeLimit()
    content = parse_xml(archive.read("content.xml"))
    for style in content.iter("{*}style"):
        name = _attributes(style).get("name", "")
        for text in map(_attributes, style.iterfind("{*}text-properties")):
            if text.get("text-line-through-style", text.get("text-line-through-type", "none")) != "none":
                struck.add(name)
            if position := re.match(r"(sub|-)|super|[1-9]", text.get("text-position", "")):
                shifts[name] = -1 if position[1] else 1
    for table in content.iterfind("{*}body/{*}spreadsheet/{*}table"):
        yield _OpenSheet(table, struck, shifts, size_limit).look


class _OpenSheet:
    """Reads the styles of an ODS sheet, which stores what each cell shows, and equal neighbours only once."""

    def __init__(self, table: Any, struck: set[str], shifts: dict[str, int], size_limit: SizeLimit) -> None:
        self.look, self._struck, self._shifts = SheetStyles(), struck, shifts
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
                size_limit.spend(len(rows) * len(columns))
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


@dataclass
class _Book:
    # Each as a run without text.
    fonts: dict[int, Run] = field(default_factory=dict)
    # A number format, and whether the font is struck.
    styles: dict[int, tuple[str, bool]] = field(default_factory=dict)
    # The shared strings of which a part is struck, raised or lowered.
    rich: dict[int, str] = field(default_factory=dict)


def of_xls(data: bytes) -> Iterator[SheetStyles]:
    """Read the styles from the file's records. The format is Microsoft's [MS-XLS]."""
    with OleFileIO(io.BytesIO(data)) as container:
        stream = container.openstream("Workbook" if container.exists("Workbook") else "Book").read()
    book, formats, starts = _Book(), dict(BUILT_IN), []
    for code, (body, *more) in _records(stream, 0):
        if code == _SHEET:
            starts.append(_number(body, 0, "I"))
        elif code == _FONT:
            # No font has the number 4.
            font = len(book.fonts) + (len(book.fonts) > 3)
            book.fonts[font] = Run("", bool(body[2] & 8), {1: 1, 2: -1}.get(body[8], 0))
        elif code == _FORMAT and stream[4:6] == _EXCEL_97:
            formats[_number(body, 0)] = body[5:].decode("utf-16-le" if body[4] & 1 else "latin-1")
        elif code == _STYLE:
            is_struck = book.fonts.get(_number(body, 0), Run("")).is_struck
            book.styles[len(book.styles)] = formats.get(_number(body, 2), ""), is_struck
        elif code == _STRINGS:
            book.rich = dict(_rich_strings([body[8:], *more], book.fonts))
    return (_sheet(stream, start, book) for start in starts)


def _sheet(stream: bytes, start: int, book: _Book) -> SheetStyles:
    look = SheetStyles()
    for code, (body, *_) in _records(stream, start):
        if code in _CELLS:
            row, first = _number(body, 0), _number(body, 2)
            for column, at in enumerate(range(4, len(body) - 2, 6) if code == _NUMBERS else [4], first):
                look.style((row, column), *book.styles.get(_number(body, at), ("", False)))
            if code == _STRING and (text := book.rich.get(_number(body, 6, "I"))):
                look.texts[row, first] = text
        elif code == _ROW and body[12] & 0x20:
            look.hidden_rows.add(_number(body, 0))
        elif code == _COLUMNS and body[8] & 1:
            look.hidden_columns.update(range(_number(body, 0), _number(body, 2) + 1))
        elif code == _LINK and (addresses := _ADDRESS.findall(body)):
            look.links[_number(body, 0), _number(body, 4)] = addresses[-1].decode("utf-16-le", "replace")
    return look


def _rich_strings(parts: list[bytes], fonts: dict[int, Run]) -> Iterator[tuple[int, str]]:
    data, index = io.BytesIO(b"".join(parts)), 0
    ends = list(accumulate(map(len, parts)))
    while len(head := data.read(3)) == 3:
        letters, flags = _number(head, 0), head[2]
        run_count = _number(data.read(2), 0) if flags & 8 else 0
        phonetic_bytes = _number(data.read(4), 0, "I") if flags & 4 else 0
        text = _letters(data, letters, flags, ends)
        changes = [(0, -1), *struct.iter_unpack("<HH", data.read(4 * run_count)), (letters, -1)]
        data.seek(phonetic_bytes, io.SEEK_CUR)
        runs = [
            replace(fonts.get(font, Run("")), text=text[2 * start : 2 * end].decode("utf-16-le", "replace"))
            for (start, font), (end, _) in (pairwise(changes) if run_count else ())
        ]
        if any(run.is_struck or run.shift for run in runs):
            yield index, marked(runs)
        index += 1


def _letters(data: io.BytesIO, count: int, flags: int, ends: list[int]) -> bytes:
    """Read a string as UTF-16. Where it goes on in the next record, a byte says anew how wide letters are."""
    text = b""
    while True:
        room = ends[bisect_left(ends, data.tell())] - data.tell()
        part = data.read(min(room, (count - len(text) // 2) * (2 if flags & 1 else 1)))
        text += part if flags & 1 else part.decode("latin-1").encode("utf-16-le")
        if len(text) >= 2 * count:
            return text
        flags = data.read(1)[0]


def _records(stream: bytes, at: int) -> Iterator[tuple[int, list[bytes]]]:
    """Give each record with its body, and those of the records that continue it."""
    code = 0
    bodies: list[bytes] = []
    while at + 4 <= len(stream) and code != _END:
        next_code, size = struct.unpack_from("<HH", stream, at)
        if next_code != _CONTINUE:
            yield from [(code, bodies)] * bool(bodies)
            code, bodies = next_code, []
        bodies.append(stream[at + 4 : (at := at + 4 + size)])


def _number(body: bytes, at: int, form: str = "H") -> int:
    return int(struct.unpack_from(f"<{form}", body, at)[0])


def value_of(value: object) -> Cell:
    """Turn a cell into a plain value. Dates are ISO 8601, which nobody misreads."""
    match value:
        case str():
            return value or None
        case float() if value.is_integer() and abs(value) < 1e15:
            return int(value)
        case float():
            # The digits that a spreadsheet keeps.
            return float(f"{value:.15g}") if math.isfinite(value) else None
        case None | int():
            return value
        case datetime() if value.time() == time.min:
            return value.date().isoformat()
        case datetime() | date() | time():
            return str(value)
        case timedelta():
            minutes, seconds = divmod(abs(round(value.total_seconds())), 60)
            return f"{'-' * (value.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case _:
            return str(value)


def shown(value: Cell, number_format: str = "") -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case str():
            return value
        case _:
            return _formatted(value, number_format[:_LONGEST_FORMAT]) or str(value).removesuffix(".0")


def _formatted(number: float, number_format: str) -> str:
    """Format a number. Empty where that would hide the amount, as fractions, thousands and conditions can."""
    if number_format in ("General", "") or re.search(r"\[[<>=]", number_format):
        return ""
    sections = number_format.split(";")
    has_own_sign = number < 0 and len(sections) > 1
    pieces = _PIECE.findall(sections[has_own_sign])
    digits = [piece for piece in pieces if _DIGITS.match(piece)]
    if len(digits) > 1 and re.fullmatch(r"[0#\\ ()-]+", sections[0]) and number == int(abs(number)):
        return _code(int(number), sections[0].replace("\\", ""))
    if len(digits) != 1 or digits[0].endswith(","):
        return ""
    amount = abs(Decimal(str(number))) * (100 if "%" in pieces else 1)
    text = "".join(
        _digits(amount, piece) if piece == digits[0] else _literal(piece) for piece in pieces
    ).strip()
    # A format may mark a loss by colour alone.
    return f"-{text}" if number < 0 and not (has_own_sign and re.search(r"[-(]", text)) else text


def _code(number: int, pattern: str) -> str:
    """Fill a pattern from the right, such as a postcode's 00000-0000."""
    places = len(re.findall("[0#]", pattern))
    digits = list(str(number).zfill(pattern.count("0")).rjust(places))
    return re.sub("[0#]", lambda _: digits.pop(0), pattern).strip() if len(digits) == places else ""


def _digits(amount: Decimal, pattern: str) -> str:
    whole, _, fraction = pattern.partition(".")
    rounded = amount.quantize(Decimal(1).scaleb(-len(fraction)), context=_ROUNDING)
    before, _, after = format(rounded, ",f" if "," in whole else "f").partition(".")
    after = after.rstrip("0").ljust(fraction.count("0"), "0")
    return before.zfill(whole.count("0")) + (f".{after}" if after else "")


def _literal(piece: str) -> str:
    if piece.startswith("[$"):
        return piece[2:-1].partition("-")[0]
    return "" if piece[0] in "[_*" else piece.strip('"').removeprefix("\\")
