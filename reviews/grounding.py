"""Checks that a lesson which a model worded really says what the reviewer did."""

import re

from foundation.llm.similarity import content_words

_PROHIBITION = re.compile(
    r"(?:^|[.!?;:,]\s+|please\s+)(?:never|do not|don['\u2019]t|avoid|stop|no)\b", re.IGNORECASE
)
_NEGATION = re.compile(
    r"\b(?:never|not|no|avoid|stop|without|omit|remove|skip|drop|leave|instead|rather|only)\b|n['\u2019]t\b",
    re.IGNORECASE,
)


def says_the_same(lesson: str, note: str) -> bool:
    """A false alarm costs little, since the note then stays as the reviewer wrote it."""
    ours, theirs = content_words(lesson), content_words(note)
    shared = len(ours & theirs)
    # Mostly new words would mean that it came from somewhere else, such as the output under review.
    is_related = shared > 0 and shared >= len(ours) / 4 and shared >= min(len(ours), len(theirs)) / 3
    return is_related and not _drops_prohibition(lesson, note) and not _drops_prohibition(note, lesson, 2)


def rests_on_edit(lesson: str, quote: str, changed: list[str], output: str) -> bool:
    """Without a note there are no words to compare, so the model must point at a real change."""
    quote = " ".join(quote.casefold().split())
    changed = [" ".join(text.casefold().split()) for text in changed]
    is_quoted = len(quote) > 1 and any(quote in text or (len(text) > 3 and text in quote) for text in changed)
    is_copied_from_output = lesson.casefold().rstrip(".") in output.casefold()
    return is_quoted and not is_copied_from_output and len(content_words(lesson)) >= 2


def _drops_prohibition(reworded: str, original: str, most_new_words: int | None = None) -> bool:
    is_close = (
        most_new_words is None or len(content_words(original) - content_words(reworded)) <= most_new_words
    )
    return is_close and bool(_PROHIBITION.search(original)) and not _NEGATION.search(reworded)
