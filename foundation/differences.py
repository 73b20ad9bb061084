"""The difference between two versions of an output, in bounded time."""

import re
from dataclasses import dataclass
from typing import Literal

from rapidfuzz.distance import Indel

# Comparing takes time and memory in proportion to the product of the two lengths.
MAX_PIECES = 12_000
_WORDS = re.compile(r"\w+|\s+|.", re.DOTALL)

Change = Literal["same", "removed", "added"]


@dataclass(frozen=True)
class TextChange:
    change: Change
    text: str


def differences(before: str, after: str) -> list[TextChange]:
    """Compare two texts word by word; long ones line by line, and very long ones as a whole."""
    for split in (_WORDS.findall, lambda text: text.splitlines(keepends=True)):
        old, new = split(before), split(after)
        if max(len(old), len(new)) <= MAX_PIECES:
            return _compare(old, new)
    return _compare([before], [after])


def edit_size(before: str, after: str) -> float:
    """Measure the words and marks that were removed or added, as a share of those in both versions."""
    old, new = ([piece for piece in _WORDS.findall(text) if not piece.isspace()] for text in (before, after))
    return Indel.normalized_distance(old, new)


def _compare(old: list[str], new: list[str]) -> list[TextChange]:
    spans: list[TextChange] = []
    removed, added = "", ""
    for step in Indel.opcodes(old, new):
        gone = "".join(old[step.src_start : step.src_end])
        come = "".join(new[step.dest_start : step.dest_end])
        # A lone space between two changes would cut a rewritten phrase into confetti.
        if step.tag != "equal" or (gone == " " and (removed or added) and step.src_end < len(old)):
            removed, added = removed + gone, added + come
        else:
            spans += [TextChange("removed", removed), TextChange("added", added), TextChange("same", gone)]
            removed, added = "", ""
    return [
        span for span in (*spans, TextChange("removed", removed), TextChange("added", added)) if span.text
    ]
