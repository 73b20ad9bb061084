"""Lets the built-in agent publish the events that an admin has listed for its workspace."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from foundation.llm.types import Json
from foundation.prompts import render_prompt
from tasks import runs
from tasks.models import Run
from tasks.tools.contract import BuiltIn, Offer, Workbench
from workspaces.models import ToolMode


@dataclass(frozen=True)
class Outbox:
    # The name and description of each event that a workspace may publish.
    events_of: Callable[[str], Sequence[tuple[str, str]]]
    # Keeps a name and a payload with the run, whose task is locked.
    keep: Callable[[Run, str, str], object]


# Set at start-up from above, since no worker may know where an event goes.
outbox: Outbox | None = None


def _offer(bench: Workbench) -> Offer | None:
    def publish(arguments: Json) -> str:
        if bench.run and outbox:
            with runs.writing(bench.run):
                outbox.keep(bench.run, arguments["name"], arguments.get("payload", ""))
        return render_prompt("worker/event_kept", name=arguments["name"])

    if not (events := outbox and outbox.events_of(bench.workspace.id)):
        return None
    fields = {"name": {"type": "string", "enum": [name for name, _ in events]}, "payload": {"type": "string"}}
    parameters = {"type": "object", "properties": fields, "required": ["name"]}
    return Offer(render_prompt("worker/publish_event", events=events), parameters, publish)


TOOL = BuiltIn(
    name="publish_event",
    label="Publish an event",
    summary="Offered when a trigger lists this workspace. The payload is sent once the task is approved.",
    default_mode=ToolMode.ALLOW,
    # Nothing leaves before the approval, and publishing the same twice counts once.
    has_side_effects=False,
    serves_choices=True,
    build=_offer,
)
