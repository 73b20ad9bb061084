"""Proposes a check for each point of a note. The correction decides: a check must fail the output that was
corrected and pass the corrected one. A wrong check is much worse than none, so in doubt there is none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import regex

from foundation import limits
from reviews.notes.correction import Correction
from reviews.notes.cues import (
    CLOSING,
    EVERYWHERE,
    FILLER,
    FORBIDDING,
    OPENING,
    ORDER,
    VERB,
    any_case,
    cue,
    hidden,
    is_empty,
    stems_of,
    words_of,
)
from reviews.notes.ends import edited_ends, ends
from reviews.notes.phrases import demanded, forbidden, is_style, perhaps_forbidden
from reviews.notes.points import Point
from reviews.notes.reading import PointReading, about
from reviews.notes.shapes import forms_in, lengths_in
from reviews.notes.situations import situation_in
from workspaces.memory.checked_text import CheckedText, Phrase, Words
from workspaces.memory.checks import Check

_THIS_TASK = cue(
    r"(?<!\b(?:we|our|around|never|always)\b.{0,80})here|this (?:time|one|once|case|ticket)|"
    r"(?:for|to) this (?:customer|client|paper)|(?:cases?|ones?|\w+s) like th(?:is|ese)"
    r"|(?:these|those|such) (?:cases|ones|situations)|th(?:is|at) (?:kind|sort|type) of "
    r"(?!word|phras|lang)\w+"
)
# It argues from the person or the matter at hand.
_THIS_CASE = cue(
    r"s?he|him|h(?:is|er)|this (?:customer|client|user|person|account|order)|for such an?"
    r"|(?:as|since|because) (?:it|this)(?:'s| is| was) about|(?:the|that) (?:link|url|table)"
)
# A check knows no exceptions, and cannot allow a thing without demanding it.
_NOT_ALWAYS = cue(
    r"unless|(?<!no )except|over.?us(?:e|ing)|once is|(?:is|'s|are|'re|it's) (?:fine|ok|okay|allowed) to"
    r"|(?:not|don't) have to|(?:no need|not|don't)\b[^.,;]{0,80} every time"
)
_DATE = cue(
    r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|june|july|august"
    r"|(?:septem|octo|novem|decem)ber"
)
_EVERY_TASK = cue(
    r"ever|everywhere|(?:every|all|each)(?: single| our)? (?:repl|answer|summar|message|e-?mail|response)\w*"
)
_ORDER = any_case(ORDER)
_FACT = cue(
    r"wrong|incorrect|inaccurate|untrue|false|typo|mistake|misspel\w+|actually|"
    r"(?:her|his|their|the|customer's) (?:sur)?name"
    r"|(?:he|she|they) (?:said|asked|wrote|is|was|has|ordered|paid)|"
    r"(?:is|are|was|were|it's|be|takes?|costs?)\b[^.;]{1,50}\b(?:not|rather than|instead of)"
)
_OF_WORDING = cue(
    r"say(?:ing)?|words?|phrase|terms?|write|use|call|prefer|sounds?|tone|style|spelling|we|our"
)
_SHORTER = cue(r"too (?:long|wordy|verbose)|short(?:er|en)?|brief(?:er)?|concise|trim|cut it down|rambl\w+")


@dataclass(frozen=True)
class Proposal:
    check: Check
    # False where nothing in the point says that it is for more than tasks like this one.
    is_general: bool = True


def checks_for(
    points: Sequence[Point],
    before: str,
    after: str,
    *,
    task: str,
    quoted: Sequence[str] = (),
    candidates: Sequence[Check] = (),
) -> list[Proposal | None]:
    """Propose a check for each point. `quoted` are the passages that the reviewer quoted, and `candidates`
    are checks that a model suggested. No two points get the same check."""
    correction = Correction(before, after, task)
    proposals: list[Proposal | None] = []
    taken = set()
    for point in points:
        reading = PointReading(situation_in(point.text)[1], correction, quoted if len(points) == 1 else ())
        fitting = (
            each
            for each in _proposals(reading, candidates)
            if (each.check.key, point.when) not in taken and correction.bears_out(each.check)
        )
        if proposal := next(fitting, None):
            taken.add((proposal.check.key, point.when))
            if not point.when and _is_for_such_tasks(reading, proposal.check):
                proposal = Proposal(proposal.check, is_general=False)
        proposals.append(proposal)
    return proposals


def _is_for_such_tasks(reading: PointReading, check: Check) -> bool:
    """Say whether a point that names no situation still hints at one, even if it says "always"."""
    bare = reading.bare
    if _EVERY_TASK.search(bare):
        return False
    if _THIS_TASK.search(bare) and (check.kind == "always" or not cue("this (?:time|one)").search(bare)):
        return True
    if not EVERYWHERE.search(bare) and _suits_one_case(reading, check):
        return True
    # It speaks of the task's own matter: "Lost cards: end with the hotline."
    label = regex.match(r"[^:.,]{1,40}(?=:)", bare)
    is_content = check.kind == "always" and not OPENING.search(bare) and not CLOSING.search(bare)
    if is_content and cue(
        r"when\w*|if(?! possible| you)|cases?|for(?! (?:more|further|example|help|details))"
    ).search(bare):
        return True
    context = bare if is_content else label[0] if label and not _ORDER.match(bare) else ""
    matter = stems_of(context) - stems_of(" ".join(check.phrases))
    return bool(matter) and not matter.isdisjoint(reading.correction.task_stems)


def _suits_one_case(reading: PointReading, check: Check) -> bool:
    """Say whether a point gives a reason, or asks for words or a form, that another task need not share."""
    bare = reading.bare
    is_habit = check.kind == "never" and any(map(is_style, check.phrases))
    if _THIS_CASE.search(bare) and not (is_habit or cue("we|our").search(bare)):
        return True
    if check.kind == "form" and check.present:
        return bool(cue(r"the (?!repl|answer|summar|output|text|whole)\w+").search(bare))
    if check.kind == "closes" and not cue(r"sign\w*|we|our").search(bare):
        return not reading.correction.changes_the_sign_off and any(map(reading.names_its_task, check.phrases))
    return check.kind == "opens" and words_of(check.phrases[0])[:1] in (["yes"], ["no"])


def _proposals(reading: PointReading, candidates: Sequence[Check]) -> Iterator[Proposal]:
    """Yield what the point may mean, the surest first."""
    bare = reading.bare
    if _NOT_ALWAYS.search(bare):
        return
    is_rule = bool(EVERYWHERE.search(bare))
    is_fact = _fixes_a_fact(reading)
    yield from map(Proposal, ends(reading))
    yield from map(Proposal, lengths_in(bare))
    if not is_fact:
        yield from map(Proposal, forbidden(reading))
    for check in forms_in(bare, english=reading.english):
        is_content = check.present and check.form in (
            "links",
            "questions",
            "code",
            "tables",
            "numbered",
            "lists",
        )
        yield Proposal(check, is_rule or not is_content or bool(CLOSING.search(bare)))
    if is_fact:
        return
    is_at_an_end = bool(OPENING.search(bare) or CLOSING.search(bare))
    yield from map(Proposal, edited_ends(reading))
    for check in perhaps_forbidden(reading):
        is_wording = not reading.english or _OF_WORDING.search(bare) or any(map(is_style, check.phrases))
        is_habit = " " in check.phrases[0] and not reading.correction.is_in_task(check.phrases[0])
        yield Proposal(
            check, is_rule or bool(is_wording or (is_habit and cue(f"{FORBIDDING}|stop").match(bare)))
        )
    sign_off = Words(reading.correction.new_sign_off if "\n" in reading.correction.new_sign_off else "")
    for check in demanded(reading):
        yield Proposal(
            check, is_rule or is_at_an_end or any(sign_off.has(Phrase(each)) for each in check.phrases)
        )
    for check in candidates:
        if _is_grounded(check, reading):
            demands = check.kind == "always" or (check.kind in ("pattern", "form") and check.present)
            yield Proposal(check, is_rule or not demands)


def _fixes_a_fact(reading: PointReading) -> bool:
    """Say whether the point puts right what one output said, rather than how outputs are worded."""
    bare, correction = reading.bare, reading.correction
    if EVERYWHERE.search(bare) or OPENING.search(bare) or CLOSING.search(bare):
        return False
    phrases = [each for _, some in reading.lists for each in some]
    if any(map(correction.removed, _DATE.findall(reading.text))):
        return True
    swapped = regex.findall(r"\d+", reading.text)
    if any(map(correction.removed, swapped)) and any(map(correction.added, swapped)):
        return True
    names = [
        each for each in phrases or regex.findall(r"(?<=\w,? )\p{Lu}\p{Ll}+", reading.text) if each.istitle()
    ]
    if any(correction.added(each) and correction.is_in_task(each) for each in names):
        return True
    return (
        bool(_FACT.search(bare))
        and not _OF_WORDING.search(bare)
        and not any(is_style(each) or is_empty(each) for each in phrases)
        and (
            not phrases
            or bool(cue(r"wrong|incorrect|inaccurate|untrue|false|typo|name").search(bare))
            or any(correction.added(each) and correction.is_in_task(each) for each in phrases)
        )
    )


def _is_grounded(check: Check, reading: PointReading) -> bool:
    """Say whether a model's check is about this point. An edit bears out many that nobody asked for."""
    said = Words("\n".join([reading.text, *reading.quoted]))
    if check.kind == "length":
        return all(said.has(Phrase(str(each))) for each in (check.most, check.least) if each)
    if check.kind == "pattern":
        return check.passes(CheckedText(reading.text)) is check.present
    if not check.phrases or any(map(is_empty, check.phrases)):
        return False
    named = [each for each in check.phrases if said.has(Phrase(each))]
    if check.wants_words:
        return len(named) == len(check.phrases) and not any(map(reading.correction.is_in_task, named))
    removed = [each for each in check.phrases if reading.correction.removed(each)]
    return all(each in named and not reading.correction.is_in_task(each) for each in removed)


