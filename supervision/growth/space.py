"""How alike texts are, on one scale: by meaning where the embedder can read both, otherwise by words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foundation.llm.embeddings import Embedder, Vectors, embedder
from foundation.llm.similarity.languages import can_read, unrelated_cosine
from supervision.growth.rules import changing_the_team
from supervision.growth.sources import erased_among
from supervision.models import TextVector
from supervision.routing.shelves import shelves_of, words_of
from supervision.routing.vectors import embed_text
from workspaces.models import Workspace

# The mean likeness of texts in related fields, in one field, and of one kind of work.
FAMILY, FIELD, KIND = 0.1, 0.2, 0.35
_BATCH = 200


@dataclass(frozen=True, eq=False)
class Text:
    id: str
    text: str
    vector: Vectors | None

    @cached_property
    def words(self) -> set[str]:
        return words_of(self.text)


class Space:
    """Use it outside any transaction."""

    def __init__(self) -> None:
        self.model = embedder()

    def stored(self, texts: Mapping[str, str]) -> list[Text]:
        """Of tasks, requests or steps, by their ids."""
        ids = list(texts)
        vectors: dict[str, Vectors] = {}
        for start in range(0, len(ids) if self.model else 0, _BATCH):
            vectors |= self._vectors({each: texts[each] for each in ids[start : start + _BATCH]})
        return [Text(each, texts[each], vectors.get(each)) for each in ids]

    def passing(self, text: str, text_id: str = "") -> Text:
        return Text(text_id, text, _embedded(text, self.model) if self.model else None)

    def mission_of(self, workspace: Workspace) -> list[Text]:
        """The whole, and then its phrases."""
        phrases = shelves_of([workspace], self.model)[0].phrases
        is_read = self.model and can_read(self.model, phrases[0].text)
        return [Text("", phrase.text, phrase.vector if is_read else None) for phrase in phrases]

    def likeness(self, rows: Sequence[Text], columns: Sequence[Text]) -> Vectors:
        """0 for unrelated texts, and 1 for the same."""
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
        kept = {each: bytes(vector) for each, vector in rows.values_list("pk", "embedding")}
        made = {each: _embedded(text, model) for each, text in texts.items() if each not in kept}
        new = {each: b"" if vector is None else vector.tobytes() for each, vector in made.items()}
        if new:
            _keep(new, model)
        return {each: np.frombuffer(vector, np.float32) for each, vector in (kept | new).items() if vector}


def _keep(vectors: dict[str, bytes], model: Embedder) -> None:
    with changing_the_team():
        erased = erased_among(vectors)
        TextVector.objects.bulk_create(
            (TextVector(each, vector, model.name) for each, vector in vectors.items() if each not in erased),
            update_conflicts=True,
            unique_fields=["subject_id"],
            update_fields=["embedding", "embedded_with"],
        )


def _embedded(text: str, model: Embedder) -> Vectors | None:
    return embed_text(text, model) if can_read(model, text) else None


def _by_words(rows: Sequence[Text], columns: Sequence[Text]) -> Vectors:
    """The root of the cosine, since short texts on one subject share only a word or two."""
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
