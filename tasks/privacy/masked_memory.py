"""Masks lessons and examples as a task is given them. Every way from memory to a model leads through here."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property, lru_cache

from django.db.models import Q

from foundation import limits
from foundation.errors import checked_text
from foundation.llm.types import Json
from tasks import queries
from tasks.checks.mending import Mend
from tasks.files.text import input_files
from tasks.files.text import start_of as start_of_file
from tasks.models import Event, Output, Run, Task
from workspaces.memory.models import MemoryItem, MemoryVersion
from workspaces.memory.recall import Recall
from workspaces.models import Workspace
from workspaces.privacy.formats import DetailKind
from workspaces.privacy.identifiers import (
    Identifier,
    SearchableText,
    TooSlow,
    checked_patterns,
    identifiers_in,
)
from workspaces.privacy.masking import Mask, Masker, details_from, masked, start_of, team_words, without

LESSONS_TRIED = 200
LESSONS_READ = 5000
# What these find is the team's own.
_OWN_SEARCHES = ("search_memory", "search_reference")
_BEFORE_A_DECORATOR = re.compile(r"(?i)\b(?:use|using|add|needs?|missing|with|an?|the|and|or|of|not?) @")


class GivenMemory:
    """Masks memory for one task, or for none where an agent only searches."""

    def __init__(self, workspace: Workspace, task: Task | None = None, mission: str | None = None) -> None:
        self._workspace, self._task, self._mission = workspace, task, mission
        # What the lessons that were given so far say of the team.
        self._taught: list[SearchableText] = []
        # By the id of each version that was given, the masks of its text and of its output or addendum.
        self._masks: Json = {}
        # Of the examples that were given, as `Run.mends` keeps them.
        self.mends: Json = {}

    @classmethod
    def of(cls, run: Run) -> "GivenMemory":
        return cls(run.workspace, run.task, run.mission.text)

    @property
    def masks(self) -> Json:
        """The masks used so far, as `Run.masks` keeps them."""
        return {pk: masks for pk, masks in self._masks.items() if any(masks)}

    def recall(self, memory: Recall) -> Recall:
        lessons = self.lessons(memory.lessons)
        examples = [each for each in memory.examples if self._can_mend(each, memory.mends)]
        examples = [each for each in examples if self._can_mask(each)]
        self.mends |= {pk: memory.mends[pk] for each in examples if (pk := str(each.id)) in memory.mends}
        return replace(memory, lessons=lessons, examples=as_given(examples, self._masks, self.mends))

    def lessons(self, lessons: Sequence[MemoryVersion]) -> list[MemoryVersion]:
        """Return masked copies, in the same order. Only what came from another task is masked."""
        if not self._workspace.masks_examples or not lessons:
            return list(lessons)
        found = [self._from_another_task(lesson.as_told, lesson) for lesson in lessons]
        self._taught.append(team_words(*map(without, (lesson.as_told for lesson in lessons), found)))
        masker = self.masker
        for lesson, details in zip(lessons, found, strict=True):
            self._masks.setdefault(str(lesson.id), _parted(masker.masks(details), lesson))
        return as_given(lessons, self._masks)

    def reminder(self, lesson: MemoryVersion, advice: str = "") -> str:
        """Write the masked line that names a stored lesson in a retry, with `advice` or else its check."""
        check = lesson.lesson_check
        is_said = not check or check.as_order.casefold() in lesson.text.casefold()
        advice = advice or (check.as_order if check and not is_said else "")
        return lesson.lead_in + self.lesson_words(
            f"{lesson.text} ({advice})" if advice else lesson.text, lesson
        )

    def lesson_words(self, text: str, lesson: MemoryVersion) -> str:
        """Mask a text that quotes a lesson or its check, such as what the check found wrong."""
        if not self._workspace.masks_examples:
            return text
        return masked(text, self.masker.masks(self._from_another_task(text, lesson)))

    def _can_mask(self, example: MemoryVersion) -> bool:
        """Work out an example's masks. False if that is too slow, or it would lose the workspace's shape."""
        if not self._workspace.masks_examples:
            return True
        with suppress(TooSlow):
            if masks := self.masker.example(example.text, example.output):
                self._masks.setdefault(str(example.id), list(masks))
        return str(example.id) in self._masks

    def _can_mend(self, example: MemoryVersion, mends: Json) -> bool:
        """Say whether its mends are free of what masking hides in their lessons."""
        return not any(any(self._masks.get(str(pk), ())) for _, _, pk in mends.get(str(example.id), ()))

    def _from_another_task(self, text: str, lesson: MemoryVersion) -> list[Identifier]:
        if self._task and lesson.item.source_task_id == self._task.id:
            return []
        try:
            found = _from_source(text, lesson.item, self._workspace.mask_patterns)
        except TooSlow:
            # What a reviewer said must still arrive.
            found = _from_source(text, lesson.item, "")
        return _unless_code(found, text, lesson)

    @property
    def masker(self) -> Masker:
        return Masker(self._workspace.mask_patterns, self._workspace.shape, [*self._known, *self._taught])

    @cached_property
    def _known(self) -> list[SearchableText]:
        workspace, task = self._workspace, self._task
        team = team_words(workspace.name, self._mission or workspace.mission.text, workspace.shape_spec)
        return [team, SearchableText(task.title, task.brief, task.criteria)] if task else [team]


def try_masking(workspace: Workspace, text: str, patterns: str) -> str:
    """Mask a text as an example would be, if masking were on with these patterns."""
    text = checked_text(text, "text", limits.MESSAGE, required=False)
    return team_masker(workspace, checked_patterns(patterns)).text(text)


def team_masker(workspace: Workspace, patterns: str) -> Masker:
    """Make a masker that knows the team's own words, from the mission and the newest lessons."""
    trial = copy(workspace)
    trial.masks_examples, trial.mask_patterns = True, patterns
    lessons = workspace.memory.lessons().active().select_related("current__item").order_by("-created_at")
    given = GivenMemory(trial)
    given.lessons([item.current for item in lessons[:LESSONS_TRIED]])
    return given.masker


