"""Reads an uploaded file as lessons and examples, and keeps it while its uploader chooses from it."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, replace
from datetime import timedelta
from itertools import islice

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit
from foundation.errors import Refused
from foundation.text import one_line, storable, tidy, with_plain_line_ends
from workspaces.memory.models import ImportPreview
from workspaces.memory.transfer.formats import (
    ENTRIES_A_FILE,
    FILE_BYTES,
    MARK,
    STYLE_GUIDE_CHARACTERS,
    STYLE_GUIDE_LINES,
    Entry,
    read_json,
    read_markdown,
)
from workspaces.memory.transfer.services import Imported, import_memory, lock_for_import
from workspaces.memory.transfer.style_guides import guide_in, refuse_unless_prose, rules_in
from workspaces.models import Workspace, lock_workspace

_JSON_START = re.compile(r'\s*(\{\s*["\'}]|\[\s*[{"])')
_LEADING_COMMENTS = re.compile(r"(?:\s*//.*)*")
_OPENING_FENCE = re.compile(r"\s*(`{3,})(?:json|markdown|md) *(?=\n)", re.IGNORECASE)
_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+)[ \t]*\n(?:(?:#.*\n|\n)*[\w\"'-]+ ?[:=].*\n(?:.*\n)*?)??(\1|\.\.\.)[ \t]*(\n|\Z)"
)
LIFETIME = timedelta(days=1)
GONE = "This preview is over: it was imported, cancelled, replaced or left for a day. Choose the file again."


# Turns a file into lessons and examples, whichever of the three kinds it is.


def refuse_if_large(size: int) -> None:
    if size > FILE_BYTES:
        raise Refused(f"The file has {size:,} bytes; the limit is {FILE_BYTES:,}. Split it.")


def read_file(data: bytes, name: str = "") -> list[Entry]:
    refuse_if_large(len(data))
    return _read(guide_in(name, data))


def read_text(text: str) -> list[Entry]:
    refuse_if_large(len(text.encode(errors="replace")))
    return _read(text)


def _read(text: str) -> list[Entry]:
    text = with_plain_line_ends(storable(text)).lstrip("\ufeff")
    entries = list(islice(_entries(text), ENTRIES_A_FILE + 1))
    if len(entries) > ENTRIES_A_FILE:
        raise Refused(f"The file has more than {ENTRIES_A_FILE:,} lessons and examples. Split it.")
    if not entries:
        raise Refused("The file has no lessons or examples.")
    return [
        replace(entry, text=tidy(entry.text), output=entry.output and tidy(entry.output)) for entry in entries
    ]


def _entries(text: str) -> Iterable[Entry]:
    text = _unfenced(text)
    uncommented = _LEADING_COMMENTS.sub(lambda comments: "\n" * comments[0].count("\n"), text, count=1)
    if _JSON_START.match(uncommented):
        return read_json(uncommented)
    front_matter = _FRONT_MATTER.match(text[:STYLE_GUIDE_CHARACTERS])
    start = front_matter.end() if front_matter else 0
    mark = MARK.search(text, start)
    if mark and not text[start : mark.start()].strip():
        return read_markdown(text, mark)
    lines = text.rstrip().count("\n") + 1
    for size, limit, unit in (
        (len(text), STYLE_GUIDE_CHARACTERS, "characters"),
        (lines, STYLE_GUIDE_LINES, "lines"),
    ):
        if size > limit:
            raise Refused(f"The style guide has {size:,} {unit}; the limit is {limit:,}. Split it.")
    refuse_unless_prose(text)
    return map(Entry, rules_in(text[start:]))


def _unfenced(text: str) -> str:
    """A file that was copied from a chat is often one code block."""
    fence = _OPENING_FENCE.match(text)
    if fence and text.rstrip().endswith(f"\n{fence[1]}"):
        return text[fence.end() :].rstrip().removesuffix(fence[1])
    return text


# A file that has been read and waits for its uploader to choose from it, a page at a time.


@transaction.atomic
def start_preview(workspace: Workspace, name: str, entries: Sequence[Entry], *, by: Actor) -> ImportPreview:
    """It replaces the same person's last one in this workspace."""
    by.require(Role.REVIEWER, workspace.id)
    lock_workspace(workspace.id)
    workspace.import_previews.filter(Q(by_id=by.id) | Q(created_at__lte=timezone.now() - LIFETIME)).delete()
    audit(by, "preview_memory_import", workspace.id, count=len(entries))
    return workspace.import_previews.create(
        name=one_line(storable(name), limits.NAME),
        entries=[asdict(entry) for entry in entries],
        **by.signature,
    )


def open_previews(workspace: Workspace, by: Actor) -> QuerySet[ImportPreview]:
    return workspace.import_previews.filter(by_id=by.id, created_at__gt=timezone.now() - LIFETIME)


def entries_of(preview: ImportPreview) -> list[Entry]:
    return [Entry(**fields) for fields in preview.entries]


def choose(preview: ImportPreview, shown: Collection[int], ticked: Collection[int], *, by: Actor) -> None:
    by.require(Role.REVIEWER, preview.workspace_id)
    unticked = set(preview.unticked).union(shown).difference(ticked)
    preview.unticked = sorted(unticked.intersection(range(1, len(preview.entries) + 1)))
    ImportPreview.objects.filter(pk=preview.pk).update(unticked=preview.unticked)


@transaction.atomic
def finish_preview(preview: ImportPreview, *, by: Actor) -> Imported:
    lock_for_import(preview.workspace, entries := entries_of(preview))
    _end(preview, by)
    return import_memory(preview.workspace, entries, skip=preview.unticked, name=preview.name, by=by)


@transaction.atomic
def cancel_preview(preview: ImportPreview, *, by: Actor) -> None:
    _end(preview, by)
    audit(by, "cancel_memory_import", preview.workspace_id)


def _end(preview: ImportPreview, by: Actor) -> None:
    by.require(Role.REVIEWER, preview.workspace_id)
    lock_workspace(preview.workspace_id)
    deleted, _ = ImportPreview.objects.filter(pk=preview.pk).delete()
    if not deleted:
        raise Refused(GONE)
