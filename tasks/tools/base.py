"""What a tool is, and what it has to work with."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from foundation.llm.models import ChatModel
from foundation.llm.types import Json, ToolSpec
from tasks.code.workbench import Workbench
from tasks.files.models import Attachment
from tasks.files.services import File
from tasks.models import Run
from workspaces.memory.recall import Recall
from workspaces.models import Workspace
from workspaces.tools.models import ToolMode


class ToolFailed(Exception):
    """The call did not work. The model reads the message, and goes on. `Refused` is taken in the same way."""


@dataclass(frozen=True)
class ToolContext:
    """What tools have to work with. It holds no task, since a replay gives tools one as well."""

    workspace: Workspace
    model: ChatModel
    # Set once the work is no longer wanted. A slow tool should then give up.
    lost: threading.Event
    # Read afresh, since a message can bring more.
    files: Callable[[], Sequence[Attachment]]
    # Keeps a written file with the run. Raises Refused when the task has no room.
    keep_file: Callable[[File], None]
    memory: Recall
    search_lessons: Callable[[str], Sequence[str]]
    # None in a replay.
    run: Run | None = None
    # The way to the workspace's repository. Tools are given None while it has none.
    workbench: Workbench | None = None
    # What a replay has written, by name. It is in memory only, and ends with the trial.
    unstored: Mapping[str, bytes] = field(default_factory=dict)
    # False when the workspace is known to have no reference material, which saves looking for it.
    may_have_reference: bool = True


@dataclass(frozen=True)
class Offer:
    description: str
    parameters: Json
    # Is given arguments that fit `parameters`. It starts without a database connection; if it reads rows, it
    # calls `release_connection` before anything slow. A result over `limits.TOOL_RESULT_PART` is cut.
    run: Callable[[Json], str]


@dataclass(frozen=True, kw_only=True)
class BuiltIn:
    name: str
    label: str
    # One line, for the admin who chooses its mode.
    summary: str
    # It reaches outside its run. Then it asks by default, and neither a replay nor a crash runs it again.
    has_side_effects: bool
    # Whether it is of use to a worker that only picks one of a list of choices.
    serves_choices: bool
    # Called before every turn and call, so it must be cheap. None means that it is not on offer now.
    build: Callable[[ToolContext], Offer | None]

    @property
    def default_mode(self) -> ToolMode:
        return ToolMode.ASK if self.has_side_effects else ToolMode.ALLOW


@dataclass(frozen=True)
class Tool:
    """A tool as one turn of the agent has it."""

    spec: ToolSpec
    run: Callable[[Json], str]
    has_side_effects: bool = True
    needs_permission: bool = False


def one_text(name: str) -> Json:
    """Make the parameters of a tool that takes a single text."""
    return {"type": "object", "properties": {name: {"type": "string", "minLength": 1}}, "required": [name]}
