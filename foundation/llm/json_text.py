"""Finds, parses and lays out JSON that a model or a person wrote, in linear time."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from foundation import limits
from foundation.llm.types import Json
from foundation.text import one_line, storable

# A string may be unclosed, so that the search never starts again inside one.
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_STRING_OR_BRACKET = re.compile(rf"{_STRING}|[\[\]{{}}]", re.DOTALL)
_TOKEN = re.compile(rf'{_STRING}|\[\s*+\]|\{{\s*+\}}|[\[\]{{}},:]|[^\s"\[\]{{}},:]+', re.DOTALL)
_OPENING = re.compile(r"""\{\s*+["'}]|\[\s*+(?:[-\d"\[\]{]|true|false|null)""")
_FENCE = re.compile(r"^[ \t]*+```[^`\n]*+$", re.MULTILINE)
_STEP = {"[": 1, "{": 1, "]": -1, "}": -1}
_MOST_FALSE_STARTS = 8


def parse_json(text: str) -> Any:
    """Parse JSON strictly. Raises ValueError with a clause that says what is wrong."""
    if any(depth > limits.JSON_DEPTH for depth, _ in _depths(text, 0)):
        raise ValueError(f"it is nested more than {limits.JSON_DEPTH} levels deep")
    try:
        return json.loads(
            text, parse_float=_finite, parse_int=_integer, parse_constant=_finite, object_pairs_hook=_object
        )
    except json.JSONDecodeError as error:
        what = error.msg.removesuffix(" at")
        raise ValueError(f"{what} at line {error.lineno}, column {error.colno}") from None


def is_json(text: str) -> bool:
    try:
        parse_json(text)
    except ValueError:
        return False
    return True


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def fenced_blocks(text: str) -> list[str]:
    return [block.strip() for block in _FENCE.split(text)[1::2]]


def candidates(text: str) -> list[str]:
    """Find the parts of the text that may be the JSON value, with the likeliest first."""
    if is_json(text):
        return [text]
    fenced = [block for block in fenced_blocks(text) if _OPENING.match(block) or is_json(block)]
    spans = sorted(_bracketed(text), key=len, reverse=True)
    # Beside a real value, empty brackets are only prose.
    spans = [span for span in spans if span[1:-1].strip()] or spans
    return list(dict.fromkeys(sorted(fenced, key=len, reverse=True) + spans))


def laid_out(text: str) -> str:
    """Indent valid JSON token by token, so that every number keeps its digits."""
    tokens = [_normalised(token) for token in _TOKEN.findall(text)]
    indented = "".join(_indented(tokens))
    return indented if len(indented) <= limits.OUTPUT else "".join(tokens)


def _depths(text: str, start: int) -> Iterator[tuple[int, int]]:
    """Give the depth after each string or bracket, and where that token ends."""
    depth = 0
    for token in _STRING_OR_BRACKET.finditer(text, start):
        depth += _STEP.get(token[0], 0)
        yield depth, token.end()


def _bracketed(text: str) -> Iterator[str]:
    """Find the outermost values only: a part of a broken answer must not pass as the answer."""
    at = false_starts = 0
    while opening := _OPENING.search(text, at):
        start = opening.start()
        end = next((end for depth, end in _depths(text, start) if depth == 0), None)
        if end is None and false_starts < _MOST_FALSE_STARTS and opening[0][-1].isdigit():
            # An interval such as "[0, 1)".
            false_starts += 1
            at = opening.end()
            continue
        at = end or len(text)
        yield text[start:at]


def _normalised(token: str) -> str:
    if token.startswith('"'):
        return storable(json.dumps(json.loads(token), ensure_ascii=False))
    return "".join(token.split())


def _indented(tokens: list[str]) -> Iterator[str]:
    depth = 0
    for token in tokens:
        depth += _STEP.get(token, 0)
        if token in ("]", "}"):
            yield "\n" + "  " * depth + token
        elif token in ("[", "{", ","):
            yield token + "\n" + "  " * depth
        else:
            yield ": " if token == ":" else token


def _finite(literal: str) -> float:
    if not math.isfinite(number := float(literal)):
        raise ValueError(f"{one_line(literal, 20)} is not a finite number")
    return number


def _integer(literal: str) -> int:
    _finite(literal)
    return int(literal)


def _object(pairs: list[tuple[str, Any]]) -> Json:
    value: Json = {}
    for key, item in pairs:
        if key in value:
            raise ValueError(f"the key “{storable(one_line(key, 50))}” appears twice")
        value[key] = item
    return value
