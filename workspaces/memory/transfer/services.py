"""Imports a file's lessons and examples, at once or after a preview, and exports a workspace's memory."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import timedelta
from typing import Literal

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.models import audit
from foundation.errors import Refused
from foundation.text import one_line, storable
from workspaces.memory.bulk import UNDONE, add_many
from workspaces.memory.history import may_approve, refuse_if_merged
from workspaces.memory.models import ImportPreview, MemoryItem, MemoryVersion
from workspaces.memory.services import checked_example, checked_lesson
from workspaces.memory.transfer.formats import ENTRIES_A_FILE, FILE_BYTES, Entry, write_json, write_markdown
from workspaces.models import Workspace, lock_workspace
from workspaces.privacy import ERASED
from workspaces.shapes import Shape

LIFETIME = timedelta(days=1)
GONE = "This preview is over: it was imported, cancelled, replaced or left for a day. Choose the file again."
WAS_ERASED = "What it was exported from has been erased."
_IN_MEMORY = "Already in memory."
Format = Literal["markdown", "json"]
# More than either format puts around one entry, and around all of them.
_BYTES_AROUND_AN_ENTRY = 130
# And around a lesson's situation and check, whose every phrase has a line of its own in JSON.
_BYTES_AROUND_TERMS = 160 + 12 * limits.PHRASES_A_CHECK
_BYTES_AROUND_A_FILE = 1000


@dataclass(frozen=True)
class Candidate:
    # Its place in the file, from 1.
    number: int
    entry: Entry
    # Why it cannot be added.
    obstacle: str = ""


@dataclass(frozen=True)
class ImportCounts:
    lessons: int
    examples: int
    left_out: int


def candidates_in(workspace: Workspace, entries: Sequence[Entry]) -> list[Candidate]:
    shape = workspace.shape
    checked = [_checked(workspace, shape, *numbered) for numbered in enumerate(entries, 1)]
    # The words under which each may be here already.
    forms = [[each.entry.identity, given.identity] for each, given in zip(checked, entries, strict=True)]
    known = _known(workspace, entries, {text for some in forms for text, *_ in some})
    erased = _erased_origins(entries)
    pinned = {each.entry.identity for each in checked if each.entry.is_pinned and not each.obstacle}
    rules = _rules_in(workspace) if any(entry.check_json for entry in entries) else {}
    candidates = []
    for candidate, some in zip(checked, forms, strict=True):
        words, rule = candidate.entry.identity, candidate.entry.version.rule_key
        obstacle = WAS_ERASED if candidate.entry.origin in erased else candidate.obstacle
        obstacle = obstacle or next((known[form] for form in some if form in known), "")
        if obstacle == _IN_MEMORY and rule and rule not in rules:
            obstacle = "Already in memory, without this check. Give it the check on its page."
        obstacle = obstacle or (rules.get(rule, "") if rule else "")
        if not obstacle:
            known[words] = f"The same as number {candidate.number}."
            if rule:
                rules[rule] = f"The same check and situation as number {candidate.number}."
        candidates.append(
            Candidate(candidate.number, replace(candidate.entry, is_pinned=words in pinned), obstacle)
        )
    return candidates


@transaction.atomic
def import_memory(
    workspace: Workspace, entries: Sequence[Entry], *, by: Actor, skip: Collection[int] = (), name: str = ""
) -> ImportCounts:
    by.require(Role.REVIEWER, workspace.id)
    skipped = set(skip)
    if unknown := skipped.difference(range(1, len(entries) + 1)):
        raise Refused(f"There is no number {min(unknown)} to skip: the file has {len(entries):,}.")
    _lock_for_import(workspace, entries)
    refuse_if_merged(workspace.id, by)
    new = [
        each.entry
        for each in candidates_in(workspace, entries)
        if not (each.obstacle or each.number in skipped)
    ]
    if any(entry.is_lesson for entry in new) and not may_approve(workspace.id, by):
        raise Refused("This workspace's lessons need approval, so only an admin can import lessons.")
    _store(workspace, new, by, f"Imported from {name}" if name else "Imported")
    lessons = sum(entry.is_lesson for entry in new)
    audit(by, "import_memory", workspace.id, lessons=lessons, examples=len(new) - lessons)
    return ImportCounts(lessons, len(new) - lessons, len(entries) - len(new))


def _lock_for_import(workspace: Workspace, entries: Sequence[Entry]) -> None:
    """Lock the entries' origins too, so that an erasure there either finds the copies or comes first."""
    for workspace_id in sorted({workspace.id, *_origins(entries).values_list("workspace", flat=True)}):
        lock_workspace(workspace_id)


def _origins(entries: Sequence[Entry]) -> QuerySet[MemoryItem]:
    return MemoryItem.objects.filter(pk__in=[entry.origin for entry in entries if entry.origin])


def _erased_origins(entries: Sequence[Entry]) -> set[str]:
    """Find the erased origins. Of a lesson that outlived its task, only what is left may be imported."""
    ids = set(_origins(entries).filter(versions__text=ERASED).values_list("id", flat=True))
    family = MemoryItem.objects.filter(Q(pk__in=ids) | Q(origin_id__in=ids))
    left = {
        (origin or pk, text) for pk, origin, text in family.values_list("id", "origin_id", "versions__text")
    }
    return {each.origin for each in entries if each.origin in ids and (each.origin, each.text) not in left}


