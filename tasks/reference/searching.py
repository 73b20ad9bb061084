"""Finds passages in one workspace's reference material, by their words and, where it can, their meaning."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
from django.db.models.functions import Now

from foundation import limits
from foundation.errors import checked_text
from foundation.leases import release_connection
from foundation.llm.embeddings import Embeds, embedder
from foundation.llm.similarity.postings import Postings
from foundation.llm.similarity.words import Scores
from tasks.file_texts import kept_part, whole_lines
from tasks.models import FileText, Passage, ReferenceFile
from tasks.reference.terms import terms_of
from workspaces.models import Workspace

HITS = 5
# A passage is as short as the embedder needs. What follows it often finishes the thought.
FOLLOWING_CHARACTERS = 500
# What having all of the query's words counts for, beside a cosine.
WORD_WEIGHT = 0.5
# Unrelated texts have a cosine below this.
LEAST_COSINE = 0.2
_NEXT_SECTION = re.compile(r"\n\n(?:#{1,6} |\[Page \d|\[Sheet: )")


@dataclass(frozen=True)
class Hit:
    file: ReferenceFile
    start: int
    place: str
    text: str


@dataclass(frozen=True)
class Found:
    hits: list[Hit]
    # The files that have yet to be read.
    waiting: list[str]


def search_reference(workspace: Workspace, query: str) -> Found:
    query = checked_text(query, "query", limits.MESSAGE)
    files = {file.stored_id: file for file in workspace.reference_files.all()}
    waiting = [file.label for file in files.values() if file.passage_count is None]
    columns = ("stored", "start", "end", "place", "words", "embedding", "embedded_with")
    rows = list(Passage.objects.filter(stored__in=files).order_by("id").values_list(*columns, named=True))
    if not rows:
        return Found([], waiting)
    release_connection()
    scores = WORD_WEIGHT * _by_words(query, rows)
    if model := embedder():
        scores += _by_meaning(query, rows, model)
        if behind := {row.stored for row in rows if row.embedded_with != model.name}:
            workspace.reference_files.filter(stored__in=behind, index_at=None).update(index_at=Now())
    hits: list[Hit] = []
    for at in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]:
        row = rows[at]
        if not any(hit.file.stored_id == row.stored and _has(hit, row) for hit in hits):
            hits.append(_hit(files[row.stored], row))
        if len(hits) == HITS:
            break
    return Found(hits, waiting)


def _by_words(query: str, rows: list[Any]) -> Scores:
    """The share of the query's words that each passage has, with a rare word counting for more."""
    postings = Postings().adding({at: np.frombuffer(row.words, np.uint32) for at, row in enumerate(rows)})
    words = terms_of(query)
    found, scores = postings.find(words), np.zeros(len(rows), np.float32)
    rarity = {word: math.log((len(rows) + 1) / len(found.get(word, [0]))) for word in words}
    for word, having in found.items():
        scores[having] += rarity[word] / sum(rarity.values())
    return scores


def _by_meaning(query: str, rows: list[Any], model: Embeds) -> Scores:
    embedded = [at for at, row in enumerate(rows) if row.embedded_with == model.name]
    vectors = np.frombuffer(b"".join(rows[at].embedding for at in embedded), np.float32)
    cosines = np.zeros(len(rows), np.float32)
    cosines[embedded] = np.einsum("pk,k->p", vectors.reshape(-1, model.dimensions), model.embed([query])[0])
    return np.asarray(np.maximum(cosines - LEAST_COSINE, 0), np.float32)


def _hit(file: ReferenceFile, row: Any) -> Hit:
    length = row.end - row.start
    text = kept_part(file, row.start, length + FOLLOWING_CHARACTERS) or FileText(characters=0)
    is_last = row.start + len(text.part) == text.characters
    shown = text.part if is_last else text.part[: max(length, len(whole_lines(text.part)))]
    if section := _NEXT_SECTION.search(shown, length):
        shown = shown[: section.start()]
    return Hit(file, row.start, row.place, shown.strip())


def _has(hit: Hit, row: Any) -> bool:
    return bool(hit.start <= row.start and row.end <= hit.start + len(hit.text))
