"""Finds the list in an output that a step fans out over."""

import json
import re
from contextlib import suppress
from textwrap import dedent

from foundation.llm.json_text import fenced_blocks, parse_json

_BULLET = re.compile(r"( {0,3})(?:[-*+•]|\d{1,4}[.)])[ \t]+")


def items_in(text: str) -> list[str]:
    """A JSON array, or else the outermost Markdown list, or else one a line."""
    blocks = fenced_blocks(text)
    for candidate in [text, *blocks[:1]]:
        if (values := _json_list(candidate)) is not None:
            return [
                each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in values
            ]
    lines = text.splitlines()
    plain = blocks[0].splitlines() if len(blocks) == 1 else lines
    return _bullets(lines) or [line.strip() for line in plain if line.strip()]


def _json_list(text: str) -> list[object] | None:
    with suppress(ValueError):
        value = parse_json(text.strip())
        lists = [
            each
            for each in (value.values() if isinstance(value, dict) else [value])
            if isinstance(each, list)
        ]
        return lists[0] if len(lists) == 1 else None
    return None


def _bullets(lines: list[str]) -> list[str]:
    """Each with whatever is indented under it."""
    outermost = min((len(mark[1]) for line in lines if (mark := _BULLET.match(line))), default=0)
    items: list[list[str]] = []
    is_inside = False
    for line in lines:
        if (mark := _BULLET.match(line)) and len(mark[1]) == outermost:
            items.append([line[mark.end() :]])
            is_inside = True
        elif is_inside and not line[: outermost + 1].strip():
            items[-1].append(line)
        else:
            is_inside = False
    return ["\n".join([first, dedent("\n".join(rest))]).strip() for first, *rest in items]
