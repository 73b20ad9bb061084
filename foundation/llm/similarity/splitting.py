"""Cuts a long text into pieces that the embedder reads whole."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

# Costs are in eighths of a token, and high enough to cover base64, minified code and Chinese.
_BUDGET = 180 * 8
_ASCII_COSTS = np.array(
    [1 if chr(code).isspace() else 4 if chr(code).isalpha() else 8 for code in range(128)]
)
_OTHER_COST = 8
# A Hangul syllable, a voiced kana or a two-part Indic vowel is read as several letters.
_COMPOSED = ((0x0980, 0x0DFF, 12), (0x3040, 0x30FF, 12), (0xAC00, 0xD7A3, 24))
_BREAKS = ("\n", ". ", "。", " ")
# A new file in a diff, or a Markdown heading. A short section would be drowned by the end of the last.
_SECTION_START = re.compile(r"^(?=diff -|#{1,3} )", re.MULTILINE)
_PLAIN_DIFF_FILE = re.compile(r"^(?=--- .*\n\+\+\+ )", re.MULTILINE)
_SHORTEST_SECTION = 60


def passages(text: str) -> list[str]:
    """In order, losing only the blanks between them."""
    return [piece for section in _sections(text) for piece in _cut(section)]


def _sections(text: str) -> Iterator[str]:
    marks = _SECTION_START if "diff --git" in text or "\n+++ " not in text else _PLAIN_DIFF_FILE
    start = 0
    for mark in marks.finditer(text):
        if mark.start() - start >= _SHORTEST_SECTION:
            yield text[start : mark.start()]
            start = mark.start()
    yield text[start:]


def _cut(text: str) -> list[str]:
    spent = np.concatenate([[0], np.cumsum(_costs(text))])
    pieces, start = [], 0
    while start < len(text):
        limit = int(np.searchsorted(spent, spent[start] + _BUDGET, side="right")) - 1
        end = limit if limit == len(text) else _best_break(text, start, limit)
        pieces.append(text[start:end].strip())
        start = end
    return [piece for piece in pieces if piece]


def _costs(text: str) -> NDArray[np.int64]:
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
    costs = np.where(codes < 128, _ASCII_COSTS[codes % 128], _OTHER_COST)
    for first, last, cost in _COMPOSED:
        costs[(codes >= first) & (codes <= last)] = cost
    return costs


def _best_break(text: str, start: int, limit: int) -> int:
    earliest = start + (limit - start) // 4
    for mark in _BREAKS:
        if (found := text.rfind(mark, earliest, limit)) >= 0:
            return found + len(mark)
    return limit
