"""Splits reference files into passages, and finds passages by their words and their meaning."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import numpy as np
from django.db import IntegrityError, transaction
from django.db.models import QuerySet, Sum
from django.db.models.functions import Now

from foundation import limits
from foundation.database.leases import claim_next, release_connection
from foundation.errors import checked_text
from foundation.files.kinds import BLANK_PAGE, PACKED, Kind
from foundation.files.limits import CHARACTERS
from foundation.llm.similarity.embeddings import Embeds, cosines, embedder, store_vectors, vector_of
from foundation.llm.similarity.ranking import passages
from foundation.llm.similarity.words import Postings, Scores, codes_of, content_words
from tasks.files.models import FileText
from tasks.files.text import kept_part, text_of, whole_lines
from tasks.reference.models import Passage, ReferenceFile
from workspaces.models import Workspace, lock_workspace

BATCH = 100
# Longer than a step takes. After a crash, the file waits this long.
STEP_SECONDS = 120
_SPLIT_AT_ONCE = 200_000
_FIRST_ROW = 200
_MARK = re.compile(
    r"^\[(Page \d+|Slide \d+|Sheet: .{1,60}|Attachment: .{1,200})(?: of \d+)?\]$", re.MULTILINE
)
_HEADING = re.compile(r"^#{1,6} (.{1,100})$", re.MULTILINE)
NOT_TEXT = "It has no text to search. Outside agents can download it."
NO_ROOM = (
    f"Some of it is not searched, since a workspace has room for {limits.REFERENCE_PASSAGES:,} passages."
)
HITS = 5
# A passage is as short as the embedder needs. What follows it often finishes the thought.
FOLLOWING_CHARACTERS = 500
# What having all of the query's words counts for, beside a cosine.
WORD_WEIGHT = 0.5
# Unrelated texts have a cosine below this.
LEAST_COSINE = 0.2
_NEXT_SECTION = re.compile(r"\n\n(?:#{1,6} |\[Page \d|\[Sheet: )")
_JOINED = re.compile(r"(?<!\w)\w{1,40}(?:[-./]\w{1,40}){1,8}")


def due() -> QuerySet[ReferenceFile]:
    return ReferenceFile.objects.filter(index_at__lte=Now())


def index_next() -> bool:
    """Do one repeatable step for the file that has waited longest, so that a new one is soon found."""
    if (file := claim_next(due().order_by("index_at"), "index_at", seconds=STEP_SECONDS)) is None:
        return False
    # A text of an earlier edition is read again here, which may leave the file to be split anew.
    text_of(file)
    is_split = ReferenceFile.objects.filter(pk=file.id, passage_count__isnull=False).exists()
    has_more = _embed_some(file) if is_split else _split(file)
    ReferenceFile.objects.filter(pk=file.id).update(index_at=Now() if has_more else None)
    return True


def _split(file: ReferenceFile) -> bool:
    text = text_of(file, 0, CHARACTERS)
    held = ReferenceFile.objects.filter(workspace=file.workspace_id).aggregate(
        n=Sum("passage_count", default=0)
    )
    room = max(0, limits.REFERENCE_PASSAGES - held["n"])
    release_connection()
    found = list(islice(_passages(file, text), room + 1))
    is_cut = len(found) > room
    note = f"{text.note} {NO_ROOM if is_cut else ''}".strip() or ("" if found else NOT_TEXT)
    # It may have been deleted meanwhile.
    with suppress(IntegrityError), transaction.atomic():
        lock_workspace(file.workspace_id)
        if ReferenceFile.objects.filter(pk=file.id).update(passage_count=len(found[:room]), note=note):
            Passage.objects.bulk_create(found[:room], batch_size=1000, ignore_conflicts=True)
    return bool(found)


def _passages(file: ReferenceFile, text: FileText) -> Iterator[Passage]:
    is_prose = text.kind == Kind.DOCX or file.filename.lower().endswith((".md", ".markdown"))
    marks = list((_HEADING if is_prose else _MARK).finditer(text.part))
    starts = [mark.start() for mark in marks]
    # No passage spans two pages, so that each can say where it is.
    cuts = sorted({*range(0, len(text.part), _SPLIT_AT_ONCE), *([] if is_prose else starts), len(text.part)})
    for first, last in pairwise(cuts):
        end = first
        for piece in passages(text.part[first:last]):
            start = text.part.index(piece, end)
            end = start + len(piece)
            if piece.endswith(BLANK_PAGE):
                continue
            before = bisect_right(starts, start)
            yield Passage(
                stored_id=file.stored_id,
                start=start,
                end=end,
                place=_place(file, text, marks[before - 1] if before else None),
                words=codes_of(terms_of(piece)).tobytes(),
            )


def _place(file: ReferenceFile, text: FileText, mark: re.Match[str] | None) -> str:
    """Name a passage's place. In a table that includes the columns, without which rows mean little."""
    names = [mark[1]] if mark else []
    if (mark and mark[1].startswith("Sheet: ") and text.kind in PACKED) or file.filename.lower().endswith(
        (".csv", ".tsv")
    ):
        start = mark.end() + 1 if mark else 0
        names.append("First row: " + text.part[start : start + _FIRST_ROW].partition("\n")[0])
    return ". ".join(names)


