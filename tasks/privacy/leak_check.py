"""Finds what an output holds of other tasks."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from django.db.models import F

from tasks.files.models import Attachment
from tasks.files.services import File, files_of_output
from tasks.models import Event, Output, Run, Task
from tasks.privacy.masked_memory import from_its_task, material_of
from workspaces.memory.models import MemoryVersion
from workspaces.models import Workspace
from workspaces.privacy.formats import DetailKind
from workspaces.privacy.identifiers import PLACEHOLDER, Identifier, SearchableText, TooSlow, identifiers_in
from workspaces.privacy.masking import Masker, details_of, start_of, team_words, without

MOST_SHOWN = 20
EARLIER_TASKS = 10
_LARGEST_FILE = 100_000
_READ_FIRST = 1000
_SHORTEST_STAND_IN = 7
_OLD_LINE = re.compile(r"\n[ -]([^\n]*)")
_LABELS = {
    DetailKind.NAME: "name",
    DetailKind.ADDRESS: "address",
    DetailKind.EMAIL: "e-mail address",
    DetailKind.PHONE: "phone number",
    DetailKind.CARD: "card number",
    DetailKind.ACCOUNT: "account number",
    DetailKind.BIRTH: "date of birth",
    DetailKind.ID: "identifier",
}


@dataclass(frozen=True)
class Borrowed:
    # As the output has it.
    text: str
    # "placeholder", or such as "name" and "phone number".
    kind: str
    # The memory item that has it, and whether that is an "example" or a "lesson". Empty for a placeholder,
    # and for what an outside agent remembers by itself.
    item_id: str = ""
    item_kind: str = ""
    # The item has been erased since the run, so that it may or may not have had this.
    is_uncertain: bool = False

    @property
    def is_placeholder(self) -> bool:
        return self.kind == "placeholder"

    def __str__(self) -> str:
        if self.is_placeholder:
            return f"The placeholder {self.text} stands for a masked detail, and needs a real value."
        if not self.item_id:
            return (
                f"The {self.kind} {self.text} is in an earlier task of this workspace, but not in this task."
            )
        if self.is_uncertain:
            return (
                f"The {self.kind} {self.text} is not in this task, and may be from a recalled "
                f"{self.item_kind} that has since been erased."
            )
        return f"The {self.kind} {self.text} is in a recalled {self.item_kind}, but not in this task."


def borrowed_identifiers(output: Output) -> list[Borrowed]:
    """Find other tasks' details in an output and its files. A reviewer's own edit has none."""
    if not output.run_id:
        return []
    return borrowed_by(output.task, with_text_files(output.text, files_of_output(output)), output)


def with_text_files(text: str, files: Iterable[File | Attachment]) -> str:
    """Follow a result with those of its files that are plain text."""
    for file in files:
        with suppress(UnicodeDecodeError):
            text += f"\n\n{file.content.decode()}" if file.size <= _LARGEST_FILE else ""
    return text


def borrowed_by(task: Task, text: str, output: Output | None = None) -> list[Borrowed]:
    """Find other tasks' details, and placeholders, in a text. A short one without any costs no query."""
    workspace = task.workspace
    if text in workspace.shape.choices:
        return []
    # JSON's line breaks and Markdown's backslashes would hide where a value begins.
    text = re.sub(r"\\[nrt]", "\n", text).replace("\\", "")
    try:
        found = _LeakCheck(task, text, workspace.mask_patterns).borrowed()
    except TooSlow:
        found = _LeakCheck(task, text, "").borrowed()
    if found and output and output.change:
        found = _not_from_the_code(found, output.change.diff)
    return found[:MOST_SHOWN]


def _not_from_the_code(found: list[Borrowed], diff: str) -> list[Borrowed]:
    """Leave out what a change's description takes from the code that was there, and code that only looks
    like a placeholder."""
    was_there = "\n".join(_OLD_LINE.findall(diff))
    return [each for each in found if each.text not in (diff if each.is_placeholder else was_there)]


