"""Reads a point of a note beside its correction: the phrases that it names, and which are unwanted."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import regex

from foundation import limits
from foundation.text import storable
from reviews.notes.correction import Correction
from reviews.notes.cues import NEGATIVE, STOP_WORDS, cue, hidden, is_english, quotations_in
from reviews.notes.word_families import inflections
from workspaces.memory.checked_text import Phrase
from workspaces.memory.checks import Check, Kind

TOKEN = regex.compile(r"\[\w++\]|#?\w++(?:[-'\u2019.@/:;]++\w++)*+")
_LIST_JOINT = regex.compile(r"(?i)[\s,/]*+(?:(?:n?or|and|oder|und|ou|ni|et|o|y|no)\b|[-*•、])?\s*+")
BLANK = regex.compile(r"<[^<>]*+>|\[[^\[\]]*+\]|\{[^{}]*+\}+|\.{3}|…|\b(?:X+|NAME)\b|_{2,}")
NO_NAME = cue(r"there|team|all|everyone|customer|valued|sir|madam|friend|and|thanks?|from")
AGAINST = r"(?:don'?t|do not|never|stop|quit|avoid|no more|no need to|not|shouldn't|mustn't)(?: ever)?"
_SAYING = (
    r"(?:say(?:ing)?|us(?:e|ing)|writ(?:e|ing)|call(?:ing)? (?:it|them|people|\w+s)|address \w+ as|"
    r"(?:start|open|begin|end|clos)\w* (?:\w+ ){0,2}with)"
)
_NAMING = r"(?:the |these |the following )?(?:words?|phrases?|terms?|expressions?)(?: like| such as)?:?"
OBJECT = (
    r"\s+(?P<words>[^.;:!?()\u2013—\ue000]{1,300}?)"
    r"(?=\s*(?:\Z|[.;:!?()\u2013—]| - |,? (?:because|since|instead|anywhere|at all"
    r"|again|ever|please|in (?:a|the|your|any|our|replies|summaries)|(?:it|that|they|we)"
    r"(?:'s|'re| is| are| sounds?)"
    r"|is|are|sounds?|with|to (?:a |the )?customers?)\b|, (?:say|use|write|just|but)\b))"
)
FORBIDDEN_WORDS = regex.compile(rf"(?i)\b(?:{AGAINST} {_SAYING}(?: {_NAMING})?:?|{_NAMING}){OBJECT}")
FOR_EXAMPLE = r"e\.g|such as|for (?:example|instance)|something like|with the answer"
WORDS_IN_A_PHRASE = 12


def about(kind: Kind, phrases: Iterable[str]) -> Iterator[Check]:
    """Yield a check of those of the phrases that a check can hold, if there are any."""
    usable: dict[str, str] = {}
    for each in map(str.strip, phrases):
        if Phrase(each).key.strip() and len(each) <= limits.PHRASE and each == storable(each):
            usable.setdefault(Phrase(each).key, each)
    if usable:
        yield Check(kind=kind, phrases=tuple(usable.values())[: limits.PHRASES_A_CHECK])


@dataclass
class PointReading:
    """A point without its situation, read beside the correction that came with it."""

    text: str
    correction: Correction
    quoted: Sequence[str] = ()

    @cached_property
    def bare(self) -> str:
        return hidden(self.text)

    @cached_property
    def english(self) -> bool:
        return is_english(self.bare)

    @cached_property
    def is_against(self) -> bool:
        return bool(NEGATIVE.search(regex.sub(r"(?i)(?:don'?t|not|never) forget", "", self.bare)))

    @cached_property
    def lists(self) -> list[tuple[str, list[str]]]:
        """List the quoted phrases, those of one list together, each list with the words that lead to it."""
        lists: list[tuple[str, list[str]]] = []
        place = 0
        for start, end, words in quotations_in(self.text)[: limits.PHRASES_A_CHECK]:
            if not (lists and _LIST_JOINT.fullmatch(self.bare, place, start)):
                lists.append((self.bare[place:start], []))
            lists[-1][1].append(words.rstrip(",.") if regex.search(r"\w[,.]$", words) else words)
            place = end
        return lists

    @cached_property
    def unwanted(self) -> list[str]:
        """List the quoted phrases that the point is against."""
        found = []
        for lead, phrases in self.lists:
            fixed = [self.longest_fixed(each) for each in phrases]
            forms = [form for each in fixed for form in self.forms(each)]
            is_said = NEGATIVE.search(regex.split(r"[,.;:] (?=\w)", lead)[-1])
            if any(map(self.correction.removed, forms)) or (is_said and not self.correction.added(fixed[0])):
                found += [each for each in fixed if each]
        return found

    def forms(self, phrase: str) -> list[str]:
        if not self.english or not phrase.isascii() or len(phrase) < 4:
            return [phrase]
        seen = (phrase + ending for ending in ("s", "es", "d", "ed", "ing"))
        return [*inflections(phrase), *filter(self.correction.removed, seen)]

    def objects(self, pattern: regex.Pattern[str]) -> list[str]:
        """List the words that follow a cue, where the edit removed at least one of them."""
        for found in islice(pattern.finditer(self.bare), 8):
            listed = regex.split(
                r",? (?:n?or|and) |\s*[,/\n]\s*(?:[-*•] )?", self.text[slice(*found.span("words"))]
            )
            listed = [each.strip("-*• ") for each in listed if 0 < len(each.split()) <= 7][
                : limits.PHRASES_A_CHECK
            ]
            listed = [
                each
                for each in listed
                if each.lower() not in ("it", "that", "this", "them", "so", "the")
                # A reason that follows the list is no part of it.
                and (self.correction.removed(each) or not cue("it|that|they|he|she").match(each))
            ]
            listed = [regex.sub(r"\btheir\b", "your", each) for each in listed]
            if any(self.correction.removed(form) for each in listed for form in self.forms(each)):
                return listed
        return []

    def fixed_parts(self, phrase: str) -> list[str]:
        """Split a phrase at its blanks, such as "<name>", unless an output has it just so."""
        return (
            [phrase]
            if self.correction.kept(phrase) or self.correction.removed(phrase)
            else BLANK.split(phrase)
        )

    def longest_fixed(self, phrase: str) -> str:
        return max(self.fixed_parts(phrase), key=len).strip(" ,") or phrase

    def names_its_task(self, phrase: str) -> bool:
        return any(map(self.is_of_task, TOKEN.findall(phrase)))

    def is_of_task(self, word: str) -> bool:
        """Say whether a word is a name or a number that comes from the task."""
        if (not word[0].isupper() and not word[0].isdigit()) or word.casefold() in STOP_WORDS:
            return False
        return bool(
            regex.search(
                rf"(?<![.!?]\s|^|\n)\b{regex.escape(word)}\b|(?m:^){regex.escape(word)}\W*\Z",
                self.correction.task.text[:20_000],
            )
        ) and not NO_NAME.fullmatch(word)
