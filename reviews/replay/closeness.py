"""How near an output is to the approved one, from 0 to 1."""

import json
import re
import unicodedata
from collections import Counter
from statistics import fmean

from rapidfuzz.distance import Indel

from workspaces.shapes import ShapeKind

DEFINITIONS = {
    ShapeKind.CHOICE: "the share of tasks with exactly the approved choice",
    ShapeKind.JSON: "the share of fields that agree with the approved JSON. Text in a field counts by the "
    "words that it shares, a list of plain values by the items that it shares, "
    "and a missing or extra field as 0",
    ShapeKind.TEXT: "the share of words that the output and the approved output have in common, in the same "
    "order. It measures wording, so a good answer in other words scores low",
}
# In scripts without spaces, each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORDS = re.compile(f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+")


def closeness(kind: ShapeKind, output: str, approved: str) -> float:
    """Both texts have the shape."""
    match kind:
        case ShapeKind.CHOICE:
            return float(output.casefold() == approved.casefold())
        case ShapeKind.JSON:
            return _of_values(json.loads(output), json.loads(approved))
        case ShapeKind.TEXT:
            return _of_texts(output, approved)


def _of_texts(one: str, other: str) -> float:
    words = [_WORDS.findall(unicodedata.normalize("NFKC", text).casefold()) for text in (one, other)]
    return Indel.normalized_similarity(*words) if any(words) else float(one == other)


def _of_values(one: object, other: object) -> float:
    if isinstance(one, dict) and isinstance(other, dict) and (keys := one.keys() | other.keys()):
        return fmean(_of_values(one[key], other[key]) if key in one and key in other else 0 for key in keys)
    if isinstance(one, list) and isinstance(other, list) and (one or other):
        return _of_lists(one, other)
    if isinstance(one, str) and isinstance(other, str):
        return _of_texts(one, other)
    return float(_typed(one) == _typed(other))


def _of_lists(one: list[object], other: list[object]) -> float:
    if any(isinstance(each, dict | list) for each in (*one, *other)):
        return sum(map(_of_values, one, other)) / max(len(one), len(other))
    shared = Counter(map(_typed, one)) & Counter(map(_typed, other))
    return 2 * shared.total() / (len(one) + len(other))


def _typed(value: object) -> tuple[bool, object]:
    """To Python, true equals 1."""
    return isinstance(value, bool), value
