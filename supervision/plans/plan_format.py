"""The form in which a model writes a plan, and how that becomes steps."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from foundation import limits
from foundation.errors import Refused
from foundation.llm.formats import JsonFormat
from foundation.llm.types import InvalidAnswer, Json
from foundation.text import one_line, storable
from supervision.models import Step
from supervision.plans.validity import TEXT_LIMITS, check_length, check_plan, check_step
from workspaces.models import Workspace

NONE_FITS = "(none fits)"
_TEXT, _NUMBER = {"type": "string"}, {"type": "integer"}
_TEXTS = {"type": "array", "items": _TEXT}
_STEP: Json = {
    "number": _NUMBER,
    "title": _TEXT,
    "rationale": _TEXT,
    "workspace": _TEXT,
    "specialist_role": _TEXT,
    "specialist_context": _TEXT,
    "specialist_tools": _TEXTS,
    "after": {"type": "array", "items": _NUMBER},
    "goal": _TEXT,
    "context": _TEXT,
    "inputs": _TEXT,
    "constraints": _TEXT,
    "expected_output": _TEXT,
    "acceptance_criteria": _TEXTS,
    "needs_request_text": {"type": "boolean"},
    "files": _TEXTS,
    "for_each": _TEXTS,
    "for_each_item_of_step": _NUMBER,
}


def _plan_schema(fields: Json, required: Collection[str], **more: object) -> Json:
    step = {"type": "object", "properties": fields, "required": [*required], **more}
    steps = {"type": "array", "items": step}
    return {"type": "object", "properties": {"steps": steps}, "required": ["steps"], **more}


# A server that enforces nothing lets a model leave out what is empty, or write null.
_LENIENT = JsonFormat(
    _plan_schema(
        {
            name: kind if name == "goal" else {"anyOf": [kind, {"type": "null"}]}
            for name, kind in _STEP.items()
        },
        ["goal"],
    )
)


@dataclass(frozen=True)
class Draft:
    # With problems, these are what could be saved, for a person to finish.
    steps: list[Step]
    problems: list[str]


@dataclass(frozen=True)
class PlanFormat:
    workspaces: Collection[Workspace]
    # Steps that stay, by the numbers under which the model was shown them.
    kept: Mapping[int, Step]
    filenames: Collection[str]
    # None where no specialist may be spawned.
    specialist_tools: Collection[str] | None

    @property
    def schema(self) -> Json:
        names = [*(workspace.name for workspace in self.workspaces), NONE_FITS]
        fields = _STEP | {"workspace": _TEXT | {"enum": names}}
        return _plan_schema(fields, fields, additionalProperties=False)

    def read(self, text: str) -> str:
        """Takes anything. The usual repair would repeat the whole of a long plan; the planner has its own."""
        return text

    def write(self, answer: str) -> str:
        return answer

    def draft(self, text: str) -> Draft:
        try:
            written = json.loads(_LENIENT.read(text))["steps"]
        except InvalidAnswer as error:
            return Draft([], [one_line(storable(str(error)), 300)])
        problems = [] if written else ["The plan has no steps."]
        try:
            check_length(len(self.kept) + len(written))
        except Refused as refusal:
            problems.append(str(refusal))
        rows = [
            {name: value for name, value in each.items() if value}
            for each in written[: limits.STEPS_A_PLAN - len(self.kept)]
        ]
        steps = self._steps(rows, problems)
        return Draft(self._valid_part(steps, problems), problems)

    def _steps(self, rows: list[Json], problems: list[str]) -> list[Step]:
        ids = {number: step.id for number, step in self.kept.items()}
        steps = [self._step(row, problems) for row in rows]
        for place, (row, step) in enumerate(zip(rows, steps, strict=True), max(self.kept, default=0) + 1):
            if ids.setdefault(number := row.get("number", place), step.id) != step.id:
                problems.append(f"The number {number} is used twice.")
        for row, step in zip(rows, steps, strict=True):
            source = row.get("for_each_item_of_step")
            numbers = [*row.get("after", ()), *([source] if source else [])]
            problems += [f"There is no step {each} to wait for." for each in numbers if each not in ids]
            step.after = [ids[each] for each in numbers if each in ids]
            step.items_from = ids.get(source or 0, "")
        return steps

    def _step(self, row: Json, problems: list[str]) -> Step:
        step = Step(
            **{name: row.get(name, "") for name in TEXT_LIMITS if name != "criteria"},
            criteria="\n".join(" ".join(line.split()) for line in row.get("acceptance_criteria", ())),
            gets_request=row.get("needs_request_text", False),
            filenames=row.get("files", []),
            items=row.get("for_each", []),
            is_as_planned=True,
        )
        step.title, step.rationale = one_line(step.title, limits.TITLE), one_line(step.rationale, limits.NOTE)
        name = row.get("workspace", NONE_FITS).strip()
        step.workspace = next((w for w in self.workspaces if w.name.casefold() == name.casefold()), None)
        if step.workspace is None and name != NONE_FITS:
            problems.append(f"There is no workspace “{one_line(storable(name), 80)}”.")
        if step.workspace or name != NONE_FITS or self.specialist_tools is None:
            step.specialist_role = step.specialist_context = ""
        else:
            step.specialist_role = one_line(step.specialist_role, limits.NAME)
            step.specialist_tools = [t for t in self.specialist_tools if t in row.get("specialist_tools", ())]
        return step

    def _valid_part(self, steps: list[Step], problems: list[str]) -> list[Step]:
        valid = []
        for number, step in enumerate(steps, 1):
            try:
                check_step(step, self.filenames)
                if step.is_verbatim:
                    raise Refused("The goal cannot be empty.")
                valid.append(step)
            except Refused as refusal:
                problems.append(f"New step {number}: {storable(str(refusal))}")
        # Without what they wait for: a skipped one may wait for a step that is being replaced.
        kept = [Step(id=step.id, title=step.title, items=step.items) for step in self.kept.values()]
        for is_last_try in (False, True):
            try:
                check_plan([*kept, *valid])
                break
            except Refused as refusal:
                if is_last_try:
                    return []
                problems.append(str(refusal))
                _wait_only_for_earlier(kept, valid)
        return valid


def _wait_only_for_earlier(kept: list[Step], steps: list[Step]) -> None:
    earlier = {step.id for step in kept}
    for step in steps:
        step.after = [each for each in step.after if each in earlier]
        step.items_from = step.items_from if step.items_from in earlier else ""
        earlier.add(step.id)
