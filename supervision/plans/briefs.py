"""What a step's worker is given: its brief, the files that it names and the outputs that it waits for."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from textwrap import dedent

from foundation import limits
from foundation.errors import Refused
from foundation.llm.json_text import fenced_blocks, parse_json
from foundation.prompts import render_prompt
from foundation.text import one_line
from supervision.plans.models import Piece, Step
from supervision.plans.progress import Plan, Stage, approved_outputs, checked_items, stage_of
from supervision.plans.stops import review_of
from tasks.files.models import Attachment, StoredFile
from tasks.files.services import files_of_outputs
from tasks.services import NewTask

ITEM_IN_A_TITLE = 60
_BULLET = re.compile(r"( {0,3})(?:[-*+•]|\d{1,4}[.)])[ \t]+")


@dataclass(frozen=True)
class StepInput:
    title: str
    # Empty for what was skipped, or done by hand.
    text: str
    files: Sequence[Attachment] = ()


def items_of(step: Step, plan: Plan) -> list[str]:
    """List the items that a step fans out over, or one empty item if it does not."""
    source = plan.get(step.items_from)
    if source is None:
        return step.items or [""]
    outputs = approved_outputs(source.pieces).values()
    if items := checked_items([item for output in outputs for item in items_in(output.text)]):
        return items
    raise Refused(f"“{source.step.title}” gave no items to work on.")


def new_tasks(step: Step, plan: Plan, items: list[str]) -> list[NewTask]:
    request = step.request
    materials, review = _materials(step, plan), review_of(step, plan)
    files: list[StoredFile] = [*request.files.filter(filename__in=step.filenames)] if step.filenames else []
    files += [file for material in materials for file in material.files]
    return [
        NewTask(
            _brief(step, item, materials),
            title_of(step, item),
            step.criteria,
            files=files,
            review=review,
            budget=request.budget,
            origin=request.origin,
        )
        for item in items
    ]


def title_of(step: Step, item: str) -> str:
    return one_line(f"{step.title}: {one_line(item, ITEM_IN_A_TITLE)}", limits.TITLE) if item else step.title


def _brief(step: Step, item: str, materials: list[StepInput]) -> str:
    if step.is_verbatim:
        return step.request.clarified_text
    text = step.request.text if step.gets_request else ""
    brief = render_prompt("planning/brief", step=step, item=item, request=text, materials=materials)
    if len(brief) > limits.BRIEF:
        raise Refused(
            f"With what it depends on, its brief has {len(brief):,} characters; the limit is "
            f"{limits.BRIEF:,}. Give it less, or put a step before it that shortens its inputs."
        )
    return brief


def _materials(step: Step, plan: Plan) -> list[StepInput]:
    # A list that it fans out over reaches each worker as one item only.
    before = [each for each in plan.before(step) if each.step.id != step.items_from]
    outputs = approved_outputs([piece for each in before for piece in each.pieces])
    files = files_of_outputs(list(outputs.values()))

    def material(piece: Piece) -> StepInput:
        title, output = title_of(piece.step, piece.item), outputs.get(piece.id)
        if output and stage_of(piece) == Stage.APPROVED:
            return StepInput(title, output.text, files[output.id])
        return StepInput(title, "")

    return [
        one
        for each in before
        for one in (map(material, each.pieces) if each.pieces else [StepInput(each.step.title, "")])
    ]


def items_in(text: str) -> list[str]:
    """Find the list in an output: a JSON array, or else the outermost Markdown list, or else its lines."""
    blocks = fenced_blocks(text)
    for candidate in [text, *blocks[:1]]:
        if (values := _json_list(candidate)) is not None:
            return [
                each if isinstance(each, str) else json.dumps(each, ensure_ascii=False) for each in values
            ]
    lines = text.splitlines()
    plain = blocks[0].splitlines() if len(blocks) == 1 else lines
    return _bullets(lines) or [line.strip() for line in plain if line.strip()]


def _json_list(text: str) -> list[object] | None:
    with suppress(ValueError):
        value = parse_json(text.strip())
        values = value.values() if isinstance(value, dict) else [value]
        lists = [each for each in values if isinstance(each, list)]
        return lists[0] if len(lists) == 1 else None
    return None


def _bullets(lines: list[str]) -> list[str]:
    """List the outermost bullets, each with whatever is indented under it."""
    outermost = min((len(mark[1]) for line in lines if (mark := _BULLET.match(line))), default=0)
    items: list[list[str]] = []
    is_inside = False
    for line in lines:
        if (mark := _BULLET.match(line)) and len(mark[1]) == outermost:
            items.append([line[mark.end() :]])
            is_inside = True
        elif is_inside and not line[: outermost + 1].strip():
            items[-1].append(line)
        else:
            is_inside = False
    return ["\n".join([first, dedent("\n".join(rest))]).strip() for first, *rest in items]
