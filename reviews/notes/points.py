"""Splits a reviewer's note into the separate points that it makes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import regex

from foundation import limits
from reviews.notes.cues import (
    CLOSING,
    FILLER,
    FORBIDDING,
    HIDDEN,
    NEGATIVE,
    OPENING,
    ORDER,
    VERB,
    any_case,
    cue,
    hidden,
    is_english,
    stems_of,
)
from reviews.notes.situations import situation_in
from reviews.notes.word_families import STYLE_WORDS

MOST_POINTS = 12
# A longer sentence is prose or a list, and looking for orders at each of its commas would be slow.
_LONGEST_SPLIT = 500


@dataclass(frozen=True)
class Point:
    # In the reviewer's own words.
    text: str
    # The situation that the note names for it, if any.
    when: str = ""


_ITEM = any_case(r"[ \t]*+(?:[-*+•\u2013][ \t]++|\(?(?:\d{1,2}|[a-h])[.)][ \t]++|・)")
_BREAK = any_case(
    r"(?<!\b(?:e\.g|i\.e|eg|et al|vs|mrs?|dr|approx|incl|z\.b|bzw|p\.s|(?<!')[^\W\di])\.|\.\.)"
    r"(?<=[.!?]\)?)(?!(?<=(?:max|min)\.) \d|(?<=etc\.) (?-i:\p{Ll}))\s++"
    r"|(?<=[。\uff01\uff1f])\s*+|(?<=\w|\ue000|\))(?:;\s++|\uff1b)|(?:^|[,;]?\s)\(?\d\)\s"
)
_ORDER = any_case(ORDER)
_HAS_ORDER = any_case(rf"(?:^|[,:?.] | so ){ORDER}")
_STYLE = cue("|".join(sorted(STYLE_WORDS)))
_RULE = cue(r"should\w*|must\w*|needs?|ha(?:ve|s) to|always|never|please|prefer|want|banned|(?:i|we)'d \w+")
_COUNT = r"(?:\d+|one|two|three|four|five|\w+ty|single)"
_LENGTH = cue(
    r"long|chatty|waffl\w+|short\w*|length\w*|wordy|brief|concise|verbose|rambl\w+|trim|limit|cut it down"
    rf"|{_COUNT}[ -](?:words?|sentences?|characters)|under \d+"
)
_FORM = (
    r"(?:emojis?|exclamation (?:mark|point)s?|bullet(?: point)?s?|headings|bold(?: text)?|links"
    r"|tables|em.dashes)"
)
_FAULT = cue(
    rf"too \w+|missing|forgot|wrong|typo|lacks?|\d+|max|tops|{HIDDEN}+|{_FORM}|takes?|costs?|avoid"
    r"|name is|apolog\w+"
    rf"|(?:first|third).person|the (?:word|phrase)|{_COUNT}[ -](?:words?|sentences?|paragraphs?)|(?<=, )not"
    r"|^you (?:didn't|did not|left|used|said|wrote)|^i (?:took|removed|cut|added|changed)"
)
# Says what the task is, for the sake of the rule that follows.
_SETS_THE_SCENE = any_case(
    r"(?:this|it)(?: one)?(?:'s| is| was) (?:about|an?(?! bit| little| lot))\b|(?:the|this) "
    r"(?:customer|client|user|paper)\b"
    r"|they(?:'ve| have| had|'re| asked| lost)\b|[^?]{4,50}\?$"
)
# Says only that something is lacking, which the next order supplies.
_NAMES_A_GAP = any_case(r"(?:the|our) \w+ is missing\.?|you (?:forgot|missed|left out) (?:the|our) \w+\.?")
_JOINT = any_case(r",? (?:and(?!(?<=\d and) \d)|but|plus|&) |,? (?=also\b)|, | [-\u2013—] |—")
_STARTS_RULE = any_case(
    rf"(?!never (?:with|as|by|{HIDDEN})){ORDER}|{FILLER}*"
    rf"(?:(?:the|our|it|they|each|every|replies|summaries)\b[^,]{{0,30}} (?:should|must|needs?|is missing)\b"
    rf"|(?:it's |it is |way |far )?too \w|(?:under )?{_COUNT} (?:words|sentences?|paragraph)\b"
    r"|(?:when|whenever|if|for) [^,]+, )"
)
_CHATTER = any_case(
    r"(?!(?:please )?(?:fix|change) the\b)"
    r"(?:\W*+(?:thanks?(?: you)?|thx|cheers|hi|hello|hey|ok(?:ay)?|good|great|nice|fine|nearly|almost|close"
    r"|there|much|better|looks?|job|work|overall|otherwise|very|really|pretty|well|done|not bad"
    r"|not quite|so far"
    r"|this|that|it|is|'s|the|rest|content|a|lot|start|draft|effort|try|mostly|but|just|few|some"
    r"|couple|of|two"
    r"|three|four|several|one|more|small|minor|quick|things?|points?|notes?|fixes|changes|edits|tweaks|nits"
    r"|issues|problems|comments|though|please|again|see|my|edit|i|fixed|edited|made|have|'ve|for|now|all|and"
    r"|feedback|thoughts|on|reply|summary|here|are|to|fix|change|house|style|rules?|reminders?"
    r"|remember|also|danke|merci|gracias|grazie|bien|gut|fast)\b)++\W*+$"
)
_LEANS_BACK = any_case(
    r"\(|(?:because|since|so(?= \w)|otherwise|e\.g|i\.e|for (?:example|instance)|such as|like"
    r"|something like|example"
    r"|then|after that|afterwards|unless|except|not|or|rather|instead|that way|that means"
    r"|that includes|same for"
    r"|das|es|sonst|weil|ça|cela|c'est|sinon|car|porque|eso|suena|por ejemplo|par exemple|zum beispiel)\b"
    r"|(?!.*\binstead of\b).*\b(?:instead|stattdessen|plutôt)\b"
)
_REASON = any_case(r"(?:it|that|this|they|those|these)\b")
_REPLACEMENT = any_case(
    rf"{FILLER}*(?:(?:say|use|write|put|prefer|try|it's|we say|call (?:it|them)"
    rf"|we (?:use|prefer|write)|(?:our|the)(?: \w+)? (?:word|term|phrase|spelling) is) "
    rf"(?:{HIDDEN}+|(?:(?<=say )\w+ )?\w+\W*$)"
    r"|(?:write|use|keep|stick)\b.{0,20}\b(?:prose|plain|full sentences|paragraphs?)\b)"
)
_BACK_REFERENCE = any_case(
    rf"{FILLER}*(?:we )?(?:{FORBIDDING} )?(?:drop|cut|remove|delete|avoid|say|use|do|lose|leave|take"
    r"|fix|add|stop|skip)"
    r"(?: using)? (?:it|that|this|them|those|the (?:old|previous|last) one)(?: \w+){0,2}\W*$"
)
_PROCEDURE = cue(r"steps|order|procedure|process|sequence|structure|template|format|layout|like this")
_DROPPED_START = any_case(r"^(?:(?:and|but|also|oh|plus|finally|lastly|secondly|ps)\b[,:.]? )+")


def points_of(note: str) -> list[Point]:
    """List a note's points. One that makes a single point comes back as it was written."""
    english = is_english(hidden(note))
    runs: list[list[Point]] = [[]]
    for block, is_item in _blocks(note, english):
        # Each item of a list is a point of its own, however it is worded.
        if (
            is_item
            and not _LEANS_BACK.match(block.text)
            and any(map(_is_rule, (each.text for each in runs[-1])))
        ):
            runs.append([])
        runs[-1] += (each for each in _pieces(block, english) if not _CHATTER.match(hidden(each.text)))
    points = [point for run in runs for point in _joined(run, english)]
    points = [Point(_tidied(each.text), _narrowest(situation_in(each.text)[0], each.when)) for each in points]
    points = list(dict.fromkeys(points))
    if len(points) <= 1:
        return [Point(note, points[0].when if points else "")]
    if len(points) > MOST_POINTS:
        rest = (
            each.text if each.when in each.text else f"{each.when}: {each.text}"
            for each in points[MOST_POINTS - 1 :]
        )
        points[MOST_POINTS - 1 :] = [Point("\n".join(rest))]
    return points


