"""Keeps examples in agreement with lessons, since a worker follows an example before it follows a rule."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

from foundation.llm.similarity.words import content_words
from foundation.llm.types import Json
from tasks.checks.mending import Mend, Mender, failed_by, predecessors, with_mends
from tasks.checks.reminders import reminder_for
from tasks.checks.scope import Scopes
from tasks.checks.situations import Place
from workspaces.memory.checked_text import CheckedText
from workspaces.memory.checks import Check
from workspaces.memory.models import MemoryItem, MemoryVersion
from workspaces.memory.recall import Recall, recall
from workspaces.models import Workspace

# What a lesson wants word for word: a quotation, or a number with what it counts.
_LITERAL = re.compile(
    r"""["“«]([^"”»\n]+)["”»]|(?<!\w)['\u2018]([^'\u2019\n]+)['\u2019](?!\w)
    |\b(\d+|two|three|four|five|six|seven|eight|nine|ten)\b""",
    re.IGNORECASE | re.VERBOSE,
)


def recall_for(workspace: Workspace, task_text: str, *, without: Collection[str] = ()) -> Recall:
    """Recall the lessons that may apply to a task, and the nearest examples that agree with them."""
    scopes = Scopes(workspace, without)
    if not scopes.lessons:
        return recall(workspace, task_text, without=without)
    agreement = Agreement(workspace, scopes, task_text)
    hidden = {*without, *scopes.left_out(task_text)}
    memory = recall(workspace, task_text, without=hidden, can_show=agreement.can_show)
    if not memory.examples and agreement.relax():
        memory = recall(workspace, task_text, without=hidden, can_show=agreement.can_show)
    reminder = reminder_for(workspace.id, [] if workspace.shape.spec else agreement.checked_here)
    return replace(memory, mends=agreement.mends_of(memory.examples), reminder=reminder)


def breaks(example: MemoryItem) -> list[MemoryVersion]:
    """List the lessons for which an example is not shown, even to a task like its own."""
    if example.is_lesson or not example.is_active:
        return []
    workspace, version = example.workspace, example.current
    return Agreement(workspace, Scopes(workspace), version.text).broken_by(version)


class Agreement:
    """Judges examples for one task."""

    def __init__(self, workspace: Workspace, scopes: Scopes, task_text: str) -> None:
        self._workspace, self._scopes, self._task_text = workspace, scopes, task_text
        self._checked = _in_force(scopes.lessons)
        self._mender = Mender(self._checked)
        self._mends: dict[int, list[Mend]] = {}

    def relax(self) -> bool:
        """Stop asking examples from other situations for the words that only this task's situation wants.
        They still show the rest, which is better than no example. Return whether that changes anything."""
        kept = [each for each in self._applying if not (each.when and _demand(each))]
        has_changed, self._applying = len(kept) < len(self._applying), kept
        return has_changed

    def can_show(self, example: MemoryVersion) -> bool:
        if self.broken_by(example):
            return False
        shown = CheckedText(with_mends(example.output, self._mends.get(example.id, [])), example.text)
        return not any(check.passes(shown) for check in self._wanted_elsewhere)

    def broken_by(self, example: MemoryVersion) -> list[MemoryVersion]:
        """List the lessons that an example goes against, after any mends."""
        if outdated := [new for old, new in self._replacements if self._is_outdated(example, old, new)]:
            return list(dict.fromkeys(outdated))
        output, own_task = example.output, example.text
        if not (failed := failed_by(output, self._checked, own_task)):
            return []
        # Placing the example's own task may take an embedding, so it comes last.
        here = set(self._applying)
        failed_here = [each for each in failed if each in here]
        if failed_here and not self._mender.mends(output, self._applying, own_task):
            return failed_here
        lessons = list(dict.fromkeys([*self._applying, *_in_force(self._scopes.checked(own_task))]))
        mends = self._mends[example.id] = self._mender.mends(output, lessons, own_task)
        return failed_by(with_mends(output, mends), lessons, own_task)

    def mends_of(self, examples: Sequence[MemoryVersion]) -> Json:
        """Give the mends of these examples, as `Run.mends` keeps them."""
        return {
            str(example.id): [[mend.start, mend.end, mend.lesson.id] for mend in mends]
            for example in examples
            if (mends := self._mends.get(example.id))
        }

    @cached_property
    def checked_here(self) -> list[MemoryVersion]:
        return self._scopes.checked(self._task_text)

    @cached_property
    def _applying(self) -> list[MemoryVersion]:
        return _in_force(self.checked_here)

    @cached_property
    def _wanted_elsewhere(self) -> list[Check]:
        """The checks that want certain words only in situations that this task is not known to be in."""
        here = [each for each in self._scopes.lessons if self._is_inside(each)]
        # Words that this task needs anyway do no harm.
        needed = [CheckedText(text) for each in here if (check := _demand(each)) for text in check.phrases]
        demands = (_demand(each) for each in self._scopes.lessons if not self._is_inside(each))
        return [check for check in demands if check and not any(map(check.passes, needed))]

    def _is_inside(self, lesson: MemoryVersion) -> bool:
        return self._scopes.place(lesson, self._task_text) == Place.INSIDE

    @cached_property
    def _replacements(self) -> list[tuple[MemoryItem, MemoryVersion]]:
        """Each replaced lesson with its successor, where no check can say which of them an output keeps."""
        unchecked = {each.item_id: each for each in self._scopes.lessons if not _is_for_code(each)}
        heirs = predecessors(list(unchecked))
        replaced = (
            MemoryItem.objects.filter(pk__in=heirs).select_related("current").defer("current__embedding")
        )
        return [(old, unchecked[heir]) for old in replaced for heir in heirs[old.id]]

    def _is_outdated(self, example: MemoryVersion, old: MemoryItem, new: MemoryVersion) -> bool:
        """Say whether an example was approved under the old lesson, as far as can be told."""
        item = example.item
        is_teacher = item.source_task_id and item.source_task_id == new.item.source_task_id
        if is_teacher or item.taught_at >= new.item.created_at:
            return False
        if check := _demand(old.current):
            return bool(check.passes(CheckedText(example.output, example.text)))
        said, kept = old.current.text, content_words(new.text)
        literal = content_words(" ".join(map("".join, _LITERAL.findall(said)))) | _digits(said)
        if changed := literal - kept - _digits(new.text):
            return bool(changed & (content_words(example.output) | _digits(example.output)))
        is_under_it = item.created_at >= old.created_at or item.source_task_id == old.source_task_id
        if not (item.source_task_id and is_under_it) or item.is_pinned:
            return False
        # One changed rule must not cost a classifier all of its examples.
        if self._workspace.shape.spec:
            is_its_answer = bool((content_words(said) - kept) & content_words(example.output))
            return is_its_answer and bool(content_words(said) & kept & content_words(example.text))
        return self._scopes.place(new, example.text) != Place.OUTSIDE


def _digits(text: str) -> set[str]:
    return set(re.findall(r"\d+", text))


def _is_for_code(lesson: MemoryVersion) -> bool:
    return (check := lesson.lesson_check) is not None and check.kind != "question"


def _in_force(lessons: Sequence[MemoryVersion]) -> list[MemoryVersion]:
    return [each for each in lessons if _is_for_code(each) and not each.item.check_is_resting]


def _demand(lesson: MemoryVersion) -> Check | None:
    """Give a lesson's check, if it wants certain words."""
    check = lesson.lesson_check
    is_demand = check and (check.wants_words or (check.pattern and check.present))
    return check if is_demand else None
