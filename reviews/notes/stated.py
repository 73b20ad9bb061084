"""Reads the check that a lesson's words plainly state. No correction can bear it out, so only a plain order
counts, and a person decides."""

from collections.abc import Iterator

import regex

from reviews.notes.cues import FILLER, HIDDEN, any_case, hidden, quotations_in
from reviews.notes.points import points_of
from reviews.notes.reading import BLANK, about
from reviews.notes.shapes import forms_in, lengths_in
from reviews.notes.situations import situation_in
from workspaces.memory.checks import Check, Kind

_LONGEST = 400
_NOT = r"(?:don't|do not|never)(?: ever)?"
_OUTPUT = r"(?:it|(?:the |every |each |all |your )?(?:repl|answer|summar|message|e-?mail|response|output)\w*)"
_QUOTED = rf"{HIDDEN}++"
_EITHER = rf"(?P<words>{_QUOTED}(?:(?:,|,? n?or) {_QUOTED})*+)"
_ALL = rf"(?P<words>{_QUOTED}(?:(?:,|,? and) {_QUOTED})*+)"
_ANY = rf"(?P<words>{_QUOTED}(?:(?:,|,? n?or|,? and) {_QUOTED})*+)"
_NAMED = r"(?:the (?:words?|phrases?|terms?):? )"
_SAY = r"(?:say|use|write|mention|include|add)"
_OPEN = rf"(?:open|start|begin)(?: {_OUTPUT})? with:?"
_CLOSE = rf"(?:(?:end|close|finish)(?: {_OUTPUT})? with|sign(?: {_OUTPUT})?(?: off)? (?:with|as)):?"


def _order(words: str) -> regex.Pattern[str]:
    """Compile a whole order. Only a reason may follow it, since anything else may limit it."""
    everywhere = rf"(?: (?:anywhere|at all|every time|in {_OUTPUT}))?(?:,? please)?"
    return any_case(rf"{FILLER}*(?:{words}){everywhere}(?:,? (?:because|since) [^.]*)?[.!]?")


_WORDINGS: list[tuple[Kind, regex.Pattern[str]]] = [
    ("never_opens", _order(f"{_NOT} {_OPEN} {_EITHER}")),
    ("never_closes", _order(f"{_NOT} {_CLOSE} {_EITHER}")),
    ("opens", _order(f"(?:always )?{_OPEN} {_EITHER}")),
    ("closes", _order(f"(?:always )?{_CLOSE} {_EITHER}")),
    ("never", _order(f"(?:{_NOT} {_SAY}|avoid|no) {_NAMED}?{_ANY}")),
    (
        "never",
        _order(rf"(?:{_NOT} {_SAY}|avoid) {_NAMED}(?P<words>[\w'-]++(?:(?:,|,? n?or|,? and) [\w'-]++)*?)"),
    ),
    ("never", _order(f"(?:always )?{_SAY} {_QUOTED},? (?:not|never|instead of|rather than) {_ANY}")),
    ("always", _order(f"always {_SAY} {_NAMED}?{_ALL}")),
]
_AMOUNT = r"[\w,-]++(?: (?:to|hundred|short) ?[\w-]*+)? (?:words?|characters|sentences?|paragraphs?|lines?)"
_BOUND = (
    r"(?:under|below|within|at (?:most|least)|(?:no more|no fewer|no longer|fewer|less) than|max(?:imum)?)"
)
_LENGTH = _order(
    rf"(?:(?:(?:keep|limit) {_OUTPUT}|stay|write|use|answer|reply)(?: to| in)? )?"
    rf"(?:{_BOUND} {_AMOUNT}|{_AMOUNT},? (?:at (?:most|least)|max(?:imum)?|or (?:fewer|less)))"
    rf"|(?:keep|limit) {_OUTPUT} to {_AMOUNT}|{_NOT} (?:exceed|go over|(?:write|use) more than) {_AMOUNT}"
)
# With another word, as in "no links to competitors", it forbids only some of them.
_FORM = (
    r"(?:(?:bullet(?:ed)? |numbered )?lists|bullet(?: point)?s|headings|bold(?: text)?|emojis?|links|tables"
    r"|(?:exclamation|question) (?:marks|points)|code blocks|markdown|semicolons|em.dashes|parentheses"
    r"|hashtags)"
)
_BAN = _order(rf"(?:no|avoid|{_NOT} (?:use|include|add))(?: any)? (?P<form>{_FORM})")


def stated_in(lesson: str) -> tuple[Check, str] | None:
    """Give the check that a lesson of one point states, with the situation that it names or ""."""
    if len(lesson) > _LONGEST or len(points_of(lesson)) != 1:
        return None
    when, order = situation_in(" ".join(lesson.split()))
    check = next(_checks_in(regex.sub(r" +(?=[.!]\Z)", "", order.strip(" ,:"))), None)
    return (check, when) if check else None


def _checks_in(order: str) -> Iterator[Check]:
    bare = hidden(order)
    for kind, pattern in _WORDINGS:
        if found := pattern.fullmatch(bare):
            said = order[slice(*found.span("words"))]
            phrases = [words for *_, words in quotations_in(said)] or regex.split(
                r",? (?:n?or|and) |, ", said
            )
            if not any(map(BLANK.search, phrases)):
                yield from about(kind, (regex.sub(r"(?<=\w)[.,]\Z", "", each) for each in phrases))
    if _LENGTH.fullmatch(bare):
        yield from lengths_in(regex.split(r"(?i) (?:because|since) ", bare)[0])
    if found := _BAN.fullmatch(bare):
        yield from forms_in(f"no {found['form']}", english=True)
