"""A scripted reviewer with hidden rules. It shares no code with the product's checks, which it measures."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

SITUATION, ELSEWHERE, CHANGED = "situation", "situation elsewhere", "changed"
_JOINS = ("", "", "Also: ", "One more thing. ", "And another: ")
_INTRODUCTIONS = ("", "", "A few things:\n", "Nearly there.\n")


@dataclass(frozen=True)
class Case:
    brief: str
    is_in_situation: bool
    # What the reviewer writes where nothing of the output can be kept: the first that is short enough.
    rewrites: tuple[str, ...]


@dataclass(frozen=True)
class Rule:
    name: str
    is_kept: Callable[[str], object]
    # The ways to say it.
    notes: Sequence[str]


@dataclass(frozen=True)
class Standard:
    """What one task's output is held to."""

    rules: Sequence[Rule]
    # The sentences of an output that are worth keeping, mended, without its opening and closing.
    sentences: Callable[[str], list[str]]
    # The whole text, with {} for those sentences.
    frame: str
    most_words: int


@dataclass(frozen=True)
class Review:
    broken: list[str]
    edit: str = ""
    note: str = ""


def review(output: str, case: Case, standard: Standard, chance: random.Random) -> Review:
    broken = [rule for rule in standard.rules if not rule.is_kept(output.strip())]
    if not broken:
        return Review([])
    return Review([rule.name for rule in broken], _edit(output, case, standard), _note(broken, chance))


def has(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.IGNORECASE).search


def lacks(pattern: str) -> Callable[[str], bool]:
    return lambda text: not has(pattern)(text)


def at_most(words: int) -> Callable[[str], bool]:
    return lambda text: len(text.split()) <= words


def whole_sentences(text: str) -> list[str]:
    """Without headings, and without a last one that was cut off."""
    pieces = [piece.strip() for piece in re.split(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)\s+|\n", text)]
    return [piece[0].upper() + piece[1:] for piece in pieces if re.search(r"\w \S.*[.!?][\"”]?$", piece)]


def _edit(output: str, case: Case, standard: Standard) -> str:
    """As many of the output's first sentences as fit."""
    for source in (output, *case.rewrites):
        sentences = standard.sentences(source)
        for count in range(len(sentences), 0, -1):
            text = standard.frame.format(" ".join(sentences[:count]))
            if at_most(standard.most_words)(text):
                return text
    raise ValueError(f"No rewrite is short enough for: {case.brief}")


def _note(broken: Sequence[Rule], chance: random.Random) -> str:
    points = [chance.choice(rule.notes) for rule in chance.sample(broken, len(broken))]
    if len(points) == 1:
        return points[0]
    if marker := chance.choice(("", "", "- ", "{}. ")):
        lines = [marker.format(number) + point for number, point in enumerate(points, 1)]
        return chance.choice(_INTRODUCTIONS) + "\n".join(lines)
    *first, last = [point if re.search(r"[.?][\"”]?$", point) else f"{point}." for point in points]
    return " ".join([*first, chance.choice(_JOINS) + last])