def _embed_some(file: ReferenceFile) -> bool:
    """Embed a batch of passages. Without an embedder, a later search that has one asks again."""
    release_connection()
    if (model := embedder()) is None:
        return False
    waiting = Passage.objects.filter(stored=file.stored_id).exclude(embedded_with=model.name)
    if not (batch := list(waiting.order_by("start").only("start", "end")[:BATCH])):
        return False
    first = batch[0].start
    text = text_of(file, first, batch[-1].end - first).part
    release_connection()
    store_vectors(batch, model.embed([text[each.start - first : each.end - first] for each in batch]), model)
    return True


@dataclass(frozen=True)
class Hit:
    file: ReferenceFile
    start: int
    place: str
    text: str


@dataclass(frozen=True)
class SearchResults:
    hits: list[Hit]
    # The files that have yet to be read.
    waiting: list[str]


def search_reference(workspace: Workspace, query: str) -> SearchResults:
    query = checked_text(query, "query", limits.MESSAGE)
    files = {file.stored_id: file for file in workspace.reference_files.all()}
    waiting = [file.label for file in files.values() if file.passage_count is None]
    columns = ("stored", "start", "end", "place", "words", "embedding", "embedded_with")
    rows = list(Passage.objects.filter(stored__in=files).order_by("id").values_list(*columns, named=True))
    if not rows:
        return SearchResults([], waiting)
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
    return SearchResults(hits, waiting)


def _by_words(query: str, rows: list[Any]) -> Scores:
    """Score each passage by its share of the query's words, a rare word counting for more."""
    postings = Postings().adding({at: np.frombuffer(row.words, np.uint32) for at, row in enumerate(rows)})
    words = terms_of(query)
    found, scores = postings.find(words), np.zeros(len(rows), np.float32)
    rarity = {word: math.log((len(rows) + 1) / len(found.get(word, [0]))) for word in words}
    for word, having in found.items():
        scores[having] += rarity[word] / sum(rarity.values())
    return scores


def _by_meaning(query: str, rows: list[Any], model: Embeds) -> Scores:
    none = np.zeros(model.dimensions, np.float32)
    vectors = np.array([none if (vector := vector_of(row, model)) is None else vector for row in rows])
    return np.asarray(np.maximum(cosines(vectors, model.embed([query])[0]) - LEAST_COSINE, 0), np.float32)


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


def terms_of(text: str) -> set[str]:
    """List a text's words, and each code whole: in a price list "AB" and "217" are common, but not AB-217."""
    codes = (joined.casefold() for joined in _JOINED.findall(text) if any(map(str.isdigit, joined)))
    return content_words(text) | set(codes)