def _checked(workspace: Workspace, shape: Shape, number: int, entry: Entry) -> Candidate:
    try:
        if entry.output is None:
            checked_lesson(entry.text, entry.when, entry.version.lesson_check)
            return Candidate(number, entry)
        if not workspace.keeps_examples:
            raise Refused("This workspace keeps no examples.")
        output = checked_example(shape, entry.text, entry.output).output
        return Candidate(number, replace(entry, output=output))
    except Refused as refusal:
        return Candidate(number, entry, str(refusal))


def _rules_in(workspace: Workspace) -> dict[tuple[str, str], str]:
    lessons = workspace.memory.lessons().active().checked()
    keys = (item.current.rule_key for item in lessons.select_related("current").defer("current__embedding"))
    return dict.fromkeys(filter(None, keys), "A lesson in use has the same check and situation.")


def _known(workspace: Workspace, entries: Sequence[Entry], wanted: set[str]) -> dict[tuple[str, ...], str]:
    """Say why each wording is here already. Past ones count, so nothing that was dealt with comes back."""
    known: dict[tuple[str, ...], str] = {}
    versions = MemoryVersion.objects.filter(item__workspace=workspace).exclude(UNDONE)
    if all(entry.is_lesson for entry in entries):
        versions = versions.filter(item__kind=MemoryItem.Kind.LESSON)
    rows = versions.values_list(
        "text", "output", "when", "id", "item__current", "item__is_active", "item__is_suggested"
    )
    for text, output, when, version_id, current_id, is_active, is_suggested in rows.iterator():
        if text not in wanted:
            continue
        if is_active and version_id == current_id:
            known[text, output, when] = _IN_MEMORY
            # A file from before the lesson was narrowed must not make it general again.
            known.setdefault((text, output, ""), "Already in memory, for one situation.")
        elif is_suggested:
            known.setdefault((text, output, when), "Already suggested. Accept it in “Needs you”.")
        else:
            fate = "has been reworded" if is_active else "was retired. Restore it in the Memory tab"
            known.setdefault((text, output, when), f"Already here, and {fate}.")
    return known


def _store(workspace: Workspace, entries: Sequence[Entry], by: Actor, reason: str) -> None:
    """Store the entries in bulk, since the workspace is locked meanwhile."""
    now, new = timezone.now(), []
    for place, entry in enumerate(entries):
        item = MemoryItem(
            kind=MemoryItem.Kind.LESSON if entry.is_lesson else MemoryItem.Kind.EXAMPLE,
            source=MemoryItem.Source.IMPORT,
            origin_id=entry.origin,
            is_pinned=entry.is_pinned,
            check_is_resting=entry.is_resting,
            # Prompts and exports go by age, so this keeps the file's order.
            created_at=now + timedelta(microseconds=place),
            **by.signature,
        )
        new.append((item, entry.version))
    add_many(workspace, new, by=by, reason=one_line(storable(reason), limits.TITLE))


@transaction.atomic
def start_preview(workspace: Workspace, name: str, entries: Sequence[Entry], *, by: Actor) -> ImportPreview:
    """Keep a file's entries to choose from, in place of the same person's last ones in this workspace."""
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
def finish_preview(preview: ImportPreview, *, by: Actor) -> ImportCounts:
    _lock_for_import(preview.workspace, entries := entries_of(preview))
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


def exported_items(workspace: Workspace) -> QuerySet[MemoryItem]:
    """Return the lessons and then the examples in use, oldest first."""
    items = workspace.memory.active().select_related("current").defer("current__embedding")
    return items.order_by("-kind", Coalesce("retaught_at", "created_at"), "current")


def in_parts(items: Iterable[MemoryItem], most_bytes: int = FILE_BYTES) -> Iterator[list[Entry]]:
    part: list[Entry] = []
    used = _BYTES_AROUND_A_FILE
    for entry in map(Entry.of, items):
        size = _most_bytes_of(entry)
        if part and (len(part) == ENTRIES_A_FILE or used + size > most_bytes):
            yield part
            part, used = [], _BYTES_AROUND_A_FILE
        part.append(entry)
        used += size
    yield part


def export_memory(workspace: Workspace, entries: Sequence[Entry], form: Format, *, by: Actor) -> str:
    by.require(Role.VIEWER, workspace.id)
    audit(by, "export_memory", workspace.id, format=form, count=len(entries))
    return (write_json if form == "json" else write_markdown)(workspace.name, entries)


def _most_bytes_of(entry: Entry) -> int:
    # A line break takes two bytes in JSON, and three with Markdown's quote mark.
    words, terms = "".join(entry.words), entry.when + entry.check_json
    around = _BYTES_AROUND_AN_ENTRY + (_BYTES_AROUND_TERMS if terms else 0)
    return len(json.dumps(words + terms, ensure_ascii=False).encode()) + words.count("\n") + around
