"""Repairs what a worker has failed to put right, with words that a lesson or a reviewer has given.

A small model that is told to fix one fault drops the greeting, or cannot do without a word at all.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, product

import regex

from foundation.differences import differences
from foundation.llm.similarity.words import STOP_WORDS, content_words
from tasks.checks.mending import pattern_of
from tasks.checks.models import CheckResult
from tasks.models import Output
from workspaces.memory.checked_text import CheckedText, Phrase, Words
from workspaces.memory.checks import Check
from workspaces.memory.models import MemoryVersion
from workspaces.privacy.masking import details_from

EDITS_READ = 8
# After so many outputs, a worker gets another chance to put a fault right by itself.
RESULTS_READ = 20
_EDGE = 1000
# A text that has less than this share of its words from the task or the first try is talk about the work.
_ON_TOPIC = 0.4
_GREETS = regex.compile(
    r"(?i)\W*+(?:hi|hello|hey|dear|thanks?|good \w+|sure|[^\s:]++(?: \w+)?:|[^\n.!?]{0,30},\n)"
)
_ENDS_IN_A_SENTENCE = regex.compile(r"(?:\S++ ){4,}\S*[.!?][\"”)]?\Z")
_SIGNS_OFF = regex.compile(r"(?i)\b(?:regards|sincerely|wishes|cheers|best,)")
_PLAIN_WORDS = regex.compile(r"\p{L}++(?:[ -]\p{L}++){0,2}")
# Not in an address, where names are in lower case too.
_LOWER_CASE = regex.compile(r"(?<![\w@/.])\p{Ll}++(?![\w@/]|[+-]\S{0,64}@|\.\w)")
_BLOCK = regex.compile(r"[#>|]|```|(?:[-*+]|\d++[.)]) ")
# No name or number can be in it, but as its first word.
_PLAIN_SENTENCE = regex.compile(r"\p{Lu}\p{Ll}*+(?: [\p{Ll}'-]++,?){2,20}[.!]")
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
        return _with_words_replaced(text, replacements_for(lesson))
    if not check.wants_words or any(Words(text).has(Phrase(each)) for each in check.phrases):
        return text
    if check.kind == "always":
        return _with_sentence(text, _sentence_for(lesson), lessons)
    return _with_end(text, check, [*earlier, *(after for _, after in _edits_of(lesson))])


def worker_cannot_keep(lesson: MemoryVersion) -> bool:
    """Say whether sending a result back for this lesson came to nothing, the last time of late."""
    latest = CheckResult.objects.filter(lesson=lesson).order_by("-id")[:RESULTS_READ]
    return next((each.was_mended or each.passed is False for each in latest if each.was_caught), False)


def _with_end(text: str, check: Check, models: Sequence[str]) -> str:
    """Add an opening or closing as one of these texts has it, unless this one has another in its place."""
    for phrase, model in product(map(pattern_of, check.phrases), models):
        if check.kind == "opens" and not _GREETS.match(text):
            opening = regex.match(rf"{phrase}(?:(?<=[.!:]) |[ \t]*+\n\s*+)", model[:_EDGE])
            # A heading, a list or code is one only at the start of its line.
            if opening and ("\n" in opening[0] or not _BLOCK.match(text)):
                return opening[0] + text
        elif check.kind == "closes":
            closing = regex.search(rf"(?<=[.!?][\"”)]?)\s++{phrase}\Z", model[-_EDGE:])
            if closing and _lacks_a_closing(text):
                return text + closing[0]
    return text


def _with_sentence(text: str, sentence: str, lessons: Sequence[MemoryVersion]) -> str:
    """Add a sentence after the last one, and before a closing that one of the lessons asks for."""
    checks = filter(None, (each.lesson_check for each in lessons))
    closings = (pattern_of(phrase) for check in checks if check.kind == "closes" for phrase in check.phrases)
    found = (regex.search(rf"\s++{each}\Z", text, pos=max(len(text) - _EDGE, 0)) for each in closings)
    end = min((each.start() for each in found if each), default=len(text))
    return f"{text[:end]} {sentence}{text[end:]}" if sentence and _lacks_a_closing(text[:end]) else text


def _sentence_for(lesson: MemoryVersion) -> str:
    """Find a sentence with which a reviewer supplied the lesson's words, if it says next to nothing else."""
    check, said = lesson.lesson_check, content_words(lesson.text)
    assert check
    for before, after in _edits_of(lesson):
        for sentence in regex.split(r"(?<=[.!?])\s+|\n+", after):
            if (
                _PLAIN_SENTENCE.fullmatch(sentence)
                and sentence not in before
                and check.passes(CheckedText(sentence))
                and len(content_words(sentence) - said) <= 1
                and not details_from(sentence, [after], "")
            ):
                return sentence
    return ""


def _notes_of(lesson: MemoryVersion) -> dict[str, str]:
    """By the id of each task that taught the lesson, its words there."""
    notes = lesson.item.joined.order_by("-created_at").values_list("source_task_id", "current__text")
    return dict([(lesson.item.source_task_id, lesson.text), *notes[:EDITS_READ]])


def _edits_of(lesson: MemoryVersion) -> list[tuple[str, str]]:
    """List those tasks' edits, each as its text before and after."""
    edits = Output.objects.filter(task__in=_notes_of(lesson), task__erased_at=None, run=None)
    return list(edits.exclude(previous=None).values_list("previous__text", "text")[: 2 * EDITS_READ])


def _lacks_a_closing(text: str) -> bool:
    return bool(_ENDS_IN_A_SENTENCE.search(text[-200:])) and not _SIGNS_OFF.search(text[-80:])


def replacements_for(lesson: MemoryVersion) -> dict[str, str]:
    """Find what reviewers have put in place of a lesson's forbidden words, where they always chose the same.

    Only ordinary words count, so that no name passes from one task to another.
    """
    check = lesson.lesson_check
    if not (check and check.kind == "never"):
        return {}
    sources = _notes_of(lesson)
    forbidden = {each.casefold() for each in check.phrases}
    chosen: defaultdict[str, set[str]] = defaultdict(set)
    for before, after in _edits_of(lesson):
        lower_case = {*STOP_WORDS, *_LOWER_CASE.findall(" ".join([after, *sources.values()]))}
        for old, new in _swaps(before, after):
            if old in forbidden and lower_case.issuperset(regex.findall(r"\w+", new)):
                chosen[old].add(new)
    agreed = {old: options.pop() for old, options in chosen.items() if len(options) == 1}
    return {old: new for old, new in agreed.items() if check.passes(CheckedText(new))}


def _swaps(before: str, after: str) -> Iterator[tuple[str, str]]:
    for gone, come in pairwise(differences(before, after)):
        # An edit may put a greeting in front of the words that it changes.
        new = regex.split(r"[.:!]\s+", come.text)[-1].strip()
        if (gone.change, come.change) == ("removed", "added") and _PLAIN_WORDS.fullmatch(new):
            yield gone.text.strip().casefold(), new.lower()


def _with_words_replaced(text: str, replacements: dict[str, str]) -> str:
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
