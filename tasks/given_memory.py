"""Masks lessons and examples as a task is given them. Every way from memory to a model leads through here."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cached_property

from foundation import limits
from foundation.errors import checked_text
from foundation.llm.types import Json
from tasks.lesson_details import from_its_task
from tasks.models import Run, Task
from workspaces.memory.recall import Recall
from workspaces.models import MemoryItem, MemoryVersion, Workspace
from workspaces.privacy.identifiers import Identifier, Passage
from workspaces.privacy.masking import Masker, masked, team_words, without
from workspaces.privacy.patterns import TooSlow, checked_patterns

LESSONS_TRIED = 200


class GivenMemory:
    """For one task, or for none where an agent only searches."""

    def __init__(self, workspace: Workspace, task: Task | None = None, mission: str | None = None) -> None:
        self._workspace, self._task, self._mission = workspace, task, mission
        # What the lessons that were given so far say of the team.
        self._taught: list[Passage] = []
        # By the id of each version that was given, the masks of its text and of its output.
        self._masks: Json = {}

    @classmethod
    def of(cls, run: Run) -> "GivenMemory":
        return cls(run.workspace, run.task, run.mission.text)

    @property
    def masks(self) -> Json:
        """As `Run.masks` keeps them."""
        return {pk: masks for pk, masks in self._masks.items() if any(masks)}

    def recall(self, memory: Recall) -> Recall:
        lessons = self.lessons(memory.lessons)
        return replace(memory, lessons=lessons, examples=self.examples(memory.examples))

    def lessons(self, lessons: Sequence[MemoryVersion]) -> list[MemoryVersion]:
        """Masked copies, in the same order. Only what came from another task is masked."""
        if not self._workspace.masks_examples or not lessons:
            return list(lessons)
        found = [self._from_another_task(lesson) for lesson in lessons]
        self._taught.append(team_words(*map(without, (lesson.text for lesson in lessons), found)))
        masker = self.masker
        for lesson, details in zip(lessons, found, strict=True):
            self._masks.setdefault(str(lesson.id), [masker.masks(details), []])
        return as_given(lessons, self._masks)

    def examples(self, examples: Sequence[MemoryVersion]) -> list[MemoryVersion]:
        """Masked copies. One that cannot be masked, or would then lose the workspace's shape, is left out."""
        if not self._workspace.masks_examples:
            return list(examples)
        for example in examples:
            with suppress(TooSlow):
                if masks := self.masker.example(example.text, example.output):
                    self._masks.setdefault(str(example.id), list(masks))
        return as_given([each for each in examples if str(each.id) in self._masks], self._masks)

    def text(self, text: str) -> str:
        return self.masker.text(text)

    def _from_another_task(self, lesson: MemoryVersion) -> list[Identifier]:
        if self._task and lesson.item.source_task_id == self._task.id:
            return []
        try:
            return from_its_task(lesson, self._workspace.mask_patterns)
        except TooSlow:
            # What a reviewer said must still arrive.
            return from_its_task(lesson, "")

    @property
    def masker(self) -> Masker:
        return Masker(self._workspace.mask_patterns, self._workspace.shape, [*self._known, *self._taught])

    @cached_property
    def _known(self) -> list[Passage]:
        workspace, task = self._workspace, self._task
        team = team_words(workspace.name, self._mission or workspace.mission.text, workspace.shape_spec)
        return [team, Passage(task.title, task.brief, task.criteria)] if task else [team]


def try_masking(workspace: Workspace, text: str, patterns: str) -> str:
    """What a task would be given of an example with this text, if masking were on with these patterns."""
    text = checked_text(text, "text", limits.MESSAGE, required=False)
    return team_masker(workspace, checked_patterns(patterns)).text(text)


def team_masker(workspace: Workspace, patterns: str) -> Masker:
    """One that knows the team's own words, from the mission and the newest lessons."""
    trial = copy(workspace)
    trial.masks_examples, trial.mask_patterns = True, patterns
    lessons = workspace.memory.lessons().active().select_related("current__item").order_by("-created_at")
    given = GivenMemory(trial)
    given.lessons([item.current for item in lessons[:LESSONS_TRIED]])
    return given.masker


def masked_wording(item: MemoryItem) -> str:
    """A lesson as other tasks are given it. Empty if masking leaves it as it is."""
    if not (item.is_lesson and item.is_active):
        return ""
    (given,) = GivenMemory(item.workspace).lessons([item.current])
    return "" if given.text == item.current.text else given.text


def as_given(versions: Iterable[MemoryVersion], masks: Json) -> list[MemoryVersion]:
    """Takes a run's masks. The result is for reading only: never save it."""
    given = []
    for version in versions:
        if found := masks.get(str(version.id)):
            version = copy(version)
            version.text, version.output = masked(version.text, found[0]), masked(version.output, found[1])
        given.append(version)
    return given


def record_given(run: Run, versions: Iterable[MemoryVersion], memory: GivenMemory) -> None:
    """The caller is `writing`."""
    run.recalled.add(*versions)
    if (masks := memory.masks) != run.masks:
        run.masks = masks
        run.save(update_fields=["masks"])
