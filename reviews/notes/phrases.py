"""The checks of wording that a point of a note may mean: what never appears, and what always does."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import regex

from foundation import limits
from reviews.notes.cues import HIDDEN, STOP_WORDS, cue, is_empty, words_of
from reviews.notes.reading import (
    AGAINST,
    FOR_EXAMPLE,
    FORBIDDEN_WORDS,
    OBJECT,
    TOKEN,
    WORDS_IN_A_PHRASE,
    PointReading,
    about,
)
from reviews.notes.word_families import FAMILIES, STYLE_WORDS
from workspaces.memory.checked_text import Phrase, Words
from workspaces.memory.checks import Check

_FORBIDDEN_THINGS = regex.compile(
    rf"(?i)\b(?:{AGAINST} (?:mention\w*|includ\w+|add\w*|refer\w* to|(?:tell|ask|send|refer)\w* "
    r"(?:them|people|(?:the )?customers?)(?: to| that| you)?)|no(?: more)?|avoid|drop|cut(?: out)?"
    r"|remove|delete|lose|skip"
    rf"|ditch|leave out|rid of|replace|instead of|rather than|not|never)(?: the| all| that| any)*{OBJECT}"
)
_DISPLACED = regex.compile(
    rf"(?i)\b(?:say|use|write|call|prefer|it's(?=.*never))\b[^.;]{{1,40}}? "
    rf"(?:not|never|instead of|rather than)(?: an?)?{OBJECT}"
)
_EXAMPLES = regex.compile(
    r"(?i)(?:\(|: |\b(?:like|such as|e\.g\.) )(?:(?:like|such as|e\.g\.),? )?"
    r"(?P<words>[\w' -]{1,40}(?:, [\w' -]{1,40})+)"
)
_ABOUT_WORDING = cue(
    r"say\w*|said|words?|wording|phrase\w*|terms?|writ\w+|use|using|call\w*|spell\w*|sounds?|reads?"
    r"|banned|avoid"
    r"|stiff|formal|clich\w+|jargon|filler|robotic|prefer|tone"
)
# Words that the reviewer dictates without quotation marks.
_DICTATED = regex.compile(
    r"(?i)\b(?:always say|the (?:words|phrase)):? (?!that\b|sorry\b)((?:[\w'-]+ ){1,5}[\w'-]+)(?:[,.]|$)"
)
_ASKS_FOR = cue(
    r"mention\w*|tell\w*|told|remind\w*|point\w*|refer\w*|direct\w*|send|includ\w+|add\w*|say"
    r"|recommend\w*|suggest\w*"
    r"|advis\w+|offer\w*|link\w*|know|warn\w*|give|missing|forgot|needs?|(?:note|state|explain) that"
    r"|ask\w*|contain|invite|quote"
)
# These stand for something that is different in each task.
_VARIES = cue(
    r"names?|numbers?|dates?|amounts?|results?|data.?sets?|methods?|reasons?|details?|examples?"
    r"|steps?|findings?"
    r"|problems?|issues?|questions?|titles?|authors?|prices?|totals?|contributions?|limitations?|benchmarks?"
    r"|models?|approach|papers?|main|key|next|specific|exact|actual|time|figures?|context|information"
    r"|sources?"
)
_PRONOUN = cue("i|we|our|my")
_LITERAL = regex.compile(r"\w[.@/]\w{2}|\d{3}|[A-Z]-\d")


def forbidden(reading: PointReading) -> Iterator[Check]:
    """Yield the words that the point names as unwanted, with the rest of their family."""
    named = reading.unwanted or reading.objects(FORBIDDEN_WORDS)
    named = named or (reading.objects(_EXAMPLES) if reading.is_against else [])
    family = next((words for words in _families(reading) if any(map(reading.correction.removed, words))), ())
    phrases = [*(form for each in named for form in reading.forms(each)), *family]
    if not named:
        phrases += [
            each
            for each in reading.objects(_DISPLACED)
            if not regex.search(r"\d", each) and each not in STOP_WORDS
        ]
    yield from about("never", (each for each in phrases if not reading.correction.kept(each)))
    for each in named:
        # Only its capitals were wrong, which a phrase does not see.
        if len(each) < 60 and any(
            each != other and each.lower() == other.lower() for _, some in reading.lists for other in some
        ):
            yield Check(
                kind="pattern",
                pattern=rf"(?-i:\b{regex.escape(each, literal_spaces=True)}\b)",
                present=False,
            )


def perhaps_forbidden(reading: PointReading) -> Iterator[Check]:
    """Yield unwanted words that the point does not mark as words, so that they may be a task's matter."""
    things = [
        each for each in reading.objects(_FORBIDDEN_THINGS) if not is_empty(each) or _PRONOUN.fullmatch(each)
    ]
    yield from about(
        "never",
        (form for each in things for form in reading.forms(each) if not reading.correction.kept(form)),
    )
    if reading.is_against or _ABOUT_WORDING.search(reading.bare) or not reading.english:
        runs = [
            run for run in _runs(reading, reading.correction.before.own) if reading.correction.removed(run)
        ]
        yield from about("never", (each for each in runs if _stands_out(reading, each)))
        if cue(r"this|that|these|it").search(reading.bare) or not reading.english:
            passages = (each for each in reading.quoted if len(each.split()) <= WORDS_IN_A_PHRASE)
            yield from about(
                "never", (each.strip(" .,") for each in passages if reading.correction.removed(each))
            )


