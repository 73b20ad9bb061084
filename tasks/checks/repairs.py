"""Repairs a worker's further tries, with words that it or a reviewer has already written.

A small model that is told to fix one fault drops the greeting, or cannot do without a word at all.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import regex

from foundation.differences import differences
from foundation.llm.similarity.words import STOP_WORDS, content_words
from tasks.checks.mending import pattern_of
from tasks.models import Output
from workspaces.memory.checked_text import CheckedText, Phrase, Words
from workspaces.memory.checks import Check
from workspaces.memory.models import MemoryVersion

EDITS_READ = 8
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
_ARTICLE = regex.compile(r"(?i)\ban? \Z")


def with_end_restored(text: str, check: Check, earlier: Sequence[str], task: str) -> str:
    """Put back the opening or closing that an earlier try had, unless the text has another in its place."""
    own = content_words(text)
    if len(own & content_words(f"{task}\n{earlier[0]}")) < _ON_TOPIC * len(own):
        return text
    for phrase in check.phrases if not any(Words(text).has(Phrase(each)) for each in check.phrases) else ():
        for was in reversed(earlier):
            if check.kind == "opens" and not _GREETS.match(text):
                opening = regex.match(rf"{pattern_of(phrase)}(?:(?<=[.!:]) |[ \t]*+\n\s*+)", was[:_EDGE])
                # A heading, a list or code is one only at the start of its line.
                if opening and ("\n" in opening[0] or not _BLOCK.match(text)):
                    return opening[0] + text
            elif check.kind == "closes" and _lacks_a_closing(text):
                closing = regex.search(rf"(?<=[.!?][\"”)]?)\s++{pattern_of(phrase)}\Z", was[-_EDGE:])
                if closing:
                    return text + closing[0]
    return text


def _lacks_a_closing(text: str) -> bool:
    return bool(_ENDS_IN_A_SENTENCE.search(text[-200:])) and not _SIGNS_OFF.search(text[-80:])


def replacements_for(lesson: MemoryVersion) -> dict[str, str]:
    """Find what reviewers have put in place of a lesson's forbidden words, where they always chose the same.

    Only ordinary words count, so that no name passes from one task to another.
    """
    check = lesson.lesson_check
    if not (check and check.kind == "never"):
        return {}
    notes = lesson.item.joined.order_by("-created_at").values_list("source_task_id", "current__text")
    sources = dict([(lesson.item.source_task_id, lesson.text), *notes[:EDITS_READ]])
    edits = Output.objects.filter(task__in=sources, task__erased_at=None, run=None, previous__isnull=False)
    forbidden = {each.casefold() for each in check.phrases}
    chosen: defaultdict[str, set[str]] = defaultdict(set)
    for before, after in edits.values_list("previous__text", "text")[: 2 * EDITS_READ]:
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


def with_words_replaced(text: str, replacements: dict[str, str]) -> str:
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
