"""Finds in reviewers' edits the words with which a lesson was kept, so that code can use them too."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, product

import regex
from rapidfuzz import fuzz, process

from foundation.differences import differences
from foundation.llm.similarity.words import STOP_WORDS, content_words
from tasks.checks.mending import pattern_of
from tasks.models import Output
from workspaces.memory.checked_text import CheckedText
from workspaces.memory.checks import Check, stored_check
from workspaces.memory.models import MemoryVersion
from workspaces.privacy.masking import details_from

EDITS_READ = 8
# An opening or a closing is sought in so many characters.
EDGE = 1000
_SENTENCES_READ = 200
# Of 100. A sentence that is less like any in the edit was dropped or rewritten, and shows no swap.
_SAME_SENTENCE = 50
_PLAIN_WORDS = regex.compile(r"\p{L}++(?:[ -]\p{L}++){0,2}")
# Not in an address, where names are in lower case too.
_LOWER_CASE = regex.compile(r"(?<![\w@/.])\p{Ll}++(?![\w@/]|[+-]\S{0,64}@|\.\w)")
# No name or number can be in it, but as its first word.
_PLAIN_SENTENCE = regex.compile(r"\p{Lu}\p{Ll}*+(?: [\p{Ll}'-]++,?){2,20}[.!]")

# A text before and after.
Edit = tuple[str, str]


@dataclass(frozen=True)
class Wording:
    """What the edits give for one lesson. Only ordinary words count, so no name passes to another task."""

    # For each forbidden word, the one that reviewers always chose.
    replacements: Mapping[str, str]
    # One that supplies the words that must be said.
    sentence: str
    # The opening or closing as it was laid out, with the gap between it and the text.
    ends: Sequence[str]


def wording_of(lesson: MemoryVersion) -> Wording:
    notes = lesson.item.joined.order_by("-created_at").values_list("source_task_id", "current")
    by_task = dict([(lesson.item.source_task_id, lesson.id), *notes[:EDITS_READ]])
    edits = Output.objects.filter(task__in=by_task, task__erased_at=None, run=None).exclude(previous=None)
    edit_ids = edits.order_by("-created_at").values_list("id", flat=True)[: 2 * EDITS_READ]
    return _read(lesson.text, lesson.check_json, tuple(by_task.values()), tuple(edit_ids))


@lru_cache(maxsize=1024)
def _read(lesson: str, check_json: str, note_ids: tuple[int, ...], edit_ids: tuple[str, ...]) -> Wording:
    """Read and compare the texts once. They never change, and an erased one drops out of the ids."""
    check = stored_check(check_json)
    rows = Output.objects.filter(pk__in=edit_ids).order_by("-created_at")
    edits = list(rows.values_list("previous__text", "text"))
    notes = MemoryVersion.objects.filter(pk__in=note_ids).values_list("text", flat=True)
    return Wording(
        replacements=_replacements(check, edits, [lesson, *notes]) if check.kind == "never" else {},
        sentence=_sentence(check, edits, lesson) if check.kind == "always" else "",
        ends=ends_in([after for _, after in edits], check),
    )


def ends_in(texts: Iterable[str], check: Check) -> list[str]:
    """List the check's opening or closing as these texts have it, with its gap."""
    found = []
    for phrase, text in product(map(pattern_of, check.phrases), texts):
        if check.kind == "opens":
            found.append(regex.match(rf"{phrase}(?:(?<=[.!:]) |[ \t]*+\n\s*+)", text[:EDGE]))
        elif check.kind == "closes":
            found.append(regex.search(rf"(?<=[.!?][\"”)]?)\s++{phrase}\Z", text[-EDGE:]))
    return [each[0] for each in found if each]


def _sentence(check: Check, edits: Sequence[Edit], lesson: str) -> str:
    """Find a sentence with which a reviewer supplied the lesson's words, if it says next to nothing else."""
    said = content_words(lesson)
    for before, after in edits:
        for sentence in _sentences_of(after):
            if (
                _PLAIN_SENTENCE.fullmatch(sentence)
                and sentence not in before
                and check.passes(CheckedText(sentence))
                and len(content_words(sentence) - said) <= 1
                and not details_from(sentence, [after], "")
            ):
                return sentence
    return ""


def _replacements(check: Check, edits: Sequence[Edit], notes: Sequence[str]) -> dict[str, str]:
    forbidden = {each.casefold() for each in check.phrases}
    chosen: defaultdict[str, set[str]] = defaultdict(set)
    for before, after in edits:
        lower_case = {*STOP_WORDS, *_LOWER_CASE.findall(" ".join([after, *notes]))}
        for old, new in _swaps(before, after):
            if old in forbidden and lower_case.issuperset(regex.findall(r"\w+", new)):
                chosen[old].add(new)
    agreed = {old: options.pop() for old, options in chosen.items() if len(options) == 1}
    return {old: new for old, new in agreed.items() if check.passes(CheckedText(new))}


def _swaps(before: str, after: str) -> Iterator[tuple[str, str]]:
    """Compare sentence by sentence, or the words of one that was dropped would be paired by chance."""
    originals = _sentences_of(before)[:_SENTENCES_READ]
    for sentence in _sentences_of(after)[:_SENTENCES_READ]:
        nearest = process.extractOne(sentence, originals, scorer=fuzz.ratio, score_cutoff=_SAME_SENTENCE)
        for gone, come in pairwise(differences(nearest[0], sentence) if nearest else ()):
            # An edit may put a label in front of the words that it changes.
            old, new = (each.text.rpartition(": ")[2].strip() for each in (gone, come))
            if (gone.change, come.change) == ("removed", "added") and _PLAIN_WORDS.fullmatch(new):
                yield old.casefold(), new.lower()


def _sentences_of(text: str) -> list[str]:
    return regex.split(r"(?<=[.!?])\s+|\n+", text)
