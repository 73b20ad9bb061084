"""The form in which an example is kept."""

from foundation import limits
from foundation.errors import checked_text
from workspaces.models import MemoryVersion, Workspace

EXAMPLE_TASK_LIMIT = limits.BRIEF + limits.CRITERIA + 2 * limits.TITLE


def checked_example(workspace: Workspace, task: str, output: str) -> MemoryVersion:
    return MemoryVersion(
        text=checked_text(task, "task", EXAMPLE_TASK_LIMIT),
        output=workspace.shape.fit(checked_text(output, "output", limits.OUTPUT), field="output"),
    )
