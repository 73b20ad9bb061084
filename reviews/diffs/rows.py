"""Writes the rows of a diff. There are too many for a template.

The same rows serve both layouts: diffs.css puts what was removed beside what was added.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from rapidfuzz.fuzz import ratio

from foundation.diffs import Line
from reviews.diffs.code import (
    LONGEST_COLOURED,
    LONGEST_SHOWN,
    Token,
    changed_words,
    html_of,
    tokens_of,
    visible,
)
from reviews.diffs.outline import Run

# Of processor time for one part, after which the rest has no colours.
_COLOURING_SECONDS = 1.0
_FARTHEST_MATCH = 20
_CLASSES = {"+": "added", "-": "removed"}
_NO_NEWLINE = '<span class="unseen">no newline</span>'


@dataclass(frozen=True)
class Rows:
    path: str
    # By side, the address that a line's number is added to for commenting on it.
    links: dict[str, str]
    # Gives the comments that end at a line, as HTML.
    thread: Callable[[Line], str]

    def html(self, runs: Sequence[tuple[Run, list[Line]]]) -> str:
        until = time.thread_time() + _COLOURING_SECONDS
        return "".join(row for run, lines in runs for row in self._run(run, lines, until))

    def _run(self, run: Run, written: list[Line], until: float) -> Iterator[str]:
        # A file that is new or gone has one hunk, which is all of it.
        if run.heading and run.old.stop and run.new.stop:
            yield f'<p class="hunk">{visible(run.heading[:200])}</p>'
        unended = {written[place - 1] for place, line in enumerate(written) if line.sign == "\\"}
        lines = [line for line in written if line.sign != "\\"]
        tokens: dict[Line, list[Token]] = {}
        for side, other in (("old", "+"), ("new", "-")):
            own = [line for line in lines if line.sign != other]
            if side == "new" or any(line.sign == "-" for line in own):
                texts, is_at_top = [_text(line) for line in own], getattr(run, side).start <= 1
                found = tokens_of(texts, self.path, is_at_top=is_at_top, until=until)
                tokens |= dict(zip(own, found, strict=True))
        for is_same, grouped in groupby(lines, lambda line: line.sign == " "):
            block = list(grouped)
            words = {} if is_same else _changed_in(block)
            # A carriage return is only news where the lines beside it have none.
            shows_ends = not is_same and len({line.text.endswith("\r") for line in block}) > 1
            yield "" if is_same else '<div class="block">'
            for line in block:
                code = html_of(tokens[line], words.get(line, ()))
                if (more := len(_text(line)) - LONGEST_SHOWN) > 0:
                    code += f'<span class="unseen">{more:,} more characters are in the patch</span>'
                code += visible("\r") if shows_ends and line.text.endswith("\r") else ""
                yield self._row(line, code + _NO_NEWLINE * (line in unended))
            yield "" if is_same else "</div>"

    def _row(self, line: Line, code: str) -> str:
        old, new = self._number("old", line.old), self._number("new", line.new)
        if kind := _CLASSES.get(line.sign):
            return f'<div class="line {kind}">{old}{new}<code>{code}</code>{self.thread(line)}</div>'
        twin = f'<code class="twin">{code}</code>'
        return f'<div class="line">{old}{twin}{new}<code>{code}</code>{self.thread(line)}</div>'

    def _number(self, side: str, number: int | None) -> str:
        if number is None:
            return ""
        link = f' href="{self.links[side]}{number}" tabindex="-1"' if side in self.links else ""
        return f'<a class="{side}"{link}>{number}</a>'


def _text(line: Line) -> str:
    return line.text.removesuffix("\r")


def _changed_in(block: list[Line]) -> dict[Line, list[range]]:
    removed, added = ([line for line in block if line.sign == sign] for sign in "-+")
    words: dict[Line, list[range]] = {}
    for old, new in _pairs(removed, added):
        words[old], words[new] = changed_words(_text(old), _text(new))
    return words


def _pairs(removed: list[Line], added: list[Line]) -> Iterator[tuple[Line, Line]]:
    """Match each line of the shorter side with the one most like it, keeping their order."""
    few, many = sorted((removed, added), key=len)
    at = 0
    for done, line in enumerate(few):
        spare = min(len(many) - at - (len(few) - done), _FARTHEST_MATCH)
        likeness = [
            ratio(line.text[:LONGEST_COLOURED], each.text[:LONGEST_COLOURED])
            for each in many[at : at + spare + 1]
        ]
        at += likeness.index(max(likeness)) + 1
        yield (line, many[at - 1]) if few is removed else (many[at - 1], line)
