"""What makes a step and a plan valid, whoever wrote them."""

from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter

from foundation import limits
from foundation.errors import Refused, checked_text
from foundation.text import one_line
from supervision.models import Step

DERIVED_TITLE = 60
TEXT_LIMITS = {
    "goal": limits.MESSAGE,
    "context": limits.MESSAGE,
    "inputs": limits.MESSAGE,
    "constraints": limits.MESSAGE,
    "expected_output": limits.MESSAGE,
    "criteria": limits.CRITERIA,
    "title": limits.TITLE,
    "rationale": limits.NOTE,
    "specialist_role": limits.NAME,
    "specialist_context": limits.NOTE,
}


def check_step(step: Step, filenames: Collection[str]) -> None:
    """Also tidies it."""
    for name, limit in TEXT_LIMITS.items():
        setattr(step, name, checked_text(getattr(step, name), name, limit, required=False))
    has_more = step.context or step.inputs or step.constraints or step.expected_output or step.after
    if not step.goal and (has_more or step.fans_out or not step.gets_request):
        raise Refused("The goal cannot be empty.", field="goal")
    step.title = " ".join(step.title.split()) or one_line(step.goal, DERIVED_TITLE) or "The request"
    step.specialist_role = " ".join(step.specialist_role.split())
    step.items = checked_items(step.items)
    if step.items and step.items_from:
        raise Refused("Give a list of items or a step that makes one, not both.", field="items")
    step.after = list(dict.fromkeys([*step.after, *filter(None, [step.items_from])]))
    step.filenames = list(dict.fromkeys(step.filenames))
    if unknown := [name for name in step.filenames if name not in filenames]:
        raise Refused(f"The request has no file “{one_line(unknown[0], 80)}”.", field="filenames")


def checked_items(items: Sequence[str]) -> list[str]:
    items = [item for item in items if item.strip()]
    if len(items) > limits.ITEMS_A_STEP:
        raise Refused(f"There are {len(items):,} items; the limit is {limits.ITEMS_A_STEP}.", field="items")
    return [checked_text(item, "item", limits.ITEM) for item in items]


def check_plan(steps: Sequence[Step]) -> None:
    check_length(len(steps))
    if (pieces := sum(len(step.items) or 1 for step in steps)) > limits.PIECES_A_PLAN:
        raise Refused(f"The plan would make {pieces} tasks; the limit is {limits.PIECES_A_PLAN}.")
    titles = {step.id: one_line(step.title, DERIVED_TITLE) for step in steps}
    for step in steps:
        if not titles.keys() >= set(step.after):
            raise Refused(f"“{titles[step.id]}” waits for a step that is not in the plan.", field="after")
    try:
        TopologicalSorter({step.id: step.after for step in steps}).prepare()
    except CycleError as error:
        circle = " → ".join(f"“{titles[step_id]}”" for step_id in error.args[1][:6])
        raise Refused(f"These steps wait for each other in a cycle: {circle}.", field="after") from None


def check_length(count: int) -> None:
    if count > limits.STEPS_A_PLAN:
        raise Refused(f"The plan has {count:,} steps; the limit is {limits.STEPS_A_PLAN}.")
