"""Turns what a command prints into the text that a terminal would show, with no line wrapped."""

import re
import unicodedata
from collections import deque
from collections.abc import Callable

from foundation.text import ESCAPE, Decoder

# What the cursor can still reach. Older text has scrolled away, which keeps time and memory linear.
ROWS = 200
CELLS = 50_000
# How far a code can push the cursor beyond the end of a line.
WIDTH = 500
# Enough for any accents, or for an emoji of several parts.
_CELL_CHARACTERS = 32
_PIECE = re.compile(
    rf"{ESCAPE.pattern}|[\x00-\x08\x0a-\x1f\x7f-\x9f]|[^\x00-\x08\x0a-\x1f\x7f-\x9f]{{1,4096}}"
)
_MOVE_OR_ERASE = re.compile(r"\x1b\[(\d{0,6})(?:;(\d{0,6}))?([A-HJKPXfsu])")
_OTHER_SCREEN = re.compile(r"\x1b\[\?(?:1049|1047|47)([hl])")


class Screen:
    """Gives text to `show` once it can no longer change."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show, self._decoder = show, Decoder()
        self._finished: list[str] = []
        # A cell holds a character with its accents. The second cell of a wide one is empty.
        self._rows: deque[list[str]] = deque([[]])
        self._row = self._column = self._cells = 0
        self._saved: tuple[int, int] | None = None
        self._scrolled = 0
        # How far up the cursor has gone since `settle`: so many lines are being drawn again and again.
        self._reach = self._earlier_reach = 0
        self._is_hidden = False

    def feed(self, chunk: bytes) -> None:
        """Take the next bytes. An empty chunk marks the end."""
        for piece in _PIECE.findall(self._decoder.decode(chunk)):
            if piece[0] == "\x1b":
                self._obey(piece)
            elif not self._is_hidden:
                self._put(piece)
        if not chunk:
            self._finished.append("\n".join(map("".join, self._rows)))
            self._rows, self._row, self._column, self._cells = deque([[]]), 0, 0, 0
        self._show_finished()

    def settle(self) -> None:
        """Show now the lines that the command seems to have finished with."""
        for _ in range(min(self._row, len(self._rows) - 1 - max(self._reach, self._earlier_reach))):
            self._scroll()
        self._earlier_reach, self._reach = self._reach, 0
        self._show_finished()

    def _show_finished(self) -> None:
        if text := "".join(self._finished):
            self._show(text)
        self._finished.clear()

    def _put(self, piece: str) -> None:
        if piece in ("\n", "\x0b", "\x0c"):
            self._row += 1
            self._column = 0
            if self._row == len(self._rows):
                self._rows.append([])
        elif piece == "\r":
            self._column = 0
        elif piece == "\b":
            self._column = max(self._column - 1, 0)
        elif piece[0] == "\t" or unicodedata.category(piece[0]) != "Cc":
            self._write(list(piece) if piece.isascii() else _cells_of(piece))
        while self._row and (len(self._rows) > ROWS or self._cells > CELLS):
            self._scroll()
        if self._column > CELLS:
            self._spill()

    def _write(self, cells: list[str]) -> None:
        line = self._rows[self._row]
        # An accent can arrive in a later chunk than its letter.
        if 0 < self._column <= len(line) and not _width(cells[0][0]):
            line[self._column - 1] += cells.pop(0)[: max(0, _CELL_CHARACTERS - len(line[self._column - 1]))]
        self._replace(self._column, self._column + len(cells), cells)
        self._column += len(cells)

    def _replace(self, start: int, end: int, cells: list[str]) -> None:
        line = self._rows[self._row]
        before = len(line)
        if cells:
            line += " " * (start - before)
        line[start:end] = cells
        self._cells += len(line) - before

    def _scroll(self) -> None:
        line = self._rows.popleft()
        self._row, self._cells, self._scrolled = self._row - 1, self._cells - len(line), self._scrolled + 1
        self._finished.append("".join(line) + "\n")

    def _spill(self) -> None:
        """Show the start of a very long line, which is the top one by now."""
        count = self._column - WIDTH
        self._finished.append("".join(self._rows[0][:count]))
        self._replace(0, count, [])
        self._column = WIDTH

    def _obey(self, code: str) -> None:
        # What a full-screen program draws is gone when it ends.
        if other := _OTHER_SCREEN.fullmatch(code):
            self._is_hidden = other[1] == "h"
        code = {"\x1b7": "\x1b[s", "\x1b8": "\x1b[u", "\x1bM": "\x1b[A"}.get(code, code)
        if self._is_hidden or not (known := _MOVE_OR_ERASE.fullmatch(code)):
            return
        first, second, letter = int(known[1] or 0), int(known[2] or 0), known[3]
        if letter in "JKPX":
            self._erase(letter, first)
        elif letter == "s":
            self._saved = (self._scrolled + self._row, self._column)
        elif letter == "u":
            row, column = self._saved or (self._scrolled + self._row, self._column)
            self._move(row - self._scrolled, column)
        else:
            self._move(*self._target(letter, max(first, 1), max(second, 1)))

    def _target(self, letter: str, count: int, second: int) -> tuple[int, int]:
        row, column = self._row, self._column
        relative = {
            "A": (row - count, column),
            "B": (row + count, column),
            "C": (row, column + count),
            "D": (row, column - count),
            "E": (row + count, 0),
            "F": (row - count, 0),
            "G": (row, count - 1),
        }
        return relative.get(letter, (count - 1, second - 1))

    def _move(self, row: int, column: int) -> None:
        self._row = min(max(row, 0), ROWS - 1)
        self._rows.extend([] for _ in range(self._row + 1 - len(self._rows)))
        self._column = min(max(column, 0), len(self._rows[self._row]) + WIDTH, CELLS)
        self._reach = max(self._reach, len(self._rows) - 1 - row)

    def _erase(self, letter: str, number: int) -> None:
        column, length = self._column, len(self._rows[self._row])
        if letter == "P":
            self._replace(column, column + max(number, 1), [])
        elif letter == "X":
            self._blank(column, column + max(number, 1))
        elif number < 3:
            self._blank(*((column, length), (0, column + 1), (0, length))[number])
        if letter == "J" and number in (0, 2):
            while len(self._rows) > self._row + 1:
                self._cells -= len(self._rows.pop())
        if letter == "J" and number in (1, 2):
            for row in range(self._row):
                self._cells -= len(self._rows[row])
                self._rows[row] = []

    def _blank(self, start: int, end: int) -> None:
        is_to_the_end = end >= len(self._rows[self._row])
        self._replace(start, end, [] if is_to_the_end else [" "] * (end - start))


def _cells_of(text: str) -> list[str]:
    cells: list[str] = []
    for letter in text:
        width = _width(letter)
        if width or not cells:
            cells += [letter, ""] if width == 2 else [letter]
        else:
            cells[-1] += letter
    return cells


def _width(letter: str) -> int:
    if unicodedata.category(letter) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(letter) in ("W", "F") else 1
