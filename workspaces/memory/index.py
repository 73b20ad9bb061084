"""Keeps an index of each workspace's memory in this process, and brings it up to date with any process's
changes."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, count

import numpy as np
from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Coalesce
from numpy.typing import NDArray

from foundation.database.leases import release_connection
from foundation.database.prepared import prepared
from foundation.llm.similarity.embeddings import Embeds, Vectors, embedder
from foundation.llm.similarity.words import Codes, Postings, Rows, Scores, codes_of, content_words
from foundation.text import estimate_tokens
from workspaces.memory.models import MemoryItem, MemoryVersion
from workspaces.models import lock_workspace, pulse_of

MOST_BYTES = 256 * 2**20
# Even an empty shelf counts, so that their number is bounded too.
_BYTES_A_SHELF = 16 * 2**10
# The lessons and examples of the workspace at work, however large.
_ALWAYS_KEPT = 2
_READ_AT_ONCE = 500
_COLUMNS = ("current", "taught", "is_pinned", "is_provisional", "current__text", "current__output")
# Vectors are held in blocks, so that a change copies one block instead of them all.
BLOCK = 512
_BYTES_AN_ID = 130
# A row whose version is 0 is free.
_FACTS = np.dtype(
    [
        ("version", np.int64),
        ("taught", np.float64),
        ("tokens", np.int32),
        ("words", np.int32),
        ("is_pinned", bool),
        ("is_provisional", bool),
        ("has_vector", bool),
    ],
    align=True,
)
BATCH = 100
# An example shows how to answer, so its output is given whole but a long task only in part.
EXAMPLE_TASK_CHARACTERS = 2000
TOKENS_AROUND_AN_ITEM = 4


# What recall needs to know of one workspace's lessons, or of its examples, without their text.


@dataclass(frozen=True, slots=True)
class Card:
    """An item that is in use."""

    version: int
    taught: float
    tokens: int
    is_pinned: bool
    is_provisional: bool
    words: Codes
    vector: Vectors | None

    @property
    def facts(self) -> tuple[float, ...]:
        flags = (self.is_pinned, self.is_provisional, self.vector is not None)
        return (self.version, self.taught, self.tokens, len(self.words), *flags)


@dataclass(frozen=True)
class Shelf:
    """Never changed, so that threads can share it. Where an item's row is means nothing."""

    # Of the vectors; 0 without an embedder.
    dimensions: int
    row_of: Mapping[str, int] = field(default_factory=dict)
    facts: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, _FACTS))
    postings: Postings = field(default_factory=Postings)
    blocks: tuple[Vectors, ...] = ()

    @property
    def size_in_bytes(self) -> int:
        arrays = (self.facts, self.postings.keys, *self.blocks)
        return sum(array.nbytes for array in arrays) + _BYTES_AN_ID * len(self.row_of)

    def rows(self, without: Collection[str] = ()) -> Rows:
        is_wanted = self.facts["version"] > 0
        is_wanted[[self.row_of[item_id] for item_id in without if item_id in self.row_of]] = False
        return np.flatnonzero(is_wanted)

    def within(self, rows: Rows, budget: int) -> Rows:
        """Those that fit, taken in turn. One that is too large is passed over."""
        chosen = []
        for row, tokens in zip(rows.tolist(), self.facts["tokens"][rows].tolist(), strict=True):
            if tokens <= budget:
                chosen.append(row)
                budget -= tokens
        return np.array(chosen, np.intp)

    def vectors(self, rows: Rows) -> Vectors:
        return np.concatenate(self.blocks)[rows]

    def cosines(self, vector: Vectors) -> Scores:
        """For every row. Unlike `@`, it uses one thread, and scores equal vectors alike in any row."""
        return np.concatenate([np.einsum("ij,j->i", block, vector) for block in self.blocks])

    def changed(self, cards: Mapping[str, Card | None]) -> "Shelf":
        """`cards` is by item id, with None for an item that is not in use."""
        if not cards:
            return self
        row_of = dict(self.row_of)
        freed = np.array([row_of.pop(item_id) for item_id in cards if item_id in row_of], np.intp)
        free = chain(
            freed.tolist(), np.flatnonzero(self.facts["version"] == 0).tolist(), count(len(self.facts))
        )
        placed = {}
        for item_id, card in cards.items():
            if card:
                row_of[item_id] = next(free)
                placed[row_of[item_id]] = card
        facts = np.zeros(max(len(self.facts), max(placed, default=-1) + 1), _FACTS)
        facts.view(np.uint8)[: self.facts.nbytes] = self.facts.view(np.uint8)
        facts[freed] = 0
        facts[list(placed)] = np.array([card.facts for card in placed.values()], _FACTS)
        postings = self.postings.dropping(freed[self.facts["words"][freed] > 0])
        postings = postings.adding({row: card.words for row, card in placed.items()})
        vectors = dict.fromkeys(freed.tolist()) | {row: card.vector for row, card in placed.items()}
        return Shelf(self.dimensions, row_of, facts, postings, self._blocks_with(vectors, len(facts)))

    def _blocks_with(self, vectors: Mapping[int, Vectors | None], rows: int) -> tuple[Vectors, ...]:
        by_block = defaultdict(list)
        for row in vectors:
            by_block[row // BLOCK].append(row)
        blocks = dict(enumerate(self.blocks))
        for number, changed in by_block.items():
            block = np.zeros((min(BLOCK, rows - number * BLOCK), self.dimensions), np.float32)
            if number in blocks:
                block[: len(blocks[number])] = blocks[number]
            for row in changed:
                block[row % BLOCK] = 0 if vectors[row] is None else vectors[row]
            blocks[number] = block
        return tuple(blocks[number] for number in range(len(blocks)))


# Keeps shelves in this process's memory, and brings them up to date with whatever any process has changed. A
# workspace's pulse rises in the order of commits, and each change stamps its item with it. So a shelf that
# was read at one pulse lacks only the items with a later stamp.


@dataclass(frozen=True)
class _Reading:
    shelf: Shelf
    pulse: int
    # The embedder's name and dimensions.
    made_with: tuple[str, int]


@dataclass
class _Place:
    reading: _Reading | None = None
    size: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


# By workspace and kind, the most recently used last.
_places: OrderedDict[tuple[str, str], _Place] = OrderedDict()
_lock = threading.Lock()


def shelf_of(workspace_id: str, kind: MemoryItem.Kind, model: Embeds | None) -> Shelf:
    with _lock:
        place = _places.setdefault((workspace_id, kind), _Place())
        _places.move_to_end((workspace_id, kind))
    if connection.in_atomic_block:
        # What a transaction sees may yet be rolled back, so none of it is kept.
        return _caught_up(place.reading, workspace_id, kind, model).shelf
    if not place.lock.acquire(blocking=False):
        # The thread that has the lock may be waiting for a connection.
        release_connection()
        place.lock.acquire()
    try:
        reading = place.reading = _caught_up(place.reading, workspace_id, kind, model)
        size, place.size = place.size, _BYTES_A_SHELF + reading.shelf.size_in_bytes
    finally:
        place.lock.release()
    if place.size > size:
        _make_room()
    return reading.shelf


def versions_on(shelf: Shelf, rows: Rows) -> list[MemoryVersion]:
    """In the order given. One that was retired or erased a moment ago is left out."""
    if not (ids := shelf.facts["version"][rows].tolist()):
        return []
    found = MemoryVersion.objects.select_related("item").defer("embedding").in_bulk(ids)
    return [version for pk in ids if (version := found.get(pk)) and version.item.is_active and version.text]


def bytes_held() -> int:
    with _lock:
        return sum(place.size for place in _places.values())


def forget_all() -> None:
    with _lock:
        _places.clear()


def _make_room() -> None:
    with _lock:
        held = sum(place.size for place in _places.values())
        while held > MOST_BYTES and len(_places) > _ALWAYS_KEPT:
            held -= _places.popitem(last=False)[1].size


def _caught_up(
    old: _Reading | None, workspace_id: str, kind: MemoryItem.Kind, model: Embeds | None
) -> _Reading:
    made_with = (model.name, model.dimensions) if model else ("", 0)
    # Read before the items, so that one which changes meanwhile is read again next time.
    pulse = pulse_of(workspace_id)
    # A pulse falls only when the database is restored from a backup.
    if old is None or old.made_with != made_with or pulse < old.pulse:
        active = MemoryItem.objects.active().filter(workspace=workspace_id, kind=kind)
        shelf, ids = Shelf(made_with[1]), list(active.values_list("id", flat=True))
    elif pulse == old.pulse:
        return old
    else:
        # Given the kind as well, SQLite would choose the wrong index.
        changed = _changed_since(workspace_id, old.pulse)
        shelf, ids = old.shelf, [item_id for item_id, its_kind in changed if its_kind == kind]
    cards: dict[str, Card | None] = dict.fromkeys(ids)
    for start in range(0, len(ids), _READ_AT_ONCE):
        cards.update(_cards(ids[start : start + _READ_AT_ONCE], model))
    return _Reading(shelf.changed(cards), pulse, made_with)


def _cards(ids: Sequence[str], model: Embeds | None) -> Iterator[tuple[str, Card]]:
    rows = (
        MemoryItem.objects.active().filter(pk__in=ids).annotate(taught=Coalesce("retaught_at", "created_at"))
    )
    columns = rows.values_list("id", *_COLUMNS, "note__text", "current__embedded_with", "current__embedding")
    for item_id, version, taught, is_pinned, is_provisional, text, output, note, made_with, data in columns:
        if not text:
            continue
        is_embedded = model and made_with == model.name and len(data or b"") == 4 * model.dimensions
        vector = np.frombuffer(data, np.float32) if is_embedded else None
        # An example that has a vector is compared by that alone.
        words = codes_of(() if is_embedded and output else content_words(part_given(text, output)))
        tokens = tokens_in(text, output) + (tokens_in(note, "") if note else 0)
        yield item_id, Card(version, taught.timestamp(), tokens, is_pinned, is_provisional, words, vector)


@prepared
def _changed_since(workspace_id: str, pulse: int) -> QuerySet[MemoryItem, tuple[str, str]]:
    return MemoryItem.objects.filter(workspace=workspace_id, stamp__gt=pulse).values_list("id", "kind")


# Embeddings of lessons and examples, made when they are first needed, or by a job, and then kept.


def embed_versions(workspace_id: str, ids: Sequence[int], model: Embeds) -> None:
    for start in range(0, len(ids), BATCH):
        texts = dict(
            MemoryVersion.objects.filter(pk__in=ids[start : start + BATCH]).values_list("pk", "text")
        )
        release_connection()
        vectors = model.embed(list(texts.values()))
        with transaction.atomic():
            lock_workspace(workspace_id)
            for (pk, text), vector in zip(texts.items(), vectors, strict=True):
                # A text that was erased meanwhile must not get its vector back.
                unchanged = MemoryVersion.objects.filter(pk=pk, text=text)
                unchanged.update(embedding=vector.tobytes(), embedded_with=model.name)
            MemoryItem.objects.filter(current__in=list(texts)).change()


def embed_next_examples() -> bool:
    """False when there is nothing more to do."""
    if (model := embedder()) is None:
        return False
    in_use = MemoryItem.objects.examples().active()
    in_use = in_use.filter(workspace__keeps_examples=True, workspace__archived_at=None)
    batches = defaultdict(list)
    for workspace_id, pk in in_use.exclude(current__embedded_with=model.name).values_list(
        "workspace", "current"
    )[:BATCH]:
        batches[workspace_id].append(pk)
    for workspace_id, ids in batches.items():
        embed_versions(workspace_id, ids, model)
    return bool(batches)


# How much of a task's memory budget a lesson or an example takes.


def tokens_of(version: MemoryVersion) -> int:
    return tokens_in(version.text, version.output)


def tokens_in(text: str, output: str) -> int:
    return estimate_tokens(part_given(text, output)) + estimate_tokens(output) + TOKENS_AROUND_AN_ITEM


def part_given(text: str, output: str) -> str:
    return text[:EXAMPLE_TASK_CHARACTERS] if output else text
