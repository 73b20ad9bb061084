"""Keeps an index of each workspace's lessons and examples in this process, without their texts.

A workspace's pulse rises in the order of commits, and each change stamps its item with it. So an index that
was read at one pulse lacks only the items with a later stamp, whichever process changed them.
"""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
from django.db import connection, transaction
from django.db.models import Exists, F, OuterRef, QuerySet
from django.db.models.functions import Coalesce
from numpy.typing import NDArray

from foundation.database.leases import release_connection
from foundation.database.prepared import prepared
from foundation.llm.similarity.embeddings import Embeds, Vectors, cosines, embedder, stored_fields, vector_of
from foundation.llm.similarity.words import Codes, Postings, Rows, Scores, codes_of, content_words
from foundation.text import estimate_tokens
from workspaces.memory.models import Conflict, MemoryItem, MemoryVersion
from workspaces.models import lock_workspace, pulse_of

MOST_BYTES = 256 * 2**20
# Even an empty index counts, so that their number is bounded too.
_BYTES_AN_INDEX = 16 * 2**10
# The lessons and examples of the workspace at work, however large.
_ALWAYS_KEPT = 2
_READ_AT_ONCE = 500
_JOINED: dict[str, Any] = {
    name: F(f"current__{name}")
    for name in ("text", "output", "when", "check_json", "embedding", "embedded_with")
}
_JOINED |= {"taught": Coalesce("retaught_at", "created_at"), "note_text": F("note__text")}
_JOINED |= {"has_conflict": Exists(Conflict.objects.filter(newer=OuterRef("pk")))}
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
        # A lesson with a situation, a check or a conflict, which bears on what else a task is given.
        ("governs", bool),
    ],
    align=True,
)
BATCH = 100
# An example shows how to answer, so its output is given whole but a long task only in part.
EXAMPLE_TASK_CHARACTERS = 2000
TOKENS_AROUND_AN_ITEM = 4


class _Entry(NamedTuple):
    # In the order of `_FACTS`.
    facts: tuple[float, ...]
    words: Codes
    vector: Vectors | None


@dataclass(frozen=True)
class MemoryIndex:
    """A workspace's lessons, or its examples, in rows of no order. Never changed, so threads can share it."""

    # Of the embedder; "" and 0 without one.
    made_with: str
    dimensions: int
    pulse: int = 0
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
        """Take the rows that fit, in turn. One that is too large is passed over."""
        chosen = []
        for row, tokens in zip(rows.tolist(), self.facts["tokens"][rows].tolist(), strict=True):
            if tokens <= budget:
                chosen.append(row)
                budget -= tokens
        return np.array(chosen, np.intp)

    def vectors(self, rows: Rows) -> Vectors:
        return np.concatenate(self.blocks)[rows]

    def cosines(self, vector: Vectors) -> Scores:
        return np.concatenate([cosines(block, vector) for block in self.blocks])

    def changed(self, entries: Mapping[str, _Entry | None], pulse: int) -> "MemoryIndex":
        """Make a copy with these entries, by item id. None stands for an item that is not in use."""
        if not entries:
            return replace(self, pulse=pulse)
        row_of = dict(self.row_of)
        freed = np.array([row_of.pop(item_id) for item_id in entries if item_id in row_of], np.intp)
        free = chain(
            freed.tolist(), np.flatnonzero(self.facts["version"] == 0).tolist(), count(len(self.facts))
        )
        placed = {}
        for item_id, entry in entries.items():
            if entry:
                row_of[item_id] = next(free)
                placed[row_of[item_id]] = entry
        facts = np.zeros(max(len(self.facts), max(placed, default=-1) + 1), _FACTS)
        facts.view(np.uint8)[: self.facts.nbytes] = self.facts.view(np.uint8)
        facts[freed] = 0
        facts[list(placed)] = np.array([entry.facts for entry in placed.values()], _FACTS)
        postings = self.postings.dropping(freed[self.facts["words"][freed] > 0])
        postings = postings.adding({row: entry.words for row, entry in placed.items()})
        vectors = dict.fromkeys(freed.tolist()) | {row: entry.vector for row, entry in placed.items()}
        blocks = self._blocks_with(vectors, len(facts))
        return MemoryIndex(self.made_with, self.dimensions, pulse, row_of, facts, postings, blocks)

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


@dataclass
class _Slot:
    index: MemoryIndex | None = None
    size: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


# By workspace and kind, the most recently used last.
_slots: OrderedDict[tuple[str, str], _Slot] = OrderedDict()
_lock = threading.Lock()


