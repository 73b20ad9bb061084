"""Names what some texts have in common, without a model.

Only words that several texts share are used, so no one request can put its words or its details in a mission.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from foundation.llm.similarity.languages import FOREIGN_STOP_WORDS
from foundation.llm.similarity.words import STOP_WORDS, stem
from supervision.growth.space import Space, Text

MOST_TOPICS = 12
_READ = 1_000
_LEAST_TEXTS = 3
_LEAST_SHARE = 0.04
_ADDRESS = re.compile(r"\S*[@/\d]\S*")
_WORD = re.compile(r"[^\W\d_]+|[.,:;!?\n]")
_LENGTHS = range(3, 25)
# How people ask, and when or how much, as against what they ask about.
_ASKING = frozenset(
    """able anything ask best come could dear find get give going good got hello help know let like long
    look make many need new next now one please possible really regards right say see show something sure
    take tell thank thanks thing think today try use used want way well whats
    january february march april june july august september october november december
    monday tuesday wednesday thursday friday saturday sunday tomorrow tonight yesterday ago last soon still
    yet already currently often two three four five six seven eight nine ten""".split()
)

_Term = tuple[str, ...]


def topics_by_meaning(texts: Sequence[Text], others: Sequence[Text], space: Space) -> list[str]:
    """Those nearest in meaning to the texts first: the commonest word, such as “change”, may say little."""
    topics = [
        space.passing(each) for each in topics_of(*([each.text for each in side] for side in (texts, others)))
    ]
    if all(each.vector is not None for each in (*topics, *texts)):
        nearness = dict(zip(topics, space.likeness(topics, texts).sum(axis=1), strict=True))
        topics.sort(key=lambda each: -nearness[each])
    return [each.text for each in topics]


def topics_of(texts: Sequence[str], others: Sequence[str] = ()) -> list[str]:
    """The most telling first. `others` are texts that are about something else."""
    spellings: dict[_Term, Counter[str]] = {}
    ours: Counter[_Term] = Counter()
    for terms in map(_terms_of, dict.fromkeys(texts)):
        ours.update(terms.keys())
        for term, spelling in terms.items():
            spellings.setdefault(term, Counter())[spelling] += 1
    theirs = Counter(term for text in others for term in _terms_of(text))
    least = max(_LEAST_TEXTS, _LEAST_SHARE * len(texts))

    def weight(term: _Term) -> float:
        lift = (ours[term] / len(texts)) / ((theirs[term] + 0.5) / (len(others) + 10))
        return ours[term] * len(term) * math.log(lift)

    chosen: list[_Term] = []
    for term in sorted(
        (term for term in ours if ours[term] >= least), key=lambda term: (-weight(term), term)
    ):
        if weight(term) > 0 and not any(set(term) <= set(each) or set(each) <= set(term) for each in chosen):
            chosen.append(term)
    return [spellings[term].most_common(1)[0][0] for term in chosen[:MOST_TOPICS]]


def _terms_of(text: str) -> dict[_Term, str]:
    """Words and pairs of words, by their stems."""
    found = _WORD.findall(_ADDRESS.sub(".", text[:_READ]))
    words = [
        _as_written(word, before) if _is_telling(word.lower()) else ""
        for before, word in pairwise([".", *found])
    ]
    terms: dict[_Term, str] = {(stem(word.lower()),): word for word in words if word}
    pairs = pairwise(words)
    return terms | {
        (stem(first.lower()), stem(second.lower())): f"{first} {second}"
        for first, second in pairs
        if first and second
    }


def _as_written(word: str, before: str) -> str:
    """“French” and “VPN” keep their capitals, but not a word that only starts a sentence."""
    return word if before.isalpha() or before == "," or word.isupper() else word.lower()


def _is_telling(word: str) -> bool:
    return len(word) in _LENGTHS and not (word in STOP_WORDS or word in FOREIGN_STOP_WORDS or word in _ASKING)
