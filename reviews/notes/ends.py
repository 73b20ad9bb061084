"""The checks of an opening or a closing that a point of a note may mean."""

from collections.abc import Iterator
from functools import partial

import regex

from foundation import limits
from reviews.notes.correction import sign_off_of
from reviews.notes.cues import CLOSING, OPENING, cue, is_empty, words_of
from reviews.notes.reading import (
    FOR_EXAMPLE,
    FORBIDDEN_WORDS,
    NO_NAME,
    TOKEN,
    WORDS_IN_A_PHRASE,
    PointReading,
    about,
)
from reviews.notes.word_families import GREETINGS
from workspaces.memory.checked_text import Phrase, Words
from workspaces.memory.checks import Check

_GREETING = regex.compile(rf"(?i)(?:{'|'.join(GREETINGS)}|hallo|bonjour|hola|ciao|guten tag|liebe)\b")


def ends(reading: PointReading) -> Iterator[Check]:
    """Yield the openings and closings that the point may want, or be against."""
    after, before = reading.correction.after.whole, reading.correction.before.whole
    # An example is one task's words, though that of a greeting shows how they all begin.
    lists = [
        phrases
        for lead, phrases in reading.lists
        if _GREETING.match(phrases[0]) or not cue(FOR_EXAMPLE).search(lead)
    ]
    if reading.lists and not lists:
        return
    is_opening, is_closing = OPENING.search(reading.bare), CLOSING.search(reading.bare)
    if is_opening or (reading.unwanted and _GREETING.match(after.text)):
        for phrases in [*lists, _spelled_out(reading, after, at_start=True)]:
            fixed = [_fixed_opening(reading, each) for each in phrases]
            yield from about("opens", fixed)
            yield from about("opens", (_as_written(each, after.text, at_start=True) for each in fixed))
    if is_closing or reading.correction.changes_the_sign_off:
        for phrases in [*lists, _spelled_out(reading, after, at_start=False) if is_closing else []]:
            fixed = [reading.fixed_parts(each)[-1].lstrip(",. ") for each in phrases]
            yield from about("closes", fixed)
            yield from about("closes", (_as_written(each, after.text, at_start=False) for each in fixed))
    if is_opening or is_closing:
        # The edit put it near the end or the start, beside a name or a greeting.
        yield from (
            check for phrases in lists for check in about("always", [reading.longest_fixed(phrases[0])])
        )
    if is_opening:
        yield from about(
            "never_opens",
            map(partial(_fixed_opening, reading), reading.unwanted or reading.objects(FORBIDDEN_WORDS)),
        )
        if reading.is_against and not lists:
            yield from about("never_opens", _spelled_out(reading, before, at_start=True))
    if is_closing:
        yield from about("never_closes", reading.unwanted)


def edited_ends(reading: PointReading) -> Iterator[Check]:
    """Yield what the edit did to a greeting or a sign-off that the point does not spell out."""
    before, after = reading.correction.before.whole.text, reading.correction.after.whole.text
    if cue(r"greet\w*|salutation|opener|opening|hello|address them").search(reading.bare):
        if _GREETING.match(after):
            if not cue(r"our|usual|standard|house|edit").search(reading.bare):
                yield from about("opens", GREETINGS)
            yield from about("opens", [_fixed_opening(reading, regex.split(r"[,!.\n]", after[:200])[0])])
        elif reading.is_against:
            yield from about("never_opens", GREETINGS)
    if cue(r"sign(?:ed|ing)?(?![ -](?:in|up))|signoffs?|signature|closing|footer").search(reading.bare):
        new, old = reading.correction.new_sign_off, sign_off_of(before)
        if new and reading.correction.added(new) and not reading.names_its_task(new):
            yield from about("closes", [new])
        elif reading.is_against:
            yield from about("never_closes", [old])
    elif CLOSING.search(reading.bare):
        # "End by asking if there is anything else" nearly spells out the sentence that the edit added.
        last = regex.split(r"(?<=[.!?])\s+|\n", after[-limits.PHRASE :])[-1]
        words, said = words_of(last), set(words_of(reading.text))
        if len(words) > 2 and sum(each in said for each in words) >= 0.75 * len(words):
            yield from about("closes", [last.rstrip(".!?")])


def _spelled_out(reading: PointReading, output: Words, *, at_start: bool) -> list[str]:
    """Find the longest run of the point's unquoted words that opens or closes an output."""
    tokens = list(TOKEN.finditer(reading.text))[:80]
    found = []
    for first, token in enumerate(tokens):
        is_announced = regex.search(
            r"(?i)(?:\b(?:with|as|say|saying|use|be|is|to|now)|[:\u2013—-])\s*$",
            reading.text[: token.start()],
        )
        if not is_announced and not (first and token[0][0].isupper()):
            continue
        for last in tokens[first : first + WORDS_IN_A_PHRASE]:
            run = reading.text[token.start() : last.end()]
            is_whole = regex.match(
                r"(?i)\s*(?:$|[^\w\s])| (?:and|not|instead|rather|from|every|each|on|in|at|please"
                r"|now|then|followed|plus|going|like)\b",
                reading.text[last.end() :],
            )
            words = " ".join(words_of(run))
            if (
                is_whole
                and (output.opens if at_start else output.closes)(Phrase(words))
                and (run[0].isupper() or not is_empty(run))
            ):
                # The output's own punctuation is the one to ask for.
                found.append(_as_written(run, output.text, at_start=at_start))
    return sorted(found, key=len)[-1:]


def _fixed_opening(reading: PointReading, phrase: str) -> str:
    """Cut an opening off where it starts to vary by task: "Hi Olga," gives "Hi"."""
    phrase = reading.fixed_parts(phrase)[0].strip()
    if (
        (greeting := _GREETING.match(phrase))
        and (name := regex.match(r",? (\p{Lu}\w+)", phrase[greeting.end() :]))
        and not NO_NAME.fullmatch(name[1])
    ):
        return greeting[0]
    for token in list(TOKEN.finditer(phrase))[1:]:
        if reading.is_of_task(token[0]):
            return phrase[: token.start()].rstrip(" ,#")
    return phrase


def _as_written(run: str, output: str, *, at_start: bool) -> str:
    if not run[:1].isalnum() and run in (output[:400] if at_start else output[-400:]):
        return run
    words = r"\W+".join(map(regex.escape, regex.findall(r"\w+", run)))
    found = words and regex.findall(words, output[:400] if at_start else output[-400:], regex.IGNORECASE)
    return str(found[0 if at_start else -1]) if found else run
