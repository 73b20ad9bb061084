"""Finds what an output took from its worker's memory that may be somebody else's."""

import re
from dataclasses import dataclass

from django.db.models import F

from tasks.models import Event, Output, Run
from workspaces.memory.recall import EXAMPLE_TASK_CHARACTERS
from workspaces.models import MemoryVersion
from workspaces.privacy.formats import Kind
from workspaces.privacy.identifiers import Identifier, identifiers_in
from workspaces.privacy.patterns import TooSlow

MOST_SHOWN = 20
_LABELS = {
    Kind.EMAIL: "e-mail address",
    Kind.PHONE: "phone number",
    Kind.CARD: "card number",
    Kind.ACCOUNT: "account number",
    Kind.OWN: "identifier",
}


@dataclass(frozen=True)
class Borrowed:
    # As the output has it.
    text: str
    # "e-mail address", "phone number", "card number", "account number", "identifier" or "placeholder".
    kind: str
    # The memory item that has it, and whether that is an "example" or a "lesson".
    item_id: str
    item_kind: str
    # The item has been masked or erased since the run, so that it may or may not have had this.
    is_uncertain: bool = False

    @property
    def is_placeholder(self) -> bool:
        return self.kind == "placeholder"

    def __str__(self) -> str:
        if self.is_uncertain:
            return (
                f"The {self.kind} {self.text} is not in this task, and may be from a recalled "
                f"{self.item_kind} that has since been masked or erased."
            )
        return f"The {self.kind} {self.text} is in a recalled {self.item_kind}, but not in this task."


def borrowed_identifiers(output: Output) -> list[Borrowed]:
    """Empty for a reviewer's own edit."""
    recalled = _recalled(output) if output.run_id else []
    if not recalled:
        return []
    remembered = [
        f"{v.text[: EXAMPLE_TASK_CHARACTERS if v.output else None]}\n\n{v.output}" for v in recalled
    ]
    texts = [_unescaped(text) for text in (output.text, _given(output), *remembered)]
    try:
        written, given, *known = identifiers_in(texts, output.task.workspace.mask_patterns)
    except TooSlow:
        written, given, *known = identifiers_in(texts)
    sources = {each.key: version for version, some in zip(recalled, known, strict=True) for each in some}
    # A pinned lesson is meant for every task, as the mission is.
    pinned = (some for v, some in zip(recalled, known, strict=True) if v.item.is_lesson and v.item.is_pinned)
    allowed = {each.key for some in (given, *pinned) for each in some}
    # A worker that imitates placeholders may also number them afresh.
    masked = next((version for key, version in sources.items() if key.startswith("[")), None)
    strange = [each for each in written if each.key not in allowed]
    redacted = _redacted_since(output, recalled) if strange else None
    borrowed: dict[str, Borrowed] = {}
    for each in strange:
        if source := sources.get(each.key, masked if each.is_placeholder else None):
            borrowed.setdefault(each.key, _borrowed(each, source))
        elif redacted:
            borrowed.setdefault(each.key, _borrowed(each, redacted, is_uncertain=True))
    return list(borrowed.values())[:MOST_SHOWN]


def _recalled(output: Output) -> list[MemoryVersion]:
    """By any of the task's runs, since a revision keeps what an earlier version borrowed."""
    recalls = Run.recalled.through.objects.filter(run__task=output.task_id).values("memoryversion")
    versions = MemoryVersion.objects.filter(pk__in=recalls).exclude(item__source_task_id=output.task_id)
    return list(versions.select_related("item").defer("embedding").order_by("id"))


def _redacted_since(output: Output, recalled: list[MemoryVersion]) -> MemoryVersion | None:
    """One that a run was given with more in it than it has now."""
    if not (redacted := {version.id: version for version in recalled if version.redacted_at}):
        return None
    recalls = Run.recalled.through.objects.filter(
        run__task=output.task_id,
        memoryversion__in=redacted,
        run__started_at__lt=F("memoryversion__redacted_at"),
    )
    first = recalls.order_by("memoryversion").values_list("memoryversion", flat=True).first()
    return redacted[first] if first else None


def _given(output: Output) -> str:
    """Without reviewers' notes, which may name an identifier to say that it does not belong."""
    task = output.task
    told = task.events.filter(kind=Event.Kind.MESSAGE).values_list("text", flat=True)
    missions = task.workspace.missions.filter(runs=output.run_id).values_list("text", flat=True)
    return "\n\n".join([task.title, task.brief, task.criteria, *told, *missions])


def _unescaped(text: str) -> str:
    """JSON's line breaks and Markdown's backslashes would hide where a value begins."""
    return re.sub(r"\\[nrt]", "\n", text).replace("\\", "")


def _borrowed(identifier: Identifier, source: MemoryVersion, *, is_uncertain: bool = False) -> Borrowed:
    kind = "placeholder" if identifier.is_placeholder else _LABELS[identifier.kind]
    return Borrowed(identifier.text, kind, source.item_id, source.item.kind, is_uncertain)