def _blocks(note: str, english: bool) -> Iterator[tuple[Point, bool]]:
    """Yield the lines with their lead-in's situation, and whether each is a list's item. Lines that belong
    together stay so."""
    ends = [-1, *(each.start() for each in regex.finditer("\n", hidden(note))), len(note)]
    lines = [note[start + 1 : end].rstrip() for start, end in pairwise(ends)]
    place, when = 0, ""
    while place < len(lines):
        line = lines[place]
        taken = place + 1
        while taken < len(lines) and _continues(lines[place:taken], lines[taken], english):
            taken += 1
        text = "\n".join(lines[place:taken]).strip()
        if text.endswith(":") and any(lines[taken:]) and not _are_siblings(line, lines[taken]):
            *earlier, lead = _BREAK.split(text) if HIDDEN not in hidden(text) else [text]
            yield from ((Point(each, when), False) for each in earlier if each)
            named, rest = situation_in(f"{lead} say")
            when = _both(when, named) if place and lines[place - 1].endswith(":") else named
            rest = hidden(rest).removesuffix("say").strip()
            # "Two things:" and "For refunds:" ask for nothing.
            if rest and not _CHATTER.match(rest) and (named or len(rest.split()) > 2 or _is_rule(rest)):
                yield Point(lead, when), False
        elif text:
            text = text[item.end() :] if (item := _ITEM.match(text)) else text
            yield Point(text, when and _both(when, situation_in(text)[0])), bool(item)
            if _ITEM.match(line) and not _ITEM.match("".join(lines[taken : taken + 1])):
                when = when if _ITEM.match(next(filter(None, lines[taken:]), "")) else ""
        elif place and not lines[place - 1].endswith(":") and not _ITEM.match(lines[place - 1]):
            when = ""
        place = taken