def masked_wording(item: MemoryItem) -> str:
    """Return a lesson as other tasks are given it, or "" if masking leaves it as it is."""
    if not (item.is_lesson and item.is_active):
        return ""
    (given,) = GivenMemory(item.workspace).lessons([item.current])
    return "" if given.as_told == item.current.as_told else given.as_told


def as_given(
    versions: Iterable[MemoryVersion], masks: Json, mends: Json | None = None
) -> list[MemoryVersion]:
    """Apply a run's masks and mends to versions. The result is for reading only: never save it."""
    mends = mends or {}
    lessons = MemoryVersion.objects.defer("embedding").in_bulk(
        {pk for some in mends.values() for *_, pk in some}
    )
    given = []
    for version in versions:
        in_text, in_rest = masks.get(str(version.id), ((), ()))
        for start, end, pk in mends.get(str(version.id), ()):
            apart = [mask for mask in in_rest if mask[1] <= start or end <= mask[0]]
            in_rest = sorted([*map(tuple, apart), Mend(start, end, lessons[pk]).as_mask(version.output)])
        if in_text or in_rest:
            version = copy(version)
            # Before the text, from which it is worked out.
            version.addendum = version.addendum and masked(version.addendum, in_rest)
            version.text = masked(version.text, in_text)
            version.output = version.output and masked(version.output, in_rest)
        given.append(version)
    return given


def _parted(masks: Sequence[Mask], lesson: MemoryVersion) -> list[list[Mask]]:
    """Share the masks of a lesson as it is told between its text and its addendum."""
    lead, length = len(lesson.lead_in), len(lesson.text)
    masks = [(max(start - lead, 0), end - lead, name) for start, end, name in masks if end > lead]
    after = length + 1
    return [
        [(start, min(end, length), name) for start, end, name in masks if start < length],
        [(max(start - after, 0), end - after, name) for start, end, name in masks if end > after],
    ]


def record_given(run: Run, versions: Iterable[MemoryVersion], memory: GivenMemory) -> None:
    """Record what a run was given of memory, with its masks and mends. The caller is `writing`."""
    run.recalled.add(*versions)
    if (memory.masks, memory.mends) != (run.masks, run.mends):
        run.masks, run.mends = memory.masks, memory.mends
        run.save(update_fields=["masks", "mends"])


@dataclass(frozen=True)
class FlaggedLesson:
    item: MemoryItem
    identifiers: list[str]


