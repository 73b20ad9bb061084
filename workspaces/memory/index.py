"""Keeps shelves in this process's memory, and brings them up to date with whatever any process has changed.

A workspace's pulse rises in the order of commits, and each change stamps its item with it. So a shelf that
was read at one pulse lacks only the items with a later stamp.
"""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from django.db import connection
from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from foundation.leases import release_connection
from foundation.llm.embeddings import Embeds
from foundation.llm.similarity import content_words
from foundation.llm.similarity.postings import Rows, codes_of
from foundation.prepared import prepared
from workspaces.memory.shelves import Card, Shelf
from workspaces.memory.sizes import part_given, tokens_in
from workspaces.models import MemoryItem, MemoryVersion, pulse_of

MOST_BYTES = 256 * 2**20
# Even an empty shelf counts, so that their number is bounded too.
_BYTES_A_SHELF = 16 * 2**10
# The lessons and examples of the workspace at work, however large.
_ALWAYS_KEPT = 2
_READ_AT_ONCE = 500
_COLUMNS = ("current", "taught", "is_pinned", "is_provisional", "current__text", "current__output")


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
