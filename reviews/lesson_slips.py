"""Slips of the fingers, which must not make one lesson into two."""

import re
from functools import lru_cache
from typing import NamedTuple

from foundation.llm.similarity.words import stem
from reviews.lesson_trimmings import without_frame, without_trimmings

# A slip in one of these would otherwise become a term.
_OFTEN_MISTYPED = "always never please thanks include remember avoid mention should bullet points".split()
_LOOKALIKES = frozenset(
    stem(word)
    for word in """contact contract trial trail quite quiet casual causal plan plain plant county
    country cost coast form forum from later latter latest thinks prints paints chart chat sing sign complaint
    compliant compliment complement bred brand band breach beach branch diary dairy filed field
    marital martial""".split()
)
_KEYBOARD = "qwertyuiop asdfghjkl zxcvbnm"
_SMALL_WORDS = frozenset("the your you with and not never use did didn don forgot every in at".split())
_ALWAYS_KNOWN = _SMALL_WORDS | set(_OFTEN_MISTYPED)
_WORD = re.compile(r"[A-Za-z]+")
_GAP = re.compile(r"\b(?=([a-z]+)([ -])([a-z]+)\b)", re.I)
_MOST_STRANGE_WORDS = 4
_LONGEST_WORD = 30


@lru_cache(maxsize=8192)
def _swaps(word: str) -> tuple[str, ...]:
    if len(word) > _LONGEST_WORD:
        return ()
    return tuple(word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(len(word) - 1))


_MEANT = {swap: word for word in _SMALL_WORDS for swap in _swaps(word)} | {"u": "you", "ur": "your"}


def is_same_word(first: str, second: str) -> bool:
    """Allows one slip of the fingers, which "formal" for "format" or "informal" is not."""
    if first == second:
        return True
    short, long = sorted((first, second), key=len)
    if len(long) < 4 or len(long) - len(short) > 1 or short[0] != long[0] or not (short + long).isalpha():
        return False
    if not long.isascii() or {stem(short), stem(long)} <= _LOOKALIKES:
        return False
    at = next((place for place, letter in enumerate(short) if letter != long[place]), len(short))
    if len(short) < len(long):
        return len(long) > 4 and short[at:] == long[at + 1 :]
    if short[at + 1 :] == long[at + 1 :]:
        pair = short[at] + long[at]
        return len(long) > 5 and (pair in _KEYBOARD or pair[::-1] in _KEYBOARD or set(pair) <= set("aeiou"))
    return short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]


def spelled(text: str) -> str:
    return _WORD.sub(lambda word: _corrected(word[0]), text)


def mended(text: str, other: str) -> str:
    """Puts back two keys that were swapped ("nmae", "sig noff"), going by the words of the other text."""
    if '"' in text or "`" in text:
        # A quoted spelling may be the very point.
        return text
    theirs = _words_of(other)
    strange = _words_of(text) - theirs - _SMALL_WORDS
    if not 0 < len(strange) <= _MOST_STRANGE_WORDS or theirs.isdisjoint(_words_of(text)):
        return text
    for word in sorted(each for each in strange if not theirs.isdisjoint(_swaps(each))):
        meant = next(swap for swap in _swaps(word) if swap in theirs)
        if len(word) > 3 and not {stem(word), stem(meant)} <= _LOOKALIKES:
            return re.sub(rf"\b{word}\b", meant, text, flags=re.I)
    for shift in _shifts(text):
        if shift.needed <= theirs and not strange.isdisjoint(shift.typed):
            return text[: shift.start] + shift.meant + text[shift.end :]
    return text


class _Shift(NamedTuple):
    """Two neighbouring words, with the gap between them moved by one letter."""

    start: int
    end: int
    typed: tuple[str, str]
    meant: str
    # The words of `meant` that only another text can vouch for.
    needed: frozenset[str]


@lru_cache(maxsize=128)
def _shifts(text: str) -> tuple[_Shift, ...]:
    shifts = []
    for gap in _GAP.finditer(text):
        left, joint, right = gap.groups()
        typed = left.lower(), right.lower()
        for pair in ((left + right[0], right[1:]), (left[:-1], left[-1] + right)):
            needed = frozenset(map(str.lower, pair)) - _ALWAYS_KNOWN
            shifts.append(_Shift(gap.start(), gap.end(3), typed, joint.join(pair), needed))
    return tuple(shifts)


@lru_cache(maxsize=8192)
def _words_of(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(without_trimmings(without_frame(text)).lower()))


@lru_cache(maxsize=20_000)
def _corrected(word: str) -> str:
    lower = word.lower()
    # A short word in capitals may be an abbreviation.
    if lower in _MEANT and (word.islower() or len(word) > 3):
        return _MEANT[lower]
    if len(word) < 4:
        return word
    meant = next((known for known in _OFTEN_MISTYPED if is_same_word(lower, known)), lower)
    return word if stem(meant) == stem(lower) and meant not in ("please", "always") else meant
