"""Checks that a lesson which a model worded really says what the reviewer did.

A false alarm costs little, since the note then stays as the reviewer wrote it.
"""

import re

from foundation.llm.embeddings import embedder
from foundation.llm.similarity import content_words

# A cosine. A terse note and a fair rewording of it can be far apart.
REWORDING = 0.3
SAME_SUBJECT = 0.55
COPIED_WORDS = 5

_TERM = re.compile(r"\w+(?:[-./:@,]\w+)*|[%$€£¥]")
_VALUE = re.compile(r"[\d./:@_%$€£¥]")
_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_PROHIBITION = re.compile(r"(?:^|[.!?;:,]\s+|please\s+)(?:never|do not|don['\u2019]t|avoid|stop|no)\b", re.I)
_NEGATION = re.compile(
    r"\b(?:never|not|no|avoid|stop|without|omit|remove|skip|drop|cut|leave|instead|rather|only|too|less|fewer)\b"
    r"|n['\u2019]t\b",
    re.I,
)


def rewords(lesson: str, note: str, *, task: str) -> bool:
    """Whether the lesson is on the note's subject, keeps its values and adds none, and is not just the note
    cut short. It may leave out what the task itself says, such as a customer's name."""
    ours, theirs = content_words(lesson), content_words(note)
    return (
        _is_related(lesson, note, REWORDING)
        and not (_turns_round(lesson, note) or _turns_round(note, lesson))
        and _values(lesson) <= _terms(note)
        and _values(note) <= _terms(lesson) | _terms(task)
        and bool(ours - theirs or theirs <= ours | content_words(task))
    )


def is_same_subject(lesson: str, older: str) -> bool:
    return _is_related(lesson, older, SAME_SUBJECT)


def covers(note: str, older: str) -> bool:
    """Whether replacing `older` loses nothing: the note has its words, but for one that it swaps."""
    ours, theirs = content_words(note), content_words(older)
    return bool(ours & theirs) and len(theirs - ours) <= min(1, len(ours - theirs))


def quotes_a_change(quote: str, changed: list[str]) -> bool:
    """An edit has no words to compare a lesson with, so the model must point at a real change."""
    quote = " ".join(_words(quote)) or quote.strip()
    pieces = [" ".join(_words(text)) or text.strip() for text in changed]
    return bool(quote) and any(quote in piece or (len(piece) > 3 and piece in quote) for piece in pieces)


def is_planted(lesson: str, *, untrusted: str, feedback: str) -> bool:
    """Whether it repeats a passage of the task or the output that the reviewer did not touch."""
    return bool(_phrases(lesson) & _phrases(untrusted) - _phrases(feedback))


def _is_related(lesson: str, other: str, least_cosine: float) -> bool:
    return _shares_words(lesson, other) or _cosine(lesson, other) >= least_cosine


def _terms(text: str) -> set[str]:
    return {term.casefold() for term in _TERM.findall(text)}


def _values(text: str) -> set[str]:
    """Numbers, names, codes and formats: terms with a digit, a sign, or a capital that opens no sentence."""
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
