"""How one lesson stands to another, by their words. In doubt they are unrelated, so both are kept."""

from collections.abc import Sequence
from enum import Enum

from foundation.llm.similarity.words import stem
from reviews.lesson_rules import Rule, names_in, rules_in
from reviews.lesson_slips import is_same_word, mended

LONGEST = 1000
SHORT = 50

Terms = tuple[str, ...]

# Two ways to do one thing, and the words that may stand beside them.
_OPPOSITES = [
    (set(map(stem, pair.split())), set(map(stem, beside.split())))
    for pair, beside in {
        "british american": "in english spelling",
        "formal informal": "in tone style language",
        "short long": "sentences paragraphs",
        "metric imperial": "in units",
        "active passive": "in voice",
        "tabs spaces": "indent with",
        "celsius fahrenheit": "in temperatures",
    }.items()
]
_LENGTHS = set(map(stem, "words sentences characters lines paragraphs bullets pages".split()))
_PIVOTS = set(map(stem, "not before after".split()))


class Relation(Enum):
    REPEATS = "repeats"
    CONTRADICTS = "contradicts"
    UNRELATED = "unrelated"


def relation(new: str, old: str) -> Relation:
    """REPEATS if `old` says all that `new` does. CONTRADICTS if `new` reverses `old`, and leaves nothing of
    it that would be lost."""
    if new.casefold().split() == old.casefold().split():
        return Relation.REPEATS
    if max(len(new), len(old)) > LONGEST:
        return Relation.UNRELATED
    new = mended(new, old)
    ours, theirs = rules_in(new), rules_in(mended(old, new))
    if not ours or not theirs:
        return Relation.UNRELATED
    # A situation in one sentence may govern the next.
    is_comparable = len(ours) == len(theirs) or not any(rule.situation for rule in ours + theirs)
    if is_comparable and _covers(theirs, ours):
        return Relation.REPEATS
    is_reversed = [any(_reverses(rule, other) for rule in ours) for other in theirs]
    if is_comparable and all(is_reversed):
        return Relation.CONTRADICTS
    return Relation.UNRELATED


def relations(new: str, olds: Sequence[str]) -> list[Relation]:
    """One for each of `olds`."""
    starts = {term[:4] for term in _all_terms(new)} | set(new.casefold().split()[-1:])
    return [relation(new, old) if _is_worth_reading(old, starts) else Relation.UNRELATED for old in olds]


def may_repeat(new: str, old: str) -> bool:
    """False where the words show that a model is wrong to call it a repeat."""
    if (found := relation(new, old)) != Relation.UNRELATED:
        return found == Relation.REPEATS
    ours, theirs = _all_terms(new), _all_terms(old)
    situations, names = (_situation(new), _situation(old)), (names_in(new), names_in(old))
    return not (
        _numbers(ours) - theirs
        or any(pair & ours and pair & theirs and pair & ours != pair & theirs for pair, _ in _OPPOSITES)
        or {"atmost", "atleast"} <= ours ^ theirs
        or (all(situations) and not situations[0] >= situations[1])
        or (all(names) and not names[0] & names[1])
        or (theirs < ours and (" and " in new or len(rules_in(new)) > len(rules_in(old))))
        or any(_reverses(rule, other) for rule in rules_in(new) for other in rules_in(old))
    )


def may_contradict(new: str, old: str) -> bool:
    """False where the words show that both can hold: one repeats the other, or is for another situation."""
    if Relation.REPEATS in (relation(new, old), relation(old, new)):
        return False
    return _situation(new) <= _situation(old)


def says_more(old: str, new: str) -> bool:
    """Whether replacing `old` could lose a part that `new` does not speak of."""
    return len(rules_in(old)) > len(rules_in(new)) or old.count(" and ") > new.count(" and ")


def _is_worth_reading(old: str, starts: set[str]) -> bool:
    """Searching is far quicker than reading. Only a short lesson can be all synonyms."""
    text = old.casefold()
    return len(text) <= SHORT or any(start in text for start in starts)


def _covers(theirs: Sequence[Rule], ours: Sequence[Rule]) -> bool:
    if len(ours) > 1 and any(rule.situation for rule in ours):
        return all(map(_repeats, ours, theirs))
    return all(any(_repeats(rule, other) for other in theirs) for rule in ours)


def _repeats(new: Rule, old: Rule) -> bool:
    is_alike = new.forbids == old.forbids and _same(new.terms, old.terms) and old.person in ("", new.person)
    return is_alike and bool(new.terms) and _same(new.situation, old.situation)


def _reverses(new: Rule, old: Rule) -> bool:
    if not new.terms or new.is_ambiguous or (new.situation, new.person) != (old.situation, old.person):
        return False
    if new.forbids != old.forbids:
        return new.terms == old.terms
    return not new.forbids and (_is_swapped(new.terms, old.terms) or _has_other_value(new.terms, old.terms))


def _is_swapped(new: Terms, old: Terms) -> bool:
    return new != old and any(
        term in _PIVOTS and (*new[at + 1 :], term, *new[:at]) == old for at, term in enumerate(new)
    )


def _has_other_value(new: Terms, old: Terms) -> bool:
    if len(new) != len(old) or len(places := [at for at in range(len(new)) if new[at] != old[at]]) != 1:
        return False
    at = places[0]
    values, rest = {new[at], old[at]}, {*new[:at], *new[at + 1 :]}
    if all(value.isdecimal() for value in values):
        return at > 0 and new[at - 1] in ("atmost", "atleast") and bool(_LENGTHS & set(new[at + 1 : at + 2]))
    return any(values == pair and rest <= beside for pair, beside in _OPPOSITES)


def _same(first: Terms, second: Terms) -> bool:
    return len(first) == len(second) and all(map(is_same_word, first, second))


def _all_terms(text: str) -> set[str]:
    return {term for rule in rules_in(text) for term in rule.terms + rule.situation}


def _situation(text: str) -> set[str]:
    return {term for rule in rules_in(text) for term in rule.situation[1:]}


def _numbers(terms: set[str]) -> set[str]:
    return {term for term in terms if term[0].isdecimal()}
