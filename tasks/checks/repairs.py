"""Repairs what a worker has failed to put right, with words that a lesson or a reviewer has given.

A small model that is told to fix one fault drops the greeting, or cannot do without a word at all.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import regex

from foundation.llm.similarity.words import content_words
from tasks.checks.mending import pattern_of
from tasks.checks.models import CheckResult
from tasks.checks.wording import EDGE, ends_in, wording_of
from workspaces.memory.checked_text import Phrase, Words
from workspaces.memory.checks import Check
from workspaces.memory.models import MemoryVersion

# After so many outputs, a worker gets another chance to put a fault right by itself.
RESULTS_READ = 20
# A fault that is caught twice within so many outputs is a habit.
_CLOSE_TOGETHER = 5
# A text that has less than this share of its words from the task or the first try is talk about the work.
_ON_TOPIC = 0.4
_GREETS = regex.compile(
    r"(?i)\W*+(?:hi|hello|hey|dear|thanks?|good \w+|sure|[^\s:]++(?: \w+)?:|[^\n.!?]{0,30},\n)"
)
_ENDS_IN_A_SENTENCE = regex.compile(r"(?:\S++ ){4,}\S*[.!?][\"”)]?\Z")
# Fewer words may be a signature or a label. A stop would spoil an address.
_LACKS_A_STOP = regex.compile(r"(?:\S++ ){6}[\p{Latin}\d-]++\Z")
_SIGNS_OFF = regex.compile(r"(?i)\b(?:regards|sincerely|wishes|cheers|best,)")
_BLOCK = regex.compile(r"[#>|]|```|(?:[-*+]|\d++[.)]) ")
_ARTICLE = regex.compile(r"(?i)\ban? \Z")


def repaired(
    text: str, lesson: MemoryVersion, lessons: Sequence[MemoryVersion], earlier: Sequence[str], task: str
) -> str:
    """Return the text with this lesson's fault repaired, or else as it is. `earlier` are the other tries."""
    check, own = lesson.lesson_check, content_words(text)
    is_talk = earlier and len(own & content_words(f"{task}\n{earlier[0]}")) < _ON_TOPIC * len(own)
    if check is None or is_talk:
        return text
    if check.kind == "never":
        return _with_words_replaced(text, wording_of(lesson).replacements)
    if not check.wants_words or any(Words(text).has(Phrase(each)) for each in check.phrases):
        return text
    if check.kind == "always":
        return _with_sentence(text, wording_of(lesson).sentence, lessons)
    return _with_end(text, check, [*ends_in(earlier, check), *wording_of(lesson).ends])


def worker_cannot_keep(lesson: MemoryVersion) -> bool:
    """Say whether sending a result back for this lesson came to nothing, the last time of late."""
    return _came_to_nothing(_latest(lesson))


def is_mended_at_once(lesson: MemoryVersion) -> bool:
    """Say whether a first try is repaired too: the worker cannot put this right, or it breaks it again and
    again, or it has forgotten an opening or closing, which code adds as well as a further try would."""
    latest = _latest(lesson)
    if lesson.lesson_check and lesson.lesson_check.kind in ("opens", "closes"):
        return any(each.was_caught or each.was_mended for each in latest)
    caught = [place for place, each in enumerate(latest) if each.was_caught]
    return any(b - a < _CLOSE_TOGETHER for a, b in pairwise(caught)) or _came_to_nothing(latest)


def _latest(lesson: MemoryVersion) -> list[CheckResult]:
    return list(CheckResult.objects.filter(lesson=lesson).order_by("-id")[:RESULTS_READ])


def _came_to_nothing(latest: Sequence[CheckResult]) -> bool:
    return next((each.was_mended or each.passed is False for each in latest if each.was_caught), False)


def _with_end(text: str, check: Check, ends: Sequence[str]) -> str:
    """Add the first of these openings or closings that fits, unless the text has another in its place."""
    for end in ends:
        # A heading, a list or code is one only at the start of its line.
        if check.kind == "opens" and not _GREETS.match(text) and ("\n" in end or not _BLOCK.match(text)):
            return end + text
        if check.kind == "closes" and _lacks_a_closing(body := _with_stop(text)):
            return body + end
    return text


def _with_sentence(text: str, sentence: str, lessons: Sequence[MemoryVersion]) -> str:
    """Add a sentence after the last one, and before a closing that one of the lessons asks for."""
    checks = filter(None, (each.lesson_check for each in lessons))
    closings = (pattern_of(phrase) for check in checks if check.kind == "closes" for phrase in check.phrases)
    found = (regex.search(rf"\s++{each}\Z", text, pos=max(len(text) - EDGE, 0)) for each in closings)
    end = min((each.start() for each in found if each), default=len(text))
    body = _with_stop(text[:end])
    return f"{body} {sentence}{text[end:]}" if sentence and _lacks_a_closing(body) else text


def _with_stop(text: str) -> str:
    """Give a last sentence of prose the full stop that it lacks."""
    line = text[-EDGE:].rpartition("\n")[2].lstrip()
    last = regex.split(r"[.!?][\"”)]?\s", line)[-1]
    return f"{text}." if _LACKS_A_STOP.search(last) and not _BLOCK.match(line) else text


def _lacks_a_closing(text: str) -> bool:
    return bool(_ENDS_IN_A_SENTENCE.search(text[-200:])) and not _SIGNS_OFF.search(text[-80:])


def _with_words_replaced(text: str, replacements: Mapping[str, str]) -> str:
    """Swap whole words, but not in a text with code or quotations, or where "a" would have to be "an"."""
    if not replacements or regex.search(r'[`"“«]|^\s*>', text, regex.MULTILINE):
        return text

    def replaced(found: regex.Match[str]) -> str:
        old = found[0]
        new = replacements.get(old.casefold(), old)
        changes_article = (old[0].lower() in "aeiou") != (new[0] in "aeiou")
        if changes_article and _ARTICLE.search(text[max(found.start() - 4, 0) : found.start()]):
            return old
        return new[0].upper() + new[1:] if old[0].isupper() else new

    words = "|".join(map(regex.escape, sorted(replacements, key=len, reverse=True)))
    return regex.sub(rf"(?i)(?<![\w/@.-])(?:{words})(?![\w'\u2019/@-]|\.\w)", replaced, text)
