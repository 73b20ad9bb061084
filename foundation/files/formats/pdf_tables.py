"""Writes the tables of a PDF page as rows of cells, so that an empty cell keeps its place.

A PDF has only letters at positions. A table is a run of lines whose words stand in clear columns.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import accumulate, chain, pairwise, zip_longest
from statistics import median
from unicodedata import normalize

from pypdfium2 import PdfDocument, PdfiumError, PdfPage, raw

# A PDF draws the stroke apart from the words, so which of them it crosses is not known.
STRUCK = " [Some or all of this line is struck out.]"
_OFF_THE_LINE = re.compile(r"[\^_]\((\S+?)\)")
_WORD = re.compile(rf"\S+(?:{re.escape(STRUCK)})?")
_FEWEST_COLUMNS = 3
# In letters. Longer lines are prose, which is read one column after the other.
_USUAL_CELL, _LONGEST_CELL = 24, 70
_BULLETS = set("•◦▪\uf0b7")

Table = list[list[str]]


@dataclass
class _Cell:
    text: str
    left: float
    bottom: float
    right: float
    top: float
    # Before each word but the first: the place in the text, and where the space starts and ends.
    spaces: list[tuple[int, float, float]] = field(default_factory=list)

    @property
    def height(self) -> float:
        """The height of one of its lines."""
        return (self.top - self.bottom) / (self.text.count("\n") + 1)

    @property
    def length(self) -> int:
        return max(map(len, self.text.split("\n")))

    def wraps_to(self, line: "_Cell") -> bool:
        is_below = abs(self.bottom - line.top) < 0.6 * line.height
        return is_below and line.left < self.right and self.left < line.right

    def is_level_with(self, other: "_Cell") -> bool:
        return min(self.top, other.top) - max(self.bottom, other.bottom) > min(self.height, other.height) / 2

    def goes_on_with(self, letter: "_Cell") -> bool:
        # In a typewriter's font, a space is as wide as a letter.
        space = min(max(0.6 * self.height, 1.3 * (letter.right - letter.left)), self.height)
        gap = max(letter.left - self.right, self.left - letter.right)
        return (gap < space or self.text in _BULLETS) and self.is_level_with(letter)


@dataclass
class _Column:
    left: float
    right: float
    # By the number of their row.
    cells: dict[int, str] = field(default_factory=dict)

    def overlap(self, other: "_Cell | _Column") -> float:
        """Measure the shared width, which is negative for a gap."""
        return min(self.right, other.right) - max(self.left, other.left)


def tables_by_page(data: bytes) -> Generator[list[Table]]:
    """Find each page's tables. It ends early at damage that PDFium cannot pass, though pypdf may."""
    with suppress(PdfiumError), closing(PdfDocument(data)) as document:
        for page in document:
            with closing(page):
                yield list(_tables(page))


def with_tables(text: str, tables: list[Table]) -> str:
    """Put each of a page's tables in place of the lines that have exactly its text."""
    lines = text.split("\n")
    for table in tables:
        words = _unmarked(" ".join(chain(*table))).split()
        wanted = sorted("".join(words))
        # Without spaces, which pypdf leaves out between some cells.
        letters = ["".join(_unmarked(line).split()) for line in lines]
        starts = [0, *accumulate(map(len, letters))]
        for first, start in enumerate(starts[:-1]):
            last = bisect_left(starts, start + len(wanted))
            found = "".join(letters[first:last])
            if letters[first] and sorted(found) == wanted and all(word in found for word in words):
                lines[first:last] = _written(table, lines[first:last])
                break
    return "\n".join(lines)


def _unmarked(text: str) -> str:
    """Remove the marks of raised, lowered and struck text."""
    return normalize("NFKC", _OFF_THE_LINE.sub(r"\1", text.replace(STRUCK, "")))


def _written(table: Table, lines: list[str]) -> list[str]:
    """Write a table's rows, with each word marked as in the lines. If a mark has no place, the lines stay."""
    words: dict[str, deque[str]] = defaultdict(deque)
    for word in _WORD.findall("\n".join(lines)):
        words[_unmarked(word)].append(word)

    def marked(word: re.Match[str]) -> str:
        same = words[_unmarked(word[0])]
        return (same.popleft() if same else word[0]).replace("|", "\\|")

    rows = [f"| {' | '.join(_WORD.sub(marked, cell) for cell in row)} |" for row in table]
    return lines if any(word != _unmarked(word) for word in chain(*words.values())) else rows


def _tables(page: PdfPage) -> Iterator[Table]:
    for block in _blocks(_lines(page)):
        edges = Counter(round(cell.left) for cell in chain(*block))
        rows = [[part for cell in row for part in _parted(cell, edges)] for row in block]
        lengths = [cell.length for row in rows for cell in row]
        if sum(len(row) > 1 for row in rows) < 2 or median(lengths) > _USUAL_CELL:
            continue
        columns = _columns(rows)
        if len(columns) >= _FEWEST_COLUMNS and _is_grid(rows, columns):
            yield [[column.cells.get(number, "") for column in columns] for number in range(len(rows))]


