"""Whether a workspace keeps examples, and what makes one valid."""

from django.db import models

from foundation import limits
from foundation.errors import checked_text
from workspaces.models import MemoryVersion, Workspace

EXAMPLE_TASK_LIMIT = limits.BRIEF + limits.CRITERIA + 2 * limits.TITLE


class Keeping(models.TextChoices):
    MASKED = "masked", "Masked"
    VERBATIM = "verbatim", "Word for word"
    NONE = "none", "Not at all"

    @classmethod
    def of(cls, workspace: Workspace) -> "Keeping":
        if not workspace.keeps_examples:
            return cls.NONE
        return cls.MASKED if workspace.masks_examples else cls.VERBATIM


def checked_example(workspace: Workspace, task: str, output: str) -> MemoryVersion:
    task = checked_text(task, "task", EXAMPLE_TASK_LIMIT)
    output = workspace.shape.fit(checked_text(output, "output", limits.OUTPUT), field="output")
    return MemoryVersion(text=task, output=output)