def _are_siblings(first: str, second: str) -> bool:
    """Say whether two lines are items of one list, so that the first cannot be the second's lead-in."""
    marks = [item and regex.sub(r"\w+", "1", item[0]) for item in map(_ITEM.match, (first, second))]
    return bool(marks[0]) and marks[0] == marks[1]


def _narrowest(own: str, inherited: str) -> str:
    return inherited if own in inherited else own


def _both(outer: str, inner: str) -> str:
    return ", ".join(filter(None, (outer, inner)))[-limits.WHEN :]


def _continues(block: list[str], line: str, english: bool) -> bool:
    first, last, bare = hidden(block[0]), block[-1], hidden(line).strip()
    item = _ITEM.match(line)
    if first.endswith(":") and not _CHATTER.match(first) and not _are_siblings(block[0], line):
        if not bare:
            return len(block) == 1
        if _PROCEDURE.search(first) and not cue("in order to|orders").search(first):
            return bool(item) or not _ITEM.match(last)
        words = bare[len(item[0].lstrip()) :] if item else bare
        is_spelled_out = not item and not any(block[1:]) and regex.search(r"(?:with|as|say|be):$", first)
        if not english:
            return not situation_in(f"{first} say")[0] and len(words.split()) <= (1 if item else 4)
        return _is_rule(first) and bool(is_spelled_out or not _ORDER.match(words))
    if not bare or not last or item:
        return False
    if last.startswith(">") or last.endswith(","):
        return last.startswith(">") or not _ORDER.match(bare)
    is_cut_short = regex.search(r"\b(?:the|an?|to|of|and|or|with|in|for)$", last) or len(last) > 60
    return bool(is_cut_short and last[-1].isalpha() and bare[0].islower() and not _ORDER.match(bare))


def _pieces(block: Point, english: bool) -> Iterator[Point]:
    text, bare = block.text, hidden(block.text)
    # What is spelled out on lines of its own is not split.
    head = len(bare.split("\n")[0]) if ":\n" in bare else len(bare)
    breaks = [each.span() for each in _BREAK.finditer(bare, 0, head)]
    # A sentence may end inside its quotation marks.
    breaks += [
        each.span()
        for each in regex.finditer(rf"(?<={HIDDEN}) (?=\p{{Lu}})", bare[:head])
        if text[each.start() - 2] in ".!?" or _ORDER.match(bare, each.end())
    ]
    for (_, start), (end, _) in pairwise([(0, 0), *sorted(breaks), (len(text), 0)]):
        if sentence := text[start:end].strip():
            is_plain = english and ":\n" not in sentence and len(sentence) <= _LONGEST_SPLIT
            yield from _clauses(sentence, block.when) if is_plain else [Point(sentence, block.when)]


