"""Each workspace's mission phrases and samples, held in memory.

One query shows which indexes are out of date, whichever process changed them, and only the new rows are read.
"""

import hashlib
import json
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import zip_longest

import numpy as np
from django.db.models import Q, QuerySet
from numpy.typing import NDArray

from foundation.llm.similarity.embeddings import Embedder, Vectors, embedder, store_vectors, vector_of
from foundation.llm.similarity.ranking import passages
from foundation.llm.similarity.words import FOREIGN_STOP_WORDS, plain_words, stem
from supervision.routing.models import EmbeddedMission, Sample
from supervision.routing.phrases import gist, phrases_of
from supervision.routing.queries import sample_totals
from workspaces.models import Workspace

SAMPLES_A_WORKSPACE = 2_000
# A request waits this long for samples to be embedded. The rest are left to the job, and to later requests.
EMBEDDING_SECONDS = 3.0
_EMBEDDED_AT_ONCE = 10
_READ_AT_ONCE = 500
BATCH = 50
_PASSAGES_READ = 4


def words_of(text: str) -> set[str]:
    return {stem(word) for word in plain_words(text) if word not in FOREIGN_STOP_WORDS}


@dataclass(frozen=True)
class Point:
    text: str
    belongs: bool = True
    vector: Vectors | None = None