def index_of(workspace_id: str, kind: MemoryItem.Kind, model: Embeds | None) -> MemoryIndex:
    with _lock:
        slot = _slots.setdefault((workspace_id, kind), _Slot())
        _slots.move_to_end((workspace_id, kind))
    if connection.in_atomic_block:
        # What a transaction sees may yet be rolled back, so none of it is kept.
        return _caught_up(slot.index, workspace_id, kind, model)
    if not slot.lock.acquire(blocking=False):
        # The thread that has the lock may be waiting for a connection.
        release_connection()
        slot.lock.acquire()
    try:
        index = slot.index = _caught_up(slot.index, workspace_id, kind, model)
        size, slot.size = slot.size, _BYTES_AN_INDEX + index.size_in_bytes
    finally:
        slot.lock.release()
    if slot.size > size:
        _make_room()
    return index


def versions_in(index: MemoryIndex, rows: Rows) -> list[MemoryVersion]:
    """Load the rows' versions in order. One that was retired or erased a moment ago is left out."""
    if not (ids := index.facts["version"][rows].tolist()):
        return []
    found = MemoryVersion.objects.select_related("item").defer("embedding").in_bulk(ids)
    return [version for pk in ids if (version := found.get(pk)) and version.item.is_active and version.text]


def bytes_held() -> int:
    with _lock:
        return sum(slot.size for slot in _slots.values())


def forget_all() -> None:
    with _lock:
        _slots.clear()


def _make_room() -> None:
    with _lock:
        held = sum(slot.size for slot in _slots.values())
        while held > MOST_BYTES and len(_slots) > _ALWAYS_KEPT:
            held -= _slots.popitem(last=False)[1].size


def _caught_up(
    old: MemoryIndex | None, workspace_id: str, kind: MemoryItem.Kind, model: Embeds | None
) -> MemoryIndex:
    made_with = (model.name, model.dimensions) if model else ("", 0)
    # Read before the items, so that one which changes meanwhile is read again next time.
    pulse = pulse_of(workspace_id)
    # A pulse falls only when the database is restored from a backup.
    if old is None or (old.made_with, old.dimensions) != made_with or pulse < old.pulse:
        active = MemoryItem.objects.active().filter(workspace=workspace_id, kind=kind)
        index, ids = MemoryIndex(*made_with), list(active.values_list("id", flat=True))
    elif pulse == old.pulse:
        return old
    else:
        # Given the kind as well, SQLite would choose the wrong index.
        changed = _changed_since(workspace_id, old.pulse)
        index, ids = old, [item_id for item_id, its_kind in changed if its_kind == kind]
    entries: dict[str, _Entry | None] = dict.fromkeys(ids)
    for start in range(0, len(ids), _READ_AT_ONCE):
        entries.update(_entries(ids[start : start + _READ_AT_ONCE], model))
    return index.changed(entries, pulse)


def _entries(ids: Sequence[str], model: Embeds | None) -> Iterator[tuple[str, _Entry]]:
    items = MemoryItem.objects.active().filter(pk__in=ids).annotate(**_JOINED)
    for row in items.values_list("id", "current", "is_pinned", "is_provisional", *_JOINED, named=True):
        if row.text:
            vector = vector_of(row, model)
            # An example that has a vector is compared by that alone.
            by_words = vector is None or not row.output
            text = row.text
            if row.when or row.check_json:
                text = MemoryVersion(text=text, when=row.when, check_json=row.check_json).as_told
            words = codes_of(content_words(part_given(text, row.output)) if by_words else ())
            tokens = tokens_in(text, row.output) + (tokens_in(row.note_text, "") if row.note_text else 0)
            governs = bool(row.when or row.check_json or row.has_conflict)
            flags = (row.is_pinned, row.is_provisional, vector is not None, governs)
            yield (
                row.id,
                _Entry((row.current, row.taught.timestamp(), tokens, len(words), *flags), words, vector),
            )


@prepared
def _changed_since(workspace_id: str, pulse: int) -> QuerySet[MemoryItem, tuple[str, str]]:
    return MemoryItem.objects.filter(workspace=workspace_id, stamp__gt=pulse).values_list("id", "kind")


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
                MemoryVersion.objects.filter(pk=pk, text=text).update(**stored_fields(vector, model))
            MemoryItem.objects.filter(current__in=list(texts)).change()


def embed_next_examples() -> bool:
    """Embed a batch of examples. False when there is nothing more to do."""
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


def tokens_of(version: MemoryVersion) -> int:
    return tokens_in(version.as_told, version.output)


def tokens_in(text: str, output: str) -> int:
    return estimate_tokens(part_given(text, output)) + estimate_tokens(output) + TOKENS_AROUND_AN_ITEM


def part_given(text: str, output: str) -> str:
    return text[:EXAMPLE_TASK_CHARACTERS] if output else text