def question_for(point: Point) -> Check | None:
    """Word a yes-or-no question for a point that is a standing order, and that one output can answer."""
    text = " ".join(situation_in(point.text)[1].split())
    bare = hidden(text)
    is_order = _ORDER.match(bare) or cue("should|must").search(bare)
    compares = cue(
        r"more|less|fewer|\w+er than|shorter|longer|again|better|redo|fix|edit|this|that one|above"
    )
    if (
        not is_order
        or len(words_of(text)) < 3
        or any(each.search(bare) for each in (compares, _THIS_TASK, _FACT))
    ):
        return None
    if regex.match(
        rf"(?i){FILLER}*(?:{FORBIDDING} )?{VERB} (?:it|that|them)\W*$|(?:remove|delete|cut|move) the", bare
    ):
        return None
    question = f"Does the output keep this rule: “{text.rstrip('.!')}”?"
    return Check(kind="question", question=question) if len(question) <= limits.PHRASE else None


def tightened(check: Check | None, point: Point, before: str, after: str, *, task: str) -> Check | None:
    """Make a lesson's check strict enough to catch an output that passed it and was corrected all the same.
    A lesson without one that asks again for less gets a limit between the two lengths."""
    correction = Correction(before, after, task)
    if check and check.passes(correction.before) is False:
        return None
    [fresh] = checks_for([point], before, after, task=task)
    options = _stricter(check, fresh.check if fresh else None, hidden(point.text), correction)
    return next(filter(correction.bears_out, options), None)


