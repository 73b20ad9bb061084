"""Checks that a lesson which a model worded really says what the reviewer did.

A false alarm costs little, since the note then stays as the reviewer wrote it.
"""

import re

from foundation.llm.embeddings import embedder
from foundation.llm.similarity import content_words
from reviews.lesson_pairs import may_contradict, may_repeat

# Cosines. A terse note and a fair rewording of it can be far apart; two lessons that agree are not.
REWORDING = 0.3
REPETITION = 0.55
COPIED_WORDS = 5

_PROHIBITION = re.compile(r"(?:^|[.!?;:,]\s+|please\s+)(?:never|do not|don['\u2019]t|avoid|stop|no)\b", re.I)
_NEGATION = re.compile(
    r"\b(?:never|not|no|avoid|stop|without|omit|remove|skip|drop|cut|leave|instead|rather|only|too|less|fewer)\b"
    r"|n['\u2019]t\b",
    re.I,
)


def rewords(lesson: str, note: str) -> bool:
    return _agrees(lesson, note, REWORDING) and _numbers(lesson) <= _numbers(note)


def repeats(lesson: str, note: str, older: str) -> bool:
    """The note is checked too, since a model that takes it for a repeat gives the older lesson's words."""
    is_possible = may_repeat(lesson, older) and (not note or may_repeat(note, older))
    return is_possible and _agrees(older, lesson, REPETITION)


def contradicts(lesson: str, note: str, older: str) -> bool:
    is_related = _shares_words(lesson, older) or _cosine(lesson, older) >= REPETITION
    return is_related and may_contradict(lesson, older) and (not note or may_contradict(note, older))


def quotes_a_change(quote: str, changed: list[str]) -> bool:
    """An edit has no words to compare a lesson with, so the model must point at a real change."""
    quote = " ".join(_words(quote)) or quote.strip()
    pieces = [" ".join(_words(text)) or text.strip() for text in changed]
    return bool(quote) and any(quote in piece or (len(piece) > 3 and piece in quote) for piece in pieces)


def is_planted(lesson: str, *, untrusted: str, feedback: str) -> bool:
    """Whether it repeats a passage of the task or the output that the reviewer did not touch."""
    return bool(_phrases(lesson) & _phrases(untrusted) - _phrases(feedback))


def _agrees(lesson: str, other: str, least_cosine: float) -> bool:
    is_related = _shares_words(lesson, other) or _cosine(lesson, other) >= least_cosine
    return is_related and not _turns_round(lesson, other) and not _turns_round(other, lesson)


def _numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+", text))


def _shares_words(lesson: str, other: str) -> bool:
    ours, theirs = content_words(lesson), content_words(other)
    shared = len(ours & theirs)
    return shared > 0 and shared >= len(ours) / 4 and shared >= min(len(ours), len(theirs)) / 3


def _cosine(first: str, second: str) -> float:
    model = embedder()
    return float(model.embed([first, second]).prod(axis=0).sum()) if model else 0


def _turns_round(plain: str, prohibiting: str) -> bool:
    """Embeddings put "use bullets" beside "never use bullets"."""
    words = content_words(_PROHIBITION.sub(" ", prohibiting))
    is_same_subject = len(words & content_words(plain)) * 2 >= len(words)
    return is_same_subject and bool(_PROHIBITION.search(prohibiting)) and not _NEGATION.search(plain)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = _words(text)
    return {tuple(words[start : start + COPIED_WORDS]) for start in range(len(words) - COPIED_WORDS + 1)}
