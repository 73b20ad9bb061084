"""What a step's worker is given: its brief, the files that it names and the outputs that it waits for."""

from collections.abc import Sequence
from dataclasses import dataclass

from foundation import limits
from foundation.errors import Refused
from foundation.prompts import render_prompt
from foundation.text import one_line
from supervision.models import Piece, Step
from supervision.plans.items import items_in
from supervision.plans.progress import Plan, Stage, approved_outputs, stage_of
from supervision.plans.validity import checked_items
from tasks.inbox import NewTask
from tasks.models import Attachment, StoredFile, Task
from tasks.output_files import files_of_outputs

ITEM_IN_A_TITLE = 60


@dataclass(frozen=True)
class Material:
    title: str
    # Empty for what was skipped, or done by hand.
    text: str
    files: Sequence[Attachment] = ()


def items_of(step: Step, plan: Plan) -> list[str]:
    """One empty item for a step that does not fan out."""
    source = plan.get(step.items_from)
    if source is None:
        return step.items or [""]
    outputs = approved_outputs(source.pieces).values()
    if items := checked_items([item for output in outputs for item in items_in(output.text)]):
        return items
    raise Refused(f"“{source.step.title}” gave no items to work on.")


def new_tasks(step: Step, plan: Plan, items: list[str]) -> list[NewTask]:
    request = step.request
    materials = _materials(step, plan)
    files: list[StoredFile] = [*request.files.filter(filename__in=step.filenames)] if step.filenames else []
    files += [file for material in materials for file in material.files]
    return [
        NewTask(
            _brief(step, item, materials),
            title_of(step, item),
            step.criteria,
            files=files,
            review=Task.Review(step.review),
            budget=request.budget,
            origin=request.origin,
        )
        for item in items
    ]


def title_of(step: Step, item: str) -> str:
    return one_line(f"{step.title}: {one_line(item, ITEM_IN_A_TITLE)}", limits.TITLE) if item else step.title


def _brief(step: Step, item: str, materials: list[Material]) -> str:
    if step.is_verbatim:
        return step.request.text
    text = step.request.text if step.gets_request else ""
    brief = render_prompt("planning/brief", step=step, item=item, request=text, materials=materials)
    if len(brief) > limits.BRIEF:
        raise Refused(
            f"With what it depends on, its brief has {len(brief):,} characters; the limit is "
            f"{limits.BRIEF:,}. Give it less, or put a step before it that shortens its inputs."
        )
    return brief


def _materials(step: Step, plan: Plan) -> list[Material]:
    # A list that it fans out over reaches each worker as one item only.
    before = [each for each in plan.before(step) if each.step.id != step.items_from]
    outputs = approved_outputs([piece for each in before for piece in each.pieces])
    files = files_of_outputs(list(outputs.values()))

    def material(piece: Piece) -> Material:
        title, output = title_of(piece.step, piece.item), outputs.get(piece.id)
        if output and stage_of(piece) == Stage.APPROVED:
            return Material(title, output.text, files[output.id])
        return Material(title, "")

    return [
        one
        for each in before
        for one in (map(material, each.pieces) if each.pieces else [Material(each.step.title, "")])
    ]
