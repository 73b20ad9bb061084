"""Finds what an output took from its worker's memory that may be somebody else's."""

import re
from dataclasses import dataclass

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

    @property
    def is_placeholder(self) -> bool:
        return self.kind == "placeholder"

    def __str__(self) -> str:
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
    borrowed: dict[str, Borrowed] = {}
    for each in written:
        source = sources.get(each.key, masked if each.is_placeholder else None)
        if source and each.key not in allowed:
            borrowed.setdefault(each.key, _borrowed(each, source))
    return list(borrowed.values())[:MOST_SHOWN]


def _recalled(output: Output) -> list[MemoryVersion]:
    """By any of the task's runs, since a revision keeps what an earlier version borrowed."""
    recalls = Run.recalled.through.objects.filter(run__task=output.task_id).values("memoryversion")
    versions = MemoryVersion.objects.filter(pk__in=recalls).exclude(item__source_task_id=output.task_id)
    return list(versions.select_related("item").defer("embedding").order_by("id"))


def _given(output: Output) -> str:
    """Without reviewers' notes, which may name an identifier to say that it does not belong."""
    task = output.task
    told = task.events.filter(kind=Event.Kind.MESSAGE).values_list("text", flat=True)
    missions = task.workspace.missions.filter(runs=output.run_id).values_list("text", flat=True)
    return "\n\n".join([task.title, task.brief, task.criteria, *told, *missions])


def _unescaped(text: str) -> str:
    """JSON's line breaks and Markdown's backslashes would hide where a value begins."""
    return re.sub(r"\\[nrt]", "\n", text).replace("\\", "")


def _borrowed(identifier: Identifier, source: MemoryVersion) -> Borrowed:
    kind = "placeholder" if identifier.is_placeholder else _LABELS[identifier.kind]
    return Borrowed(identifier.text, kind, source.item_id, source.item.kind)
