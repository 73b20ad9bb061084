"""Splits reference files into passages, and then embeds those. Every step can be done twice."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, pairwise

from django.db import IntegrityError, transaction
from django.db.models import QuerySet, Sum
from django.db.models.functions import Now

from foundation import limits
from foundation.documents import Kind
from foundation.documents.kinds import BLANK_PAGE, PACKED
from foundation.documents.limits import CHARACTERS
from foundation.leases import from_now, release_connection
from foundation.llm.embeddings import embedder
from foundation.llm.similarity import passages
from foundation.llm.similarity.postings import codes_of
from tasks.file_texts import text_of
from tasks.models import FileText, Passage, ReferenceFile
from tasks.reference.terms import terms_of
from workspaces.models import lock_workspace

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


def due() -> QuerySet[ReferenceFile]:
    return ReferenceFile.objects.filter(index_at__lte=Now())


def index_next() -> bool:
    """One step for the file that has waited longest, so that a new one is soon found by its words."""
    if (file := due().order_by("index_at").first()) is None:
        return False
    if due().filter(pk=file.id).update(index_at=from_now(STEP_SECONDS)):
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
    """Rows from the middle of a table mean little without its columns."""
    names = [mark[1]] if mark else []
    if (mark and mark[1].startswith("Sheet: ") and text.kind in PACKED) or file.filename.lower().endswith(
        (".csv", ".tsv")
    ):
        start = mark.end() + 1 if mark else 0
        names.append("First row: " + text.part[start : start + _FIRST_ROW].partition("\n")[0])
    return ". ".join(names)


def _embed_some(file: ReferenceFile) -> bool:
    """Without an embedder there is nothing to do. A search that has one asks for the file again."""
    release_connection()
    if (model := embedder()) is None:
        return False
    waiting = Passage.objects.filter(stored=file.stored_id).exclude(embedded_with=model.name)
    if not (batch := list(waiting.order_by("start").only("start", "end")[:BATCH])):
        return False
    first = batch[0].start
    text = text_of(file, first, batch[-1].end - first).part
    release_connection()
    vectors = model.embed([text[each.start - first : each.end - first] for each in batch])
    for passage, vector in zip(batch, vectors, strict=True):
        passage.embedding, passage.embedded_with = vector.tobytes(), model.name
    Passage.objects.bulk_update(batch, ["embedding", "embedded_with"])
    return True
