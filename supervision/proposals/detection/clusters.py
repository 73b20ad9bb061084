"""Groups texts by how alike they are, and names what a group has in common."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from foundation.llm.similarity.embeddings import Embedder, Vectors, embedder, vector_of
from foundation.llm.similarity.words import FOREIGN_STOP_WORDS, STOP_WORDS, can_read, stem, unrelated_cosine
from supervision.plans.models import Step
from supervision.proposals.models import TextVector, changing_the_team
from supervision.requests.models import Request
from supervision.routing.index import embed_text, indexes_of, words_of
from tasks.models import Task
from workspaces.models import Workspace
from workspaces.privacy import ERASED

# The mean likeness of texts in related fields, in one field, and of one kind of work.
FAMILY, FIELD, KIND = 0.1, 0.2, 0.35
_BATCH = 200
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


@dataclass(frozen=True, eq=False)
class Text:
    id: str
    text: str
    vector: Vectors | None

    @cached_property
    def words(self) -> set[str]:
        return words_of(self.text)


class Space:
    """Measures how alike texts are: by meaning where the embedder can read both, otherwise by words. Use it
    outside any transaction."""

    def __init__(self) -> None:
        self.model = embedder()

    def stored(self, texts: Mapping[str, str]) -> list[Text]:
        """Embed the texts of tasks, requests or steps, by their ids, and keep the vectors."""
        ids = list(texts)
        vectors: dict[str, Vectors] = {}
        for start in range(0, len(ids) if self.model else 0, _BATCH):
            vectors |= self._vectors({each: texts[each] for each in ids[start : start + _BATCH]})
        return [Text(each, texts[each], vectors.get(each)) for each in ids]

    def unstored(self, text: str, text_id: str = "") -> Text:
        return Text(text_id, text, _embedded(text, self.model) if self.model else None)

    def mission_of(self, workspace: Workspace) -> list[Text]:
        """List the whole mission, and then its phrases."""
        phrases = indexes_of([workspace], self.model)[0].phrases
        is_read = self.model and can_read(self.model, phrases[0].text)
        return [Text("", phrase.text, phrase.vector if is_read else None) for phrase in phrases]

    def likeness(self, rows: Sequence[Text], columns: Sequence[Text]) -> Vectors:
        """Compare each row with each column: 0 for unrelated texts, and 1 for the same."""
        read = [
            [place for place, each in enumerate(side) if each.vector is not None] for side in (rows, columns)
        ]
        is_all_read = (len(read[0]), len(read[1])) == (len(rows), len(columns))
        matrix = np.zeros((len(rows), len(columns)), np.float32) if is_all_read else _by_words(rows, columns)
        if self.model and all(read):
            first, second = (
                np.array([side[i].vector for i in at]) for side, at in zip((rows, columns), read, strict=True)
            )
            floor = unrelated_cosine(self.model)
            matrix[np.ix_(*read)] = (first @ second.T - floor) / (1 - floor)
        return matrix

    def _vectors(self, texts: dict[str, str]) -> dict[str, Vectors]:
        if (model := self.model) is None:
            return {}
        rows = TextVector.objects.filter(pk__in=texts, embedded_with=model.name)
        kept = {row.pk: vector_of(row, model) for row in rows}
        if made := {each: _embedded(text, model) for each, text in texts.items() if each not in kept}:
            _keep({each: b"" if vector is None else vector.tobytes() for each, vector in made.items()}, model)
        return {each: vector for each, vector in (kept | made).items() if vector is not None}


def _keep(vectors: dict[str, bytes], model: Embedder) -> None:
    with changing_the_team():
        erased = erased_among(vectors)
        TextVector.objects.bulk_create(
            (TextVector(each, vector, model.name) for each, vector in vectors.items() if each not in erased),
            update_conflicts=True,
            unique_fields=["subject_id"],
            update_fields=["embedding", "embedded_with"],
        )


def erased_among(ids: Collection[str]) -> set[str]:
    """Pick the erased tasks, requests and steps. While `changing_the_team`, no more are erased."""
    return {
        *Task.objects.filter(pk__in=ids, erased_at__isnull=False).values_list("pk", flat=True),
        *Request.objects.filter(pk__in=ids, title=ERASED).values_list("pk", flat=True),
        *Step.objects.filter(pk__in=ids, title=ERASED).values_list("pk", flat=True),
    }


def _embedded(text: str, model: Embedder) -> Vectors | None:
    return embed_text(text, model) if can_read(model, text) else None


def _by_words(rows: Sequence[Text], columns: Sequence[Text]) -> Vectors:
    """Compare by words, as the root of the cosine, since short texts on one subject share only a word or
    two."""
    everything = {*rows, *columns}
    counts = Counter(word for each in everything for word in each.words)
    weights = {word: 1 + np.log(len(everything) / count) for word, count in counts.items()}
    shared = {word: place for place, word in enumerate(word for word, count in counts.items() if count > 1)}

    def vectors(texts: Sequence[Text]) -> Vectors:
        matrix = np.zeros((len(texts), len(shared)), np.float32)
        for row, each in enumerate(texts):
            length, known = np.linalg.norm([weights[word] for word in each.words]), each.words & shared.keys()
            matrix[row, [shared[word] for word in known]] = [weights[word] / length for word in known]
        return matrix

    return np.asarray(np.sqrt(vectors(rows) @ vectors(columns).T), np.float32)


@dataclass(frozen=True, eq=False)
class Cluster:
    rows: tuple[int, ...]
    # The mean likeness between its two halves; 1 for a single text.
    likeness: float = 1.0
    halves: tuple["Cluster", ...] = ()

    def cut(self, likeness: float) -> Iterator["Cluster"]:
        """Yield the largest groups in it that are at least so alike."""
        return (each for each in self._walk(likeness) if each.likeness >= likeness)

    def groups(self, likeness: float) -> Iterator["Cluster"]:
        """Yield every group in it that is at least so alike, each before its own parts."""
        return (each for each in self._walk(np.inf) if each.likeness >= likeness)

    def most_typical(self, likeness: Vectors) -> list[int]:
        """Sort its rows by their likeness to the others."""
        closeness = likeness[np.ix_(self.rows, self.rows)].sum(axis=1)
        return [self.rows[place] for place in np.argsort(-closeness, kind="stable")]

    def _walk(self, down_to: float) -> Iterator["Cluster"]:
        waiting = [self]
        while waiting:
            yield (cluster := waiting.pop())
            if cluster.likeness < down_to:
                waiting += cluster.halves


def cluster(likeness: Vectors) -> Cluster:
    """Group texts by average linkage, which does better than density methods on a few hundred of them. Chains
    of nearest neighbours take time proportional to the size of the matrix."""
    between = likeness.astype(np.float64)
    np.fill_diagonal(between, -np.inf)
    clusters = {row: Cluster((row,)) for row in range(len(between))}
    chain: list[int] = []
    while len(clusters) > 1:
        chain = chain or [next(iter(clusters))]
        last, nearest = chain[-1], int(between[chain[-1]].argmax())
        if len(chain) == 1 or between[last, chain[-2]] < between[last, nearest]:
            chain.append(nearest)
            continue
        gone, kept = chain.pop(), chain.pop()
        halves = clusters.pop(gone), clusters[kept]
        clusters[kept] = Cluster(halves[0].rows + halves[1].rows, float(between[gone, kept]), halves)
        sizes = [len(half.rows) for half in halves]
        between[kept] = between[:, kept] = np.average(between[[gone, kept]], axis=0, weights=sizes)
        between[gone] = between[:, gone] = -np.inf
    return next(iter(clusters.values()), Cluster(()))


def topics_by_meaning(texts: Sequence[Text], others: Sequence[Text], space: Space) -> list[str]:
    """List topics, the nearest in meaning first, since the commonest word, such as “change”, may say
    little."""
    topics = [
        space.unstored(each)
        for each in topics_of(*([each.text for each in side] for side in (texts, others)))
    ]
    if all(each.vector is not None for each in (*topics, *texts)):
        nearness = dict(zip(topics, space.likeness(topics, texts).sum(axis=1), strict=True))
        topics.sort(key=lambda each: -nearness[each])
    return [each.text for each in topics]


def topics_of(texts: Sequence[str], others: Sequence[str] = ()) -> list[str]:
    """Name what the texts have in common and `others` do not, the most telling first. Only words that several
    texts share are used, so no one request can put its words or its details in a mission."""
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
    """Find a text's words and pairs of words, by their stems."""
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
    """Lower a word's case only if it starts a sentence, so that “French” and “VPN” keep their capitals."""
    return word if before.isalpha() or before == "," or word.isupper() else word.lower()


def _is_telling(word: str) -> bool:
    return len(word) in _LENGTHS and not (word in STOP_WORDS or word in FOREIGN_STOP_WORDS or word in _ASKING)