def from_its_task(lesson: MemoryVersion, patterns: str) -> list[Identifier]:
    """Find the details that came from a lesson's task, even if it is pinned. Raises `TooSlow`."""
    return _unless_code(_from_source(lesson.as_told, lesson.item, patterns), lesson.as_told, lesson)


def _unless_code(found: list[Identifier], text: str, lesson: MemoryVersion) -> list[Identifier]:
    """Leave a lesson for files the names of products and decorators, without which it would say nothing."""
    if not lesson.paths:
        return found
    decorators = {each.end() for each in _BEFORE_A_DECORATOR.finditer(text)}
    named = (each for each in found if each.is_personal or each.kind != DetailKind.NAME)
    return [each for each in named if each.start not in decorators]


def _from_source(text: str, item: MemoryItem, patterns: str) -> list[Identifier]:
    if item.source_task_id:
        return from_task(text, item.source_task_id, item.task_read_until, patterns)
    original = _original(item.origin_id) if item.origin_id else None
    return _from_source(text, original, patterns) if original else []


@lru_cache(maxsize=5000)
def _original(item_id: str) -> MemoryItem | None:
    """Find what an imported lesson was exported from, if that was in this installation."""
    items = MemoryItem.objects.only("source_task_id", "created_at", "answered_at", "origin_id")
    return items.filter(pk=item_id).first()


@lru_cache(maxsize=5000)
def from_task(text: str, task_id: str, written_at: datetime, patterns: str, *more: str) -> list[Identifier]:
    """Find a text's details that the task, or `more`, held before it was written."""
    if not (task := Task.objects.filter(pk=task_id).first()):
        return []
    # What an outside agent has looked up shows only in its output.
    outputs = Output.objects.filter(task=task, run__token__isnull=False, created_at__lte=written_at)
    # A note may also name an earlier customer, to say that they do not belong here.
    examples = MemoryVersion.objects.filter(runs__task=task, runs__started_at__lte=written_at).exclude(
        output=""
    )
    others = map(start_of, examples.values_list("text", flat=True).distinct())
    sources = [*more, *material_of(task, until=written_at), *outputs.values_list("text", flat=True)]
    return details_from(text, sources, patterns, personal_only=list(others))


def material_of(task: Task, *, until: datetime | None = None) -> list[str]:
    """List what a task was given to work on: its words, its files, messages, and what tools fetched."""
    is_result = Q(kind=Event.Kind.TOOL_RESULT) & ~Q(
        data__name__in=_OWN_SEARCHES if until else _OWN_SEARCHES[:1]
    )
    told = task.events.filter(Q(kind__in=(Event.Kind.MESSAGE, Event.Kind.LONG_RESULT)) | is_result)
    told = told.filter(created_at__lte=until) if until else told
    files = [
        start_of_file(each, limits.FILE_BYTES_A_PROMPT, is_quick=True)
        for each in input_files(list(queries.attachments_of(task.id)))
    ]
    return [task.title, task.brief, task.criteria, *told.values_list("text", flat=True), *files]


def flagged_lessons(workspace: Workspace) -> list[FlaggedLesson]:
    """List the unpinned lessons in use that give every task an identifier, newest first."""
    lessons = workspace.memory.lessons().active().filter(is_pinned=False).order_by("-created_at")
    return [
        FlaggedLesson(item, found)
        for item in lessons.select_related("current").defer("current__embedding")[:LESSONS_READ]
        if (found := _passed_on(item, workspace))
    ]


def identifiers_of(item: MemoryItem) -> list[str]:
    """List the identifiers that one lesson gives every task, also while it waits for approval."""
    if not item.is_lesson or item.is_pinned or not (item.is_active or item.is_suggested):
        return []
    return _passed_on(item, item.workspace)


def _passed_on(item: MemoryItem, workspace: Workspace) -> list[str]:
    text, patterns = item.current.as_told, workspace.mask_patterns
    try:
        found = _unless_code(identifiers_in([text], patterns)[0], text, item.current)
        hidden = _from_source(text, item, patterns) if found and workspace.masks_examples else []
        own = identifiers_in([workspace.mission.text], patterns)[0] if found else []
    except TooSlow:
        # The page on which such a pattern is mended must still open.
        return []
    keys = {each.key for each in (*hidden, *own)}
    return list(
        dict.fromkeys(each.text for each in found if each.key not in keys and not each.is_placeholder)
    )