def demanded(reading: PointReading) -> Iterator[Check]:
    """Yield what the point asks an output to say."""
    for lead, phrases in reading.lists:
        fixed = [each for each in map(reading.longest_fixed, phrases) if each not in reading.unwanted]
        if cue(f"{FOR_EXAMPLE}|like").search(lead) or not fixed:
            continue
        if len(fixed) > 1 and regex.search(rf"{HIDDEN},? or {HIDDEN}", reading.bare):
            either = "|".join(regex.escape(each, literal_spaces=True) for each in fixed)
            if len(either) < limits.PHRASE // 2:
                yield Check(kind="pattern", pattern=rf"(?<!\w)(?:{either})(?!\w)")
        elif not reading.unwanted and not cue("instead").search(reading.bare):
            yield from about("always", fixed)
    if reading.lists or cue(r"(?:don'?t|do not|never)(?! forget)|stop|avoid").match(reading.bare):
        return
    yield from _demanded_without_quotes(reading)


def _demanded_without_quotes(reading: PointReading) -> Iterator[Check]:
    if (said := _DICTATED.search(reading.text)) and not any(map(reading.is_of_task, said[1].split())):
        yield from about("always", [said[1]])
    if cue(r"apologi[sz]e|apology|say sorry").search(reading.bare):
        yield Check(kind="pattern", pattern=r"\b(?:sorry|apolog)")
    if not reading.english:
        runs = [
            run for run in _runs(reading, reading.correction.after.whole) if reading.correction.added(run)
        ]
        yield from about(
            "always", sorted((run for run in runs if " " in run or _LITERAL.search(run)), key=len)[-1:]
        )
    elif asking := _ASKS_FOR.search(reading.bare):
        yield from about("always", _new_matter(reading, asking.end() if asking[0] != "missing" else 0))


def _new_matter(reading: PointReading, start: int) -> list[str]:
    """List the fewest words that show the matter which the point asks for and the edit added."""
    rest = rf"[.!?]\s|,? (?:because|so that|since) |\b(?:{FOR_EXAMPLE})\b|, like "
    sentence = regex.split(rest, reading.text[start:])[0]
    chunks = [
        " ".join(words)
        for run in _runs(reading, reading.correction.after.whole, sentence)
        for is_matter, words in groupby(run.split(), lambda word: not is_empty(word))
        if is_matter
    ]
    new = [
        each for each in chunks if reading.correction.added(each) and not reading.correction.is_in_task(each)
    ]
    if not new:
        stems = regex.findall(r"\b(\w{4,})ing\b", sentence)
        new = [each for stem in stems for each in (stem, f"{stem}e") if reading.correction.added(each)]
    new = [each for each in new if " " in each] or new if ":" in sentence else new
    if literal := [each for each in new if _LITERAL.search(each)]:
        return [
            " ".join(word for word in each.split() if regex.search(r"[\d.@/]", word)) for each in literal[:2]
        ]
    return [
        each for each in new if len(each) > 2 and not _VARIES.search(each) and not _ASKS_FOR.fullmatch(each)
    ][:2]


def _families(reading: PointReading) -> list[Sequence[str]]:
    """List the families that the point names, first those of which the edit left no word."""
    named = [words for name, words in FAMILIES if name.search(reading.bare)]
    gone = [words for words in named if not any(map(reading.correction.kept, words))]
    return [*gone, *(named if reading.is_against else [])]


def _runs(reading: PointReading, within: Words, text: str | None = None) -> Iterator[str]:
    """Yield the longest runs of the point's words that a text has, without empty words at their ends."""
    for clause in regex.split(r"[,;:.!?]\s|\n", reading.text if text is None else text):
        tokens, start = TOKEN.findall(clause), 0
        while start < len(tokens):
            end = start
            while end < min(len(tokens), start + WORDS_IN_A_PHRASE) and within.has(
                Phrase(" ".join(tokens[start : end + 1]))
            ):
                end += 1
            if full := [place for place in range(start, end) if not is_empty(tokens[place])]:
                yield " ".join(tokens[full[0] : full[-1] + 1])
            start = max(end, start + 1)


def _stands_out(reading: PointReading, run: str) -> bool:
    if reading.english:
        is_marked = _ABOUT_WORDING.search(reading.bare) and not reading.correction.is_in_task(run)
        return is_style(run) or bool(
            is_marked and reading.correction.picked_out(run) and not _VARIES.search(run)
        )
    return len(run) > 4 and reading.correction.picked_out(run) and not reading.correction.is_in_task(run)


def is_style(phrase: str) -> bool:
    """Say whether a phrase is a habit of style rather than a task's matter."""
    adverb = regex.fullmatch(r"(?i)(?!month|week|year|quarter|supp|app|fami)\w{4,}ly", phrase)
    return bool(adverb) or not STYLE_WORDS.isdisjoint([phrase.casefold(), *words_of(phrase)])