def _clauses(sentence: str, when: str) -> Iterator[Point]:
    """Split a sentence between its orders. A situation at its start is for all that follow."""
    bare = hidden(sentence)
    if (colon := bare.find(": ")) > 0 and _CHATTER.match(bare[:colon]):
        sentence, bare = sentence[colon + 2 :], bare[colon + 2 :]
    start = 0
    for joint in _JOINT.finditer(bare):
        left = sentence[start : joint.start()]
        if joint.start() > start and _parts_here(left, joint[0], bare[joint.end() :]):
            named = situation_in(left)[0]
            if named and not _ORDER.match(hidden(left)):
                when = _narrowest(named, when)
            yield from _each_forbidden(left, when)
            start = joint.end()
            if cue(r"in general|everywhere|(?:every|all) (?:repl|summar|answer)\w+").search(bare, start):
                when = ""
    yield from _each_forbidden(sentence[start:], when)


def _parts_here(left: str, joint: str, right: str) -> bool:
    bare = hidden(situation_in(f"{left}, say")[1]).removesuffix("say").rstrip(", ")
    if not _STARTS_RULE.match(right) or bare.count("(") > bare.count(")") or len(right.split()) < 2:
        return False
    if regex.match(
        rf"(?i){FILLER}*(?:when\w*|if|should|for|in|on|at|to|since|as|because)\b[^,]*$", hidden(left)
    ):
        return "and" in joint and bool(regex.search(rf"(?i) {ORDER}", bare)) and bare != hidden(left)
    if regex.match(rf"(?i)no {HIDDEN}", right) and regex.search(rf"(?i)\bno {HIDDEN}+$", bare):
        return False
    if _CHATTER.match(hidden(left)):
        return not cue("please|remember|again").search(left)
    if regex.match(rf"(?i){FILLER}*(?:{FORBIDDING} \w+|{VERB})$", bare) and "," not in joint:
        return bool(NEGATIVE.search(bare))
    if regex.match(rf"(?i){VERB}\b", right):
        # "Tell them to freeze it and call us" and "Don't guess, promise or hedge" have one order each.
        if cue(r"(?:them|customers?|people|users?) (?:to|they|that)|how to").search(bare) and not regex.match(
            r"(?i)(?:keep|sign|end|start|open with|tell|mention|say|drop|avoid|remind|give them)\b", right
        ):
            return False
        if joint == ", " and cue(FORBIDDING).search(bare) and regex.match(rf"[^,]*,? or {VERB}\b", right):
            return False
    return _is_rule(bare)


def _each_forbidden(clause: str, when: str) -> Iterator[Point]:
    """Make two points of "Don't apologise or use emoji", and of "No emoji or bullets"."""
    bare = hidden(clause)
    for opening, thing in (
        (rf"{FORBIDDING} ", rf"{VERB} \S"),
        (rf"[\w' ]{{0,40}}?(?:no|avoid|drop the|(?:never|not|n't) \w+) (?={_FORM})", _FORM),
    ):
        if (found := regex.match(rf"(?i){FILLER}*({opening})", bare)) and not situation_in(clause)[0]:
            joints = [
                each.span() for each in regex.finditer(rf"(?i)(?:,? n?or |,? and |, )(?={thing})", bare)
            ]
            spans = [(a, b) for (_, a), (b, _) in pairwise([(0, found.end()), *joints, (len(bare), 0)])]
            if joints and not regex.fullmatch(r"(?i)say|use|write|start|open|end", bare[slice(*spans[0])]):
                yield from (Point(found[1] + clause[start:end], when) for start, end in spans)
                return
    yield Point(clause, when)


def _is_order(bare: str) -> bool:
    return bool(_HAS_ORDER.search(bare) or _RULE.search(bare))


