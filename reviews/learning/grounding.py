"""Tells whether a model's lesson says what the reviewer did, and nothing that the task has slipped in."""

import re

from foundation.llm.similarity.embeddings import embedder
from foundation.llm.similarity.words import STOP_WORDS, content_words
from workspaces.privacy.identifiers import PLACEHOLDER

# A cosine. A terse note and a fair rewording of it can be far apart.
REWORDING = 0.3
COPIED_WORDS = 5
WHEN_WORDS = 12
TERMS_FROM_CODE = 3

_TERM = re.compile(r"\w+(?:[-./:@,]\w+)*|[%$€£¥]")
_VALUE = re.compile(r"[\d./:@_%$€£¥]")
_ADDRESS = re.compile(r"[/@]")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")


def rewords(lesson: str, note: str, *, task: str) -> bool:
    """Whether the lesson is on the note's subject, keeps its values and adds none, and is not just the note
    cut short. It may leave out what the task itself says, such as a customer's name."""
    ours, theirs = content_words(lesson), content_words(note)
    return (
        (_shares_words(lesson, note) or _cosine(lesson, note) >= REWORDING)
        and _values(lesson) <= _terms(note)
        and _values(note) <= _terms(lesson) | _terms(task)
        and bool(ours - theirs or theirs <= ours | content_words(task))
    )


def rewords_with_code(lesson: str, note: str, code: str, *, task: str) -> bool:
    """Whether it rewords a comment. It may name a little of the code that the comment only points at."""
    taken = (_terms(lesson) & (_terms(code) | set(_words(code)))) - _terms(note) - STOP_WORDS
    return (
        len(taken) <= TERMS_FROM_CODE
        and not any(_ADDRESS.search(term) for term in taken)
        and _shares_words(lesson, f"{note} {' '.join(taken)}")
        and bool(content_words(lesson) & content_words(note))
        and _values(lesson) <= _terms(note) | taken
        and _values(note) <= _terms(lesson) | _terms(task) | _terms(code)
    )


def quotes_a_change(quote: str, changed: list[str]) -> bool:
    """Whether the model points at a real change, since an edit has no words to compare a lesson with."""
    quote = " ".join(_words(quote)) or quote.strip()
    pieces = [" ".join(_words(text)) or text.strip() for text in changed]
    return bool(quote) and any(quote in piece or (len(piece) > 3 and piece in quote) for piece in pieces)


def names_a_situation(when: str, note: str, *, task: str) -> bool:
    """Whether it is short, mostly in words of the note or the task, and holds none of the task's values."""
    ours = content_words(when)
    return (
        2 * len(ours & content_words(f"{note} {task}")) > len(ours)
        and len(when.split()) <= WHEN_WORDS
        and _values(when) <= _terms(note)
        and not is_planted(when, untrusted=task, feedback=note)
        and not PLACEHOLDER.search(when)
    )


def is_planted(lesson: str, *, untrusted: str, feedback: str) -> bool:
    """Whether it repeats a passage of the task or the output that the reviewer did not touch."""
    return bool(_phrases(lesson) & _phrases(untrusted) - _phrases(feedback))


def _terms(text: str) -> set[str]:
    return {term.casefold() for term in _TERM.findall(text)}


def _values(text: str) -> set[str]:
    """Find numbers, names and codes: terms with a digit, a sign, or a capital that opens no sentence."""
    terms = (term for sentence in _SENTENCE_END.split(text) for term in enumerate(_TERM.findall(sentence)))
    return {
        term.casefold()
        for place, term in terms
        if _VALUE.search(term) or (len(term) > 1 and any(map(str.isupper, term[0 if place else 1 :])))
    }


def _shares_words(lesson: str, other: str) -> bool:
    ours, theirs = content_words(lesson), content_words(other)
    shared = len(ours & theirs)
    return shared > 0 and shared >= len(ours) / 4 and shared >= min(len(ours), len(theirs)) / 3


def _cosine(first: str, second: str) -> float:
    model = embedder()
    return float(model.embed([first, second]).prod(axis=0).sum()) if model else 0


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = _words(text)
    return {tuple(words[start : start + COPIED_WORDS]) for start in range(len(words) - COPIED_WORDS + 1)}
