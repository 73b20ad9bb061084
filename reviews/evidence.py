"""Holds what a model says of an output against the output itself."""

import re
from dataclasses import dataclass

from foundation.llm.types import Json
from foundation.text import one_line, storable
from reviews.models import Check, Result

QUOTE_CHARACTERS = 400
REASON_CHARACTERS = 400
PARROTED_WORDS = 4

_BULLET = re.compile(r"^(?:[-*•]|\d{1,2}[.)])\s+(?:\[[ xX]\]\s+)?")
_FORBIDS = re.compile(
    r"\b(?:no|not|none|nothing|never|neither|nor|without|avoids?|omits?|excludes?|free (?:of|from)"
    r"|leaves? out|kein\w*|nicht|ohne|sans|pas"
    r"|aucune?|sin|ning[uú]n\w*|nunca|sem|não|senza|non|geen|niet|zonder|не|без)\b"
    r"|n['\u2019]t\b|[不没無无]|ない|없",
    re.I,
)
_PLAIN_QUOTES = str.maketrans("\u2018\u2019“”", "''\"\"")


@dataclass(frozen=True)
class Criterion:
    text: str
    # It forbids something, so an output that meets it may have nothing to quote.
    allows_absence: bool = False


def criteria_in(text: str) -> list[Criterion]:
    lines = (_BULLET.sub("", line.strip()) for line in text.splitlines())
    return [Criterion(line, bool(_FORBIDS.search(line))) for line in dict.fromkeys(lines) if line]


def checked(criterion: Criterion, answer: Json | None, output: str) -> Check:
    """A claim whose evidence does not hold is unsure, whichever way it went."""
    if answer is None:
        return _unsure(criterion, "The model gave no single answer for it.")
    claimed = storable(answer["quote"]).strip()
    quote, result = _found(claimed, output), Result(answer["result"])
    if claimed and not quote:
        return _unsure(criterion, "The model quoted words that are not in the output.")
    if result == Result.MET and not quote and not criterion.allows_absence:
        return _unsure(criterion, "The model called it met, but quoted no evidence.")
    if result == Result.MET and _parrots(quote, criterion.text):
        return _unsure(criterion, "The only evidence is the output repeating the criterion.")
    return Check(
        criterion=criterion.text,
        result=result.value,
        quote=one_line(quote, QUOTE_CHARACTERS),
        reason=one_line(storable(answer["reason"]), REASON_CHARACTERS),
    )


def _unsure(criterion: Criterion, reason: str) -> Check:
    return Check(criterion=criterion.text, result=Result.UNSURE.value, quote="", reason=reason)


def _found(quote: str, output: str) -> str:
    """The quote if the output has it, give or take white space and the marks that a model puts round it."""
    text, quote = _plain(output), _plain(quote)
    for candidate in (quote, quote.strip("\"'`….").strip()):
        # Not the inside of a word or a number: "5" is no quote from "150".
        start = r"(?<![A-Za-z0-9])" if re.match(r"[A-Za-z0-9]", candidate) else ""
        end = r"(?![A-Za-z0-9])" if re.match(r"[A-Za-z0-9]", candidate[-1:]) else ""
        if candidate.strip(" .,;:'\"") and re.search(start + re.escape(candidate) + end, text):
            return candidate
    return ""


def _plain(text: str) -> str:
    return " ".join(text.translate(_PLAIN_QUOTES).split())


def _parrots(quote: str, criterion: str) -> bool:
    asked, quoted = (re.findall(r"\w+", text.casefold()) for text in (criterion, quote))
    adds_little = len(quoted) - len(asked) < PARROTED_WORDS
    return len(asked) >= PARROTED_WORDS and adds_little and " ".join(asked) in " ".join(quoted)
