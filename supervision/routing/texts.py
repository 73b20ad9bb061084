"""Cuts missions and requests into the pieces that are compared."""

import re

from foundation.llm.similarity import content_words, passages

EXCERPT = 4_000
MOST_PHRASES = 80
MOST_PARTS = 12
_GAP = "\n[…]\n"
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。\uff01\uff1f])|\n")
_NEXT_PART = re.compile(r"[,;]? and (?:also|then) |[,;] (?:also|then),? ")
_CLAUSE_END = re.compile(r"[,:;、\uff0c\uff1a\uff1b]")
_CONJUNCTION = re.compile(r"\b(?:and|or)\b")
_BULLET = re.compile(r"^[ \t]*(?:[-*•]|\(?\d{1,2}[.)])[ \t]+", re.MULTILINE)
# What the worker is told not to do, as against “parcels that never arrive”.
_EXCLUSION = re.compile(
    r"(?:(?:^|[,;] |\b(?:you|but|and) )(?:never|do not|don['\u2019]t)|\b(?:but not|except))\b.*",
    re.IGNORECASE,
)
# All e-mails are alike in these, so they would make any two look like the same request.
_COURTESY = re.compile(
    r"""^[> \t]*(?:(?:From|To|Cc|Sent|Date):\ .*|(?:Dear|Hi|Hello)\b[^\n.?,]{0,30},[ \t]*$)
    |\b(?:I\ )?hope\ (?:you|this|all)\b[^\n.!]{0,60}\b(?:well|weekend|good)\b[^\n.!]{0,40}[.!]
    |\b(?:thank(?:s|\ you)\ (?:so\ much|very\ much|in\ advance|for\ your)|let\ me\ know\ if\ you
        |sorry\ for\ the\ (?:long|late|delay)|look(?:ing)?\ forward\ to)\b[^\n.!,?]{0,50}[.!,]""",
    re.MULTILINE | re.VERBOSE | re.IGNORECASE,
)
_SIGNATURE = re.compile(
    r"^[> \t]*(?:(?:best|kind|warm) (?:regards|wishes)|regards|best|(?:yours )?sincerely|cheers|thanks|--)"
    r"[, ]*\n(?:.+\n?){0,8}(?:\n+.*\bconfidential\b.*)?",
    re.MULTILINE | re.IGNORECASE,
)


def excerpt(text: str, length: int = EXCERPT) -> str:
    """The start and the end, which is where people say what they want."""
    if len(text) <= length:
        return text
    tail = length // 4
    return text[: length - tail - len(_GAP)] + _GAP + text[-tail:]


def gist(text: str) -> str:
    """What is compared of a request or a sample."""
    if "\n" not in text:
        return excerpt(text)
    short = excerpt(text, 2 * EXCERPT)
    return excerpt(_COURTESY.sub("", _SIGNATURE.sub("", short)).strip() or short)


def phrases_of(name: str, mission: str) -> list[str]:
    """The mission as a whole, and then each thing that it lists, since a request is about one of them."""
    sentences = [_EXCLUSION.sub("", sentence) for sentence in sentences_of(mission)]
    clauses = [clause for sentence in sentences for clause in _CLAUSE_END.split(sentence)]
    items = [item for clause in clauses for item in _CONJUNCTION.split(clause)]
    phrases = distinct([phrase.strip(" .") for phrase in (*clauses, *items)])
    if len(phrases) > MOST_PHRASES:
        phrases = distinct([*phrases[: MOST_PHRASES // 2], *_spread(distinct(sentences), MOST_PHRASES // 2)])
    return list(dict.fromkeys([f"{name}: {' '.join(sentences)}"[:EXCERPT], *phrases]))


def parts_of(text: str) -> list[str]:
    """Sentences, or passages where there are too many of those."""
    parts = distinct([part for sentence in sentences_of(text) for part in _NEXT_PART.split(sentence)])
    return parts if len(parts) <= MOST_PARTS else _spread(passages(text), MOST_PARTS)


def sentences_of(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(_BULLET.sub("", text)) if sentence.strip()]


def distinct(texts: list[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if content_words(text)]


def _spread(texts: list[str], count: int) -> list[str]:
    if len(texts) <= count:
        return texts
    return [texts[index * (len(texts) - 1) // (count - 1)] for index in range(count)]
