"""Turns a file into lessons and examples, whichever of the three kinds it is."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

from foundation.errors import Refused
from foundation.text import storable, tidy, with_plain_line_ends
from workspaces.memory import json_format, markdown_format
from workspaces.memory.entries import (
    ENTRIES_A_FILE,
    FILE_BYTES,
    STYLE_GUIDE_CHARACTERS,
    STYLE_GUIDE_LINES,
    Entry,
)
from workspaces.memory.style_guides import guide_in, refuse_unless_prose, rules_in

_JSON_START = re.compile(r'\s*(\{\s*["\'}]|\[\s*[{"])')
_LEADING_COMMENTS = re.compile(r"(?:\s*//.*)*")
_OPENING_FENCE = re.compile(r"\s*(`{3,})(?:json|markdown|md) *(?=\n)", re.IGNORECASE)
_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+)[ \t]*\n(?:(?:#.*\n|\n)*[\w\"'-]+ ?[:=].*\n(?:.*\n)*?)??(\1|\.\.\.)[ \t]*(\n|\Z)"
)


def refuse_if_large(size: int) -> None:
    if size > FILE_BYTES:
        raise Refused(f"The file has {size:,} bytes; the limit is {FILE_BYTES:,}. Split it.")


def read_file(data: bytes, name: str = "") -> list[Entry]:
    refuse_if_large(len(data))
    return _read(guide_in(name, data))


def read_text(text: str) -> list[Entry]:
    refuse_if_large(len(text.encode(errors="replace")))
    return _read(text)


def _read(text: str) -> list[Entry]:
    text = with_plain_line_ends(storable(text)).lstrip("\ufeff")
    entries = list(islice(_entries(text), ENTRIES_A_FILE + 1))
    if len(entries) > ENTRIES_A_FILE:
        raise Refused(f"The file has more than {ENTRIES_A_FILE:,} lessons and examples. Split it.")
    if not entries:
        raise Refused("The file has no lessons or examples.")
    return [
        replace(entry, text=tidy(entry.text), output=entry.output and tidy(entry.output)) for entry in entries
    ]


def _entries(text: str) -> Iterable[Entry]:
    text = _unfenced(text)
    uncommented = _LEADING_COMMENTS.sub(lambda comments: "\n" * comments[0].count("\n"), text, count=1)
    if _JSON_START.match(uncommented):
        return json_format.read(uncommented)
    front_matter = _FRONT_MATTER.match(text[:STYLE_GUIDE_CHARACTERS])
    start = front_matter.end() if front_matter else 0
    mark = markdown_format.MARK.search(text, start)
    if mark and not text[start : mark.start()].strip():
        return markdown_format.read(text, mark)
    lines = text.rstrip().count("\n") + 1
    for size, limit, unit in (
        (len(text), STYLE_GUIDE_CHARACTERS, "characters"),
        (lines, STYLE_GUIDE_LINES, "lines"),
    ):
        if size > limit:
            raise Refused(f"The style guide has {size:,} {unit}; the limit is {limit:,}. Split it.")
    refuse_unless_prose(text)
    return map(Entry, rules_in(text[start:]))


def _unfenced(text: str) -> str:
    """A file that was copied from a chat is often one code block."""
    fence = _OPENING_FENCE.match(text)
    if fence and text.rstrip().endswith(f"\n{fence[1]}"):
        return text[fence.end() :].rstrip().removesuffix(fence[1])
    return text
