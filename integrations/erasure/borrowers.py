"""Finds other tasks whose outputs repeat the identifiers of memory that is about to be erased."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from foundation.accounts.actors import Actor
from tasks.models import Output, Run, Task
from workspaces.models import MemoryItem, MemoryVersion, Workspace
from workspaces.privacy.identifiers import identifiers_in
from workspaces.privacy.patterns import TooSlow

OUTPUTS_READ = 1000


def borrowers_of(items: Sequence[MemoryItem], *, but: Collection[str], by: Actor) -> list[Task]:
    ids: set[str] = set()
    for workspace in Workspace.objects.filter(pk__in={item.workspace_id for item in items}):
        # A bad pattern must not stand in the way of an erasure.
        with suppress(TooSlow):
            ids |= _borrowers_in(workspace, [item for item in items if item.workspace_id == workspace.id])
    tasks = Task.objects.visible_to(by).filter(pk__in=ids - set(but))
    return list(tasks.briefly().order_by("created_at"))


def _borrowers_in(workspace: Workspace, items: list[MemoryItem]) -> set[str]:
    def keys_in(text: str) -> set[str]:
        found = identifiers_in([text], workspace.mask_patterns)[0]
        return {each.key for each in found if not each.is_placeholder}

    versions = MemoryVersion.objects.filter(item__in=items)
    texts = (f"{text}\n\n{output}" for text, output in versions.values_list("text", "output"))
    if not (keys := {key for text in texts for key in keys_in(text)} - keys_in(workspace.mission.text)):
        return set()
    given = Run.recalled.through.objects.filter(memoryversion__in=versions).values("run__task")
    outputs = Output.objects.filter(task__in=given).order_by("-created_at").values_list("task", "text")
    return {task_id for task_id, text in outputs[:OUTPUTS_READ] if keys & keys_in(text)}
