"""Parts a review's text into its body and its comments on lines, which start like `shop/cart.py:12:`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from foundation.diffs import files_of, hunks_of
from integrations.code_hosts.types import NewLineComment

# GitHub times out on a review with very many.
MOST = 50
_BULLET = r"(?:[-*+]|\d{1,3}[.)]) +"
_PLACE = re.compile(
    rf"(?:{_BULLET})?[*`]{{0,3}}(?:\./)?(?P<path>[^\s*`][^*`\n]{{0,500}}?)`?"
    r":(?P<first>\d{1,9})(?:[-\u2013](?P<last>\d{1,9}))?[*`]{0,3}:(?:\*\*|`(?= ))?(?:\s+|\Z)"
)
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")
_NEW_BLOCK = re.compile(rf"{_BULLET}|#{{1,6}} ")


@dataclass(frozen=True)
class Parted:
    body: str
    comments: list[NewLineComment]


def parted(text: str, diff: str) -> Parted:
    """What names no lines of the diff stays in the body, as it is."""
    files = {file.path: diff[file.start : file.end] for file in files_of(diff)}
    body: list[str] = []
    comments: list[NewLineComment] = []
    for block in _blocks(text):
        if len(comments) < MOST and (comment := _comment(block, files)):
            comments.append(comment)
        else:
            body.append(block)
    return Parted("".join(body).strip(), comments)


def _comment(block: str, files: dict[str, str]) -> NewLineComment | None:
    if not (place := _PLACE.match(block)) or not (said := block[place.end() :].strip()):
        return None
    first, last = int(place["first"]), int(place["last"] or place["first"])
    shown = ({line.new for line in hunk} for hunk in hunks_of(files.get(place["path"], "")))
    if first <= last and any(first in numbers and last in numbers for numbers in shown):
        return NewLineComment(path=place["path"], first_line=first, last_line=last, text=said)
    return None


def _blocks(text: str) -> Iterator[str]:
    """Split a text into paragraphs and list items, each with the code and indented lines after it."""
    block: list[str] = []
    fence = ""
    for line in re.findall(r"[^\n]*\n|[^\n]+", text):
        mark = _FENCE.match(line)
        if fence:
            fence = "" if mark and mark[1].startswith(fence) and line.strip() == mark[1] else fence
        elif mark:
            fence = mark[1]
        elif block and not line[0].isspace() and _starts_a_block(line, block):
            yield "".join(block)
            block = []
        block.append(line)
    yield "".join(block)


def _starts_a_block(line: str, block: list[str]) -> bool:
    if _PLACE.match(line) or not block[-1].strip():
        return True
    return bool(_NEW_BLOCK.match(line) and _NEW_BLOCK.match(block[0]))
