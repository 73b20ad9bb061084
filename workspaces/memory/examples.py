"""The form in which an example is kept."""

from dataclasses import replace

from django.db import models

from foundation import limits
from foundation.errors import checked_text
from workspaces.models import MemoryVersion, Workspace
from workspaces.privacy.masking import Masker

EXAMPLE_TASK_LIMIT = limits.BRIEF + limits.CRITERIA + 2 * limits.TITLE


class Keeping(models.TextChoices):
    VERBATIM = "verbatim", "Word for word"
    MASKED = "masked", "Masked"
    NONE = "none", "Not at all"

    @classmethod
    def of(cls, workspace: Workspace) -> "Keeping":
        if not workspace.keeps_examples:
            return cls.NONE
        return cls.MASKED if workspace.masks_examples else cls.VERBATIM


def checked_example(workspace: Workspace, task: str, output: str) -> MemoryVersion:
    task = checked_text(task, "task", EXAMPLE_TASK_LIMIT)
    output = workspace.shape.fit(checked_text(output, "output", limits.OUTPUT), field="output")
    if masker := masker_in_force(workspace):
        task, output = masker.example(task, output)
    return MemoryVersion(text=task, output=output)


def masker_in_force(workspace: Workspace) -> Masker | None:
    """From the database, since the caller's copy may be from before masking was switched on."""
    masking = Workspace.objects.filter(pk=workspace.id, masks_examples=True).first()
    return Masker.of(masking) if masking else None


def earlier_maskers(workspace: Workspace) -> list[Masker]:
    """What an earlier import of the same rows may have been masked with, if not with the one in force."""
    versions = MemoryVersion.objects.filter(item__workspace=workspace)
    if not versions.filter(models.Q(text__contains="_1]") | models.Q(output__contains="_1]")).exists():
        return []
    masker = Masker.of(workspace)
    maskers = dict.fromkeys([masker, replace(masker, spared=frozenset())])
    return [each for each in maskers if not (workspace.masks_examples and each == masker)]