class _LeakCheck:
    """The check of one output. Where masking is off, names and street addresses count as nobody's."""

    def __init__(self, task: Task, text: str, patterns: str) -> None:
        self._task, self._patterns, self._output = task, patterns, SearchableText(text)

    @cached_property
    def _written(self) -> list[Identifier]:
        return self._details(self._output.text)[0]

    def borrowed(self) -> list[Borrowed]:
        text = self._output.text
        # Reading a long output whole takes longer than looking up the details of its examples in it.
        if len(text) < _READ_FIRST and not (re.search(r"\d{4}|xxx", text) or self._written):
            return []
        task, recalled = self._task, self._recalled()
        lessons = [(each, from_its_task(each, self._patterns)) for each in recalled if not each.output]
        material = SearchableText(*material_of(task))
        missions = task.workspace.missions.filter(runs__task=task).values_list("text", flat=True).distinct()
        team = team_words(task.workspace.name, task.workspace.shape_spec, *missions)
        taught = team_words(*(without(lesson.as_told, details) for lesson, details in lessons))
        known = Masker("", task.workspace.shape, [material, team, taught])
        others = [each for each in recalled if each.item.source_task_id != task.id]
        sources: list[tuple[MemoryVersion | None, Identifier]]
        sources = [(lesson, detail) for lesson, details in lessons if lesson in others for detail in details]
        sources += [(each, detail) for each in others if each.output for detail in self._of_example(each)]
        sources += [(None, detail) for detail in self._of_earlier_tasks()]
        found = dict(self._placeholders(material.text + team.text))
        for source, detail in sources:
            for place, each in self._repeats_of(detail):
                if not known.knows(each):
                    found.setdefault(place, _borrowed(each, self._output.text[slice(*place)], source))
        if erased := self._erased_since(others):
            for each in (each for each in self._written if _is_telling(each) and not known.knows(each)):
                found.setdefault(
                    (each.start, each.end), _borrowed(each, each.text, erased, is_uncertain=True)
                )
        return list({each.text: each for _, each in sorted(found.items())}.values())

    def _details(self, *texts: str) -> list[list[Identifier]]:
        find = details_of if self._task.workspace.masks_examples else identifiers_in
        return find(texts, self._patterns)

    def _recalled(self) -> list[MemoryVersion]:
        """List what any of the task's runs recalled, since a revision keeps what an earlier one borrowed."""
        recalls = Run.recalled.through.objects.filter(run__task=self._task.id).values("memoryversion")
        versions = MemoryVersion.objects.filter(pk__in=recalls)
        return list(versions.select_related("item").defer("embedding").order_by("id"))

    def _of_example(self, example: MemoryVersion) -> list[Identifier]:
        """List an example's details. Its output's names may be the team's, as may what a reviewer wants."""
        in_task, in_output = self._details(start_of(example.text), example.output)
        in_output = [each for each in in_output if each.kind != DetailKind.NAME and self._output.has(each)]
        notes = self._task.events.filter(kind=Event.Kind.REVISION)
        asked = SearchableText(*(each.own_words for each in notes)) if in_output else SearchableText()
        return [*in_task, *(each for each in in_output if not asked.has(each))]

    def _of_earlier_tasks(self) -> list[Identifier]:
        """List the details, except ticket numbers, that an outside agent may recall from earlier tasks."""
        task = self._task
        if task.workspace.runner == Workspace.Runner.BUILTIN:
            return []
        earlier = Run.objects.filter(workspace=task.workspace_id, token__isnull=False)
        if run := task.runs.order_by("started_at").last():
            earlier = earlier.filter(started_at__lt=run.started_at)
        latest = earlier.order_by("-started_at").values_list("task__brief", flat=True)[:EARLIER_TASKS]
        briefs = set(map(start_of, latest))
        return [each for brief in briefs for each in self._details(brief)[0] if each.kind != DetailKind.ID]

    def _repeats_of(self, detail: Identifier) -> Iterator[tuple[tuple[int, int], Identifier]]:
        if not _is_telling(detail):
            return
        if detail.words:
            words = {word.lower() for word in detail.words if len(word) > 1}
            for each in self._written if any(map(self._output.has_name, words)) else ():
                if each.words and words.issuperset(word.lower() for word in each.words if len(word) > 1):
                    yield (each.start, each.end), each
            return
        places = list(self._output.places_of(detail))
        if places and not (detail.kind == DetailKind.ADDRESS and detail.key.isalpha()):
            same = [(each.start, each.end) for each in self._written if each.key == detail.key]
            yield from ((place, detail) for place in same or (places if detail.is_distinctive else ()))

    def _placeholders(self, given: str) -> Iterator[tuple[tuple[int, int], Borrowed]]:
        """Find the placeholders in the output, unless the task has some itself and may ask for more."""
        found = [] if PLACEHOLDER.search(given) else list(PLACEHOLDER.finditer(self._output.text))
        if self._task.workspace.shape.answer_format:
            runs = self._task.runs.values_list("masks", flat=True)
            stand_ins = {mask[2] for masks in runs for _, for_output in masks.values() for mask in for_output}
            for each in stand_ins:
                if len(each) >= _SHORTEST_STAND_IN and each not in given:
                    found += re.finditer(rf"(?<![\w.]){re.escape(each)}(?![\w.])", self._output.text)
        return ((match.span(), Borrowed(match[0], "placeholder")) for match in found)

    def _erased_since(self, recalled: list[MemoryVersion]) -> MemoryVersion | None:
        """Find a version that a run was given with more in it than it has now."""
        if not (redacted := {version.id: version for version in recalled if version.redacted_at}):
            return None
        recalls = Run.recalled.through.objects.filter(
            run__task=self._task.id,
            memoryversion__in=redacted,
            run__started_at__lt=F("memoryversion__redacted_at"),
        )
        first = recalls.order_by("memoryversion").values_list("memoryversion", flat=True).first()
        return redacted[first] if first else None


def _is_telling(detail: Identifier) -> bool:
    return detail.is_personal and not detail.is_placeholder


def _borrowed(
    detail: Identifier, text: str, source: MemoryVersion | None, *, is_uncertain: bool = False
) -> Borrowed:
    item_id, item_kind = (source.item_id, source.item.kind) if source else ("", "")
    return Borrowed(text, _LABELS[detail.kind], item_id, item_kind, is_uncertain)