def _stricter(check: Check | None, fresh: Check | None, bare: str, correction: Correction) -> Iterator[Check]:
    if check and fresh:
        if check.kind == fresh.kind and check.kind in ("never", "always", "never_opens", "never_closes"):
            yield from about(check.kind, check.phrases + fresh.phrases)
        elif check.kind == fresh.kind == "length" and check.unit == fresh.unit:
            least, most = fresh.least or check.least, fresh.most or check.most
            yield (
                fresh
                if (least or 0) > (most or limits.OUTPUT)
                else Check(kind="length", unit=check.unit, least=least, most=most)
            )
        elif united := same_rule(check, fresh):
            yield united
            yield fresh
    if check and check.kind == "always" and len(check.phrases) == 1:
        yield from about("closes", check.phrases)
        yield from about("opens", check.phrases)
    if check and check.kind in ("never_opens", "never_closes"):
        yield from about("never", check.phrases)
    if not fresh and (check is None or (check.kind == "length" and check.most)):
        unit = check.unit if check else "words"
        was, now = correction.before.count(unit), correction.after.count(unit)
        least = check.least if check else None
        if check and was == check.most and was > (least or 1) and cue("under|below|than").search(bare):
            yield Check(kind="length", unit=unit, least=least, most=was - 1)
        elif _SHORTER.search(bare) and (least or 1) <= now < 0.9 * was and not any(lengths_in(bare)):
            yield Check(kind="length", unit=unit, least=least, most=(was + now) // 2)


def same_rule(a: Check, b: Check) -> Check | None:
    """Return the one check that stands for two which are the same rule in different words."""
    if a.key == b.key:
        return a
    if not a.phrases or not b.phrases:
        return None
    kinds = {a.kind, b.kind}
    if not (a.wants_words or b.wants_words):
        return _one_ban(a, b)
    if not (a.wants_words and b.wants_words) or kinds == {"opens", "closes"}:
        return None
    return next((strict for strict, loose in ((a, b), (b, a)) if _implies(strict, loose)), None)


def _one_ban(a: Check, b: Check) -> Check | None:
    covering = (
        wide
        for wide, narrow in ((a, b), (b, a))
        if wide.kind in ("never", narrow.kind) and all(_has(each, wide.phrases) for each in narrow.phrases)
    )
    if a.kind == b.kind:
        first, second = ({Phrase(each).key for each in check.phrases} for check in (a, b))
        if first & second and len(first | second) <= limits.PHRASES_A_CHECK:
            return next(about(a.kind, a.phrases + b.phrases))
    return next(covering, None)


def _implies(strict: Check, loose: Check) -> bool:
    """Say whether every output that passes one demand of wording passes the other."""
    if strict.kind != loose.kind and loose.kind != "always":
        return False
    samples = [" | ".join(strict.phrases)] if strict.kind == "always" else strict.phrases
    return all(loose.passes(CheckedText(each)) for each in samples)


def _has(text: str, phrases: Sequence[str]) -> bool:
    words = Words(text)
    return any(words.has(Phrase(each)) for each in phrases)


def is_scrap(lesson: str, *, output: str, task: str) -> bool:
    """Say whether a would-be lesson is only a piece of the output or of the task, such as a greeting."""
    words = words_of(lesson)
    if not words or regex.fullmatch(r"(?i)\W*(?:hi|hello|dear|hey)(?: [\w.]+){0,3}\W*", lesson):
        return True
    bare = hidden(lesson)
    is_rule = regex.match(rf"(?i){FILLER}*(?:{FORBIDDING}|always|no|(?!thank|please){VERB})\b", bare)
    speaks_to_reader = cue(r"your?|us|me|my").search(bare)
    if is_rule and not speaks_to_reader:
        return False
    for source in (Words(output).bare, Words(task).bare):
        if f" {' '.join(words)} " in source:
            return True
        triples = [f" {' '.join(words[place : place + 3])} " for place in range(min(len(words), 200) - 2)]
        if (
            not is_rule
            and bare == lesson
            and len(triples) > 3
            and sum(each in source for each in triples) >= 0.8 * len(triples)
        ):
            return True
    return False
