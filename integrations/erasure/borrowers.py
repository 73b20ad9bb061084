"""Finds other tasks whose outputs repeat the personal details of memory that is about to be erased."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from foundation.accounts.actors import Actor
from tasks.given_memory import team_masker
from tasks.models import Output, Run, Task
from workspaces.models import MemoryItem, MemoryVersion, Workspace
from workspaces.privacy.formats import Kind
from workspaces.privacy.identifiers import Passage, details_in
from workspaces.privacy.masking import start_of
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
    versions = MemoryVersion.objects.filter(item__in=items)
    details = []
    for text, output in versions.values_list("text", "output"):
        in_task, in_output = details_in([start_of(text), output], workspace.mask_patterns)
        # A name that only the output has may be the team's.
        details += [*in_task, *(each for each in in_output if each.kind != Kind.NAME)]
    own = [each for each in details if each.is_personal and each.is_distinctive and not each.is_placeholder]
    if not own:
        return set()
    given = Run.recalled.through.objects.filter(memoryversion__in=versions).values("run__task")
    outputs = Output.objects.filter(task__in=given).order_by("-created_at").values_list("task", "text")
    repeats = [
        (task_id, each) for task_id, text in outputs[:OUTPUTS_READ] for each in filter(Passage(text).has, own)
    ]
    if not repeats:
        return set()
    team = team_masker(workspace, workspace.mask_patterns)
    return {task_id for task_id, each in repeats if not team.knows(each)}