def _is_rule(bare: str) -> bool:
    return _is_order(bare) or any(each.search(bare) for each in (_FAULT, OPENING, CLOSING, _STYLE))


def _joined(pieces: list[Point], english: bool) -> list[Point]:
    """Put each reason, example and "instead" back with the rule that it belongs to."""
    points: list[Point] = []
    last = ""
    for place, piece in enumerate(pieces, 1):
        bare = _DROPPED_START.sub("", hidden(piece.text))
        leads_on = (
            place < len(pieces)
            and (bare.endswith(":") or _SETS_THE_SCENE.match(bare))
            and not _is_rule(bare)
            and _is_rule(last)
        )
        if (
            points
            and not leads_on
            and piece.when in ("", points[-1].when)
            and _belongs(points[-1].text, piece.text, english)
        ):
            comma = "" if regex.search(r"[.!?:。]\W?$", points[-1].text) else ","
            points[-1] = replace(points[-1], text=f"{points[-1].text}{comma} {piece.text}")
        else:
            points.append(piece)
        last = hidden(points[-1].text)
    return points


def _belongs(earlier: str, text: str, english: bool) -> bool:
    last, bare = (_DROPPED_START.sub("", hidden(each)) for each in (earlier[-400:], text))
    if _LEANS_BACK.match(bare) and not regex.match(r"(?i)not? (?:more|longer)", bare):
        return "instead" not in bare or bool(NEGATIVE.search(last) or _FAULT.search(last))
    if not english or (" " not in last and last.endswith(":")):
        return last.endswith(":")
    if regex.match(r"(?i)next|finally|lastly", text) and cue("then").search(last):
        return True
    if _SETS_THE_SCENE.match(last) and not _HAS_ORDER.search(last) and not _FAULT.search(last):
        return True
    if not _is_rule(bare) or not _is_rule(last) or _BACK_REFERENCE.match(bare):
        return True
    if _NAMES_A_GAP.fullmatch(last) and _HAS_ORDER.match(bare) and not NEGATIVE.search(bare):
        return True
    if situation_in(text)[0] or regex.match(r"(?i)also|plus|another", text):
        return False
    # A complaint and its cure are one point: "You apologised again. We never apologise."
    is_complaint = not (_is_order(last) and _is_order(bare))
    return (is_complaint and not stems_of(earlier).isdisjoint(stems_of(text))) or _goes_on(last, bare)


def _goes_on(last: str, bare: str) -> bool:
    """Say whether a rule only says more about the matter of the one before it."""
    if any(each.search(last) and each.search(bare) for each in (OPENING, CLOSING)):
        return not regex.search(rf"{HIDDEN} at the (?:end|start)", last)
    if _LENGTH.search(last) and _LENGTH.search(bare) and HIDDEN not in last + bare:
        are_limits = all(cue(_COUNT).search(each) for each in (last, bare))
        return not are_limits or bool(
            regex.match(r"(?i)(?:this|that|it|you|way|too)\b(?! should| must)", last)
        )
    if _REASON.match(bare) and not _RULE.search(bare) and not _LENGTH.search(bare):
        is_announced = HIDDEN not in last and (OPENING.search(last) or CLOSING.search(last))
        return bool(is_announced) or not cue(rf"missing|{_FORM}|{HIDDEN}+").search(bare)
    if (OPENING.search(last) or CLOSING.search(last)) and regex.match(
        rf"(?i)(?:we )?(?:now )?(?:use )?{HIDDEN}", bare
    ):
        return HIDDEN not in last or bool(NEGATIVE.search(last))
    is_about_words = HIDDEN in last or cue(rf"say\w*|us(?:e|ing)|write|call|{_FORM}").search(last)
    is_against = NEGATIVE.search(last) and not NEGATIVE.search(bare)
    return bool(is_about_words and is_against and _REPLACEMENT.match(bare))


def _tidied(text: str) -> str:
    text = _DROPPED_START.sub("", text).rstrip(",; ") or text
    first = text.split()[0]
    return text[0].upper() + text[1:] if first.islower() and first.replace("'", "").isalpha() else text