class RoutingIndex:
    """A workspace's mission phrases, and then its samples. Never changed, so that threads can share it."""

    def __init__(self, phrases: Sequence[Point], samples: dict[int, Point]) -> None:
        points = [*phrases, *samples.values()]
        vectors = [point.vector for point in points if point.vector is not None]
        self.vectors: Vectors = np.array(vectors, np.float32)
        if vectors:
            # Views of the matrix, or every vector would be held twice.
            points = [Point(p.text, p.belongs, row) for p, row in zip(points, self.vectors, strict=True)]
        self.points, self.phrases = points, points[: len(phrases)]
        self.samples = dict(zip(samples, points[len(phrases) :], strict=True))
        # Of several samples with one text, only the newest counts.
        newest = {point.text: row for row, point in enumerate(points)}.values()
        self.rows_for: NDArray[np.intp] = np.array([r for r in newest if points[r].belongs], np.intp)
        self.rows_against: NDArray[np.intp] = np.array([r for r in newest if not points[r].belongs], np.intp)

    def has_sample(self, text: str) -> bool:
        """Whether the last word on this very text is that it belongs here."""
        return next((point.belongs for point in reversed(self.samples.values()) if point.text == text), False)

    @cached_property
    def mission_words(self) -> set[str]:
        """The mission's words, but not the first phrase's, which has the workspace's name in it."""
        return {word for phrase in self.phrases[1:] for word in words_of(phrase.text)}

    @cached_property
    def words(self) -> list[set[str]]:
        return [words_of(point.text) for point in self.points]

    @cached_property
    def lengths(self) -> Vectors:
        return np.sqrt(np.array([len(words) or 1 for words in self.words], np.float32))

    @cached_property
    def rows_with(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for row, words in enumerate(self.words):
            for word in words:
                rows[word].append(row)
        return dict(rows)


@dataclass(frozen=True)
class _Kept:
    index: RoutingIndex
    mission: tuple[str, int, datetime]
    model: Embedder | None
    # The number of its samples and the sum of their ids, which only rise. None if some were left out.
    totals: tuple[int, int] | None


_kept: dict[str, _Kept] = {}
_lock = threading.Lock()


def indexes_of(workspaces: Sequence[Workspace], model: Embedder | None) -> list[RoutingIndex]:
    rows = sample_totals(workspace_ids=frozenset(workspace.id for workspace in workspaces))
    totals = {workspace_id: (count, int(total)) for workspace_id, count, total in rows}
    with _lock:
        if stale := [each for each in workspaces if not _is_fresh(each, model, totals.get(each.id, (0, 0)))]:
            _forget_all_but(workspaces)
            updates = [_Update(workspace, model) for workspace in stale]
            if model:
                _embed_in_turn([update.waiting() for update in updates], model)
            _kept.update((update.workspace.id, update.result()) for update in updates)
        return [_kept[workspace.id].index for workspace in workspaces]


def _is_fresh(workspace: Workspace, model: Embedder | None, totals: tuple[int, int]) -> bool:
    kept = _kept.get(workspace.id)
    return bool(kept and (kept.mission, kept.model, kept.totals) == (_mission(workspace), model, totals))


def _mission(workspace: Workspace) -> tuple[str, int, datetime]:
    """Identify a mission's state. An erasure can change its words without making a new version."""
    return workspace.name, workspace.mission_version, workspace.updated_at


def _forget_all_but(wanted: Sequence[Workspace]) -> None:
    """Forget the indexes of workspaces that are neither wanted nor active."""
    if others := _kept.keys() - {workspace.id for workspace in wanted}:
        for workspace_id in others - set(Workspace.objects.active().values_list("id", flat=True)):
            del _kept[workspace_id]


def _embed_in_turn(queues: list[list[Sample]], model: Embedder) -> None:
    """Embed samples, each workspace's newest first, so that none is favoured if time runs out."""
    waiting = [sample for turn in zip_longest(*queues) for sample in turn if sample]
    deadline = time.monotonic() + EMBEDDING_SECONDS
    for start in range(0, len(waiting), _EMBEDDED_AT_ONCE):
        embed_samples(waiting[start : start + _EMBEDDED_AT_ONCE], model)
        if time.monotonic() >= deadline:
            return


class _Update:
    """Reads what one index lacks."""

    def __init__(self, workspace: Workspace, model: Embedder | None) -> None:
        self.workspace, self._model = workspace, model
        kept = _kept.get(workspace.id)
        self._old = kept if kept and kept.model is model else None
        self._ids = sorted(Sample.objects.filter(workspace=workspace).values_list("id", flat=True))
        wanted = self._ids[-SAMPLES_A_WORKSPACE:]
        known = self._old.index.samples if self._old else {}
        self._known = {pk: known[pk] for pk in wanted if pk in known}
        missing = [pk for pk in wanted if pk not in known]
        rows = Sample.objects.only("text", "belongs", *(("embedding", "embedded_with") if model else ()))
        self._new = [
            sample
            for start in range(0, len(missing), _READ_AT_ONCE)
            for sample in rows.filter(pk__in=missing[start : start + _READ_AT_ONCE]).order_by("id")
        ]

    def waiting(self) -> list[Sample]:
        return [sample for sample in reversed(self._new) if not self._is_ready(sample)]

    def result(self) -> _Kept:
        ready = {
            each.pk: Point(gist(each.text), each.belongs, vector_of(each, self._model))
            for each in filter(self._is_ready, self._new)
        }
        index = RoutingIndex(self._phrases(), dict(sorted((self._known | ready).items())))
        totals = (len(self._ids), sum(self._ids)) if len(ready) == len(self._new) else None
        return _Kept(index, _mission(self.workspace), self._model, totals)

    def _is_ready(self, sample: Sample) -> bool:
        return self._model is None or vector_of(sample, self._model) is not None

    def _phrases(self) -> list[Point]:
        if self._old and self._old.mission == _mission(self.workspace):
            return self._old.index.phrases
        phrases = phrases_of(self.workspace.name, self.workspace.mission.text)
        if self._model is None:
            return [Point(phrase) for phrase in phrases]
        vectors = mission_vectors(self.workspace.id, phrases, self._model)
        return [Point(phrase, True, vector) for phrase, vector in zip(phrases, vectors, strict=True)]


def embed_text(text: str, model: Embedder) -> Vectors:
    """Make one vector for a request or a sample. Its opening counts as much as all the rest."""
    pieces = passages(text)
    if len(pieces) <= 1:
        return np.asarray(model.embed([text])[0], np.float32)
    first, *rest = model.embed([*pieces[:-1][: _PASSAGES_READ - 1], pieces[-1]])
    vector = first + np.mean(rest, axis=0)
    return np.asarray(vector / (np.linalg.norm(vector) or 1), np.float32)


def mission_vectors(workspace_id: str, phrases: Sequence[str], model: Embedder) -> Vectors:
    digest = hashlib.sha256(json.dumps([model.name, model.dimensions, *phrases]).encode()).hexdigest()
    if kept := EmbeddedMission.objects.filter(pk=workspace_id, digest=digest).first():
        return np.frombuffer(kept.embeddings, np.float32).reshape(len(phrases), -1)
    vectors = model.embed(phrases)
    EmbeddedMission.objects.bulk_create(
        [EmbeddedMission(workspace_id=workspace_id, digest=digest, embeddings=vectors.tobytes())],
        update_conflicts=True,
        unique_fields=["workspace"],
        update_fields=["digest", "embeddings"],
    )
    return vectors


def waiting_samples(model_name: str) -> QuerySet[Sample]:
    # Two ranges, since "not equal" cannot use the index.
    return Sample.objects.filter(Q(embedded_with__lt=model_name) | Q(embedded_with__gt=model_name))


def embed_samples(samples: Sequence[Sample], model: Embedder) -> None:
    store_vectors(samples, [embed_text(gist(sample.text), model) for sample in samples], model)


def embed_next_samples() -> bool:
    """Embed a batch of samples. False when there is nothing more to do."""
    if (model := embedder()) and (batch := list(waiting_samples(model.name)[:BATCH])):
        embed_samples(batch, model)
        return True
    return False