def _parted(cell: _Cell, edges: Counter[int]) -> Iterator[_Cell]:
    """Split cells that nearly touch, at a wide space that ends just where other rows' cells begin."""
    start, left = 0, cell.left
    for place, before, after in cell.spaces:
        if edges[round(after)] > 1 and after - before > 0.3 * cell.height:
            yield _Cell(cell.text[start:place], left, cell.bottom, before, cell.top)
            start, left = place + 1, after
    yield _Cell(cell.text[start:], left, cell.bottom, cell.right, cell.top)


def _is_grid(rows: list[list[_Cell]], columns: list[_Column]) -> bool:
    """Tell a table from prose or code, whose wide spaces line up only by chance, with lines across them."""
    crossing = sum(any(sum(each.overlap(cell) > 0 for each in columns) > 1 for cell in row) for row in rows)
    lone = sum(len(each.cells) == 1 for each in columns)
    is_apart = all(left.overlap(right) < 0 for left, right in pairwise(columns))
    return is_apart and crossing <= len(rows) / 3 and lone <= len(columns) / 2


def _runs(page: PdfPage) -> list[_Cell]:
    """Find runs of letters with no more than a space between them."""
    letters, space = page.get_textpage(), ""
    cells: list[_Cell] = []
    for index in range(letters.count_chars()):
        # PDFium gives a hyphen at the end of a line as 2.
        sign = chr(raw.FPDFText_GetUnicode(letters, index)).replace("\2", "-")
        if sign.isspace():
            space = " "
            continue
        letter = _Cell(sign, *letters.get_charbox(index, loose=True))
        if cells and (last := cells[-1]).goes_on_with(letter):
            if space:
                last.spaces.append((len(last.text), last.right, letter.left))
            last.text += space + sign
            last.left, last.right = min(last.left, letter.left), max(last.right, letter.right)
        else:
            cells.append(letter)
        space = ""
    return cells


def _cells(page: PdfPage) -> list[_Cell]:
    """Join runs into cells. A run that is drawn straight after the one above it is that cell's next line."""
    cells: list[_Cell] = []
    runs = _runs(page)
    for run, following in zip_longest(runs, runs[1:]):
        # A caption stands above several cells.
        if cells and (last := cells[-1]).wraps_to(run) and not (following and last.wraps_to(following)):
            left, right = min(last.left, run.left), max(last.right, run.right)
            cells[-1] = _Cell(f"{last.text}\n{run.text}", left, run.bottom, right, last.top)
        else:
            cells.append(run)
    return cells


def _lines(page: PdfPage) -> list[list[_Cell]]:
    lines: list[list[_Cell]] = []
    for cell in sorted(_cells(page), key=lambda cell: -cell.top):
        if lines and any(each.is_level_with(cell) for each in lines[-1]):
            lines[-1].append(cell)
        else:
            lines.append([cell])
    return lines


def _blocks(lines: list[list[_Cell]]) -> Iterator[list[list[_Cell]]]:
    """Find runs of lines with several cells. A line with one goes along if it follows closely."""
    rows: list[list[_Cell]] = []
    for line in lines:
        is_prose = any(cell.length > _LONGEST_CELL for cell in line)
        gap = (min(cell.bottom for cell in rows[-1]) - line[0].top) / (line[0].height or 1) if rows else 0
        if rows and (is_prose or gap > (2.5 if len(line) > 1 else 0.7)):
            yield rows
            rows = []
        if not is_prose and (rows or len(line) > 1):
            rows.append(line)
    yield rows


def _columns(rows: list[list[_Cell]]) -> list[_Column]:
    """Group cells above one another. The narrow ones go first, so that a wide one cannot join two columns."""
    columns: list[_Column] = []
    cells = [(number, cell) for number, row in enumerate(rows) for cell in row]
    for number, cell in sorted(cells, key=lambda each: each[1].right - each[1].left):
        met = [each for each in columns if number not in each.cells and each.overlap(cell) > 0]
        if not met:
            columns.append(column := _Column(cell.left, cell.right))
        elif len(met) == 1:
            [column] = met
            column.left, column.right = min(column.left, cell.left), max(column.right, cell.right)
        else:
            column = min(met, key=lambda each: each.left)
        column.cells[number] = cell.text.replace("\n", " ")
    columns.sort(key=lambda each: each.left)
    # A heading may be centred over values that keep to one side.
    for heading in [
        each for each in columns if [*each.cells] == [0] and re.search(r"[^\W\d]", each.cells[0])
    ]:
        place = columns.index(heading)
        if bare := [each for each in columns[max(place - 1, 0) : place + 2] if 0 not in each.cells]:
            max(bare, key=heading.overlap).cells |= heading.cells
            columns.remove(heading)
    return columns
