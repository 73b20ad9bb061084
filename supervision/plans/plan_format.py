"""The form in which a model writes a plan or asks its question, and how that is read."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from foundation import limits
from foundation.errors import Refused
from foundation.llm.formats import JsonFormat, closed_object
from foundation.llm.types import InvalidAnswer, Json
from foundation.text import one_line, sameness_key, storable
from supervision.plans.models import Step
from supervision.plans.progress import (
    TEXT_LIMITS,
    check_length,
    check_plan,
    check_step,
    mark_deliverable,
)
from tasks.models import Task
from workspaces.models import Workspace

NONE_FITS = "(none fits)"
FEWEST_CHOICES, MOST_CHOICES = 2, 4
_ALWAYS_OFFERED = re.compile(r".*\bbest guess\b.*|(?:other|something else)(?: \(.*\))?\W*", re.IGNORECASE)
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
    "in_answer": {"type": "boolean"},
    "needs_person": {"type": "boolean"},
}
# Asked for only where some steps stay.
_LATER_STEP: Json = {"replaces": {"type": "array", "items": _NUMBER}}
# A server that enforces nothing lets a model leave out what is empty, or write null.
_NULLABLE = {name: {"anyOf": [kind, {"type": "null"}]} for name, kind in (_STEP | _LATER_STEP).items()}
_LOOSE_STEP = {"type": "object", "properties": _NULLABLE | {"goal": _TEXT}, "required": ["goal"]}
# The decision comes first, since a small model fills in any question that it is offered.
_ASKING: Json = {"request_is": _TEXT | {"enum": ["vague", "clear"]}, "question": _TEXT, "choices": _TEXTS}
_LENIENT = JsonFormat(
    {
        "type": "object",
        "properties": {"steps": {"type": ["array", "null"], "items": _LOOSE_STEP}},
        "anyOf": [{"required": ["steps"]}, {"required": ["question"]}],
    }
)


@dataclass(frozen=True)
class Question:
    text: str
    # The likeliest first.
    choices: list[str]


@dataclass(frozen=True)
class PlanDraft:
    # With problems, these are what could be saved, for a person to finish.
    steps: list[Step] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    # In the place of steps.
    question: Question | None = None


@dataclass(frozen=True)
class PlanFormat:
    """The form in which a model writes a plan, and how that becomes steps."""

    workspaces: Collection[Workspace]
    # Steps that stay, by the numbers under which the model was shown them.
    kept: Mapping[int, Step]
    filenames: Collection[str]
    # None where no specialist may be spawned.
    specialist_tools: Collection[str] | None
    may_ask: bool = False

    @property
    def schema(self) -> Json:
        names = [*(workspace.name for workspace in self.workspaces), NONE_FITS]
        step = closed_object(
            _STEP | {"workspace": _TEXT | {"enum": names}} | (_LATER_STEP if self.kept else {})
        )
        return closed_object((_ASKING if self.may_ask else {}) | {"steps": {"type": "array", "items": step}})

    def read(self, text: str) -> str:
        """Take anything. The usual repair would repeat all of a long plan; the planner has its own."""
        return text

    def write(self, answer: str) -> str:
        return answer

    def draft(self, text: str) -> PlanDraft:
        """Read an answer. Of a question and steps, the question counts unless the request was found clear."""
        try:
            answer = json.loads(_LENIENT.read(text))
        except InvalidAnswer as error:
            return PlanDraft([], [one_line(storable(str(error)), 300)])
        written = answer.get("steps") or []
        is_planned = written and answer.get("request_is") == "clear"
        if self.may_ask and not is_planned and (question := _question_in(answer)):
            return PlanDraft(question=question)
        problems = [] if written else ["The plan has no steps."]
        if answer.get("question") and not written:
            problems.append(
                f"A question needs {FEWEST_CHOICES} to {MOST_CHOICES} choices."
                if self.may_ask
                else "No question can be asked now: plan on the likeliest reading."
            )
        try:
            check_length(len(self.kept) + len(written))
        except Refused as refusal:
            problems.append(str(refusal))
        rows = [
            {name: value for name, value in each.items() if value or name in _LATER_STEP}
            for each in written[: limits.STEPS_A_PLAN - len(self.kept)]
        ]
        steps = self._steps(rows, problems)
        return PlanDraft(self._valid_part(steps, problems), problems)

    def _steps(self, rows: list[Json], problems: list[str]) -> list[Step]:
        ids = {number: step.id for number, step in self.kept.items()}
        delivered = [number for number, step in self.kept.items() if step.is_marked]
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
            # Where the model does not say, it goes as in any plan: by what the step waits for.
            replaced = row.get("after", ()) if row.get("replaces") is None else row["replaces"]
            step.replaces = [self.kept[each].id for each in replaced if each in delivered]
        mark_deliverable(
            steps, {step.id for row, step in zip(rows, steps, strict=True) if row.get("in_answer")}
        )
        return steps

    def _step(self, row: Json, problems: list[str]) -> Step:
        step = Step(
            **{name: row.get(name, "") for name in TEXT_LIMITS if name != "criteria"},
            criteria="\n".join(" ".join(line.split()) for line in row.get("acceptance_criteria", ())),
            gets_request=row.get("needs_request_text", False),
            filenames=row.get("files", []),
            items=row.get("for_each", []),
            review=Task.Review.PERSON if row.get("needs_person") else Task.Review.IF_NEEDED,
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


def _question_in(answer: Json) -> Question | None:
    """Read a question that has enough choices, without those that every question gets anyway."""
    asked = answer.get("question")
    # Some models put the choices inside the question.
    text, written = (asked.get("text"), asked.get("choices")) if isinstance(asked, dict) else (asked, None)
    written = written or answer.get("choices")
    if not (isinstance(text, str) and text.strip() and isinstance(written, list)):
        return None
    lines = [
        one_line(storable(str(each)), limits.QUESTION_CHOICE)
        for each in written
        if type(each) in (str, int, float)
    ]
    choices = [
        *{sameness_key(line): line for line in lines if line and not _ALWAYS_OFFERED.fullmatch(line)}.values()
    ]
    if len(choices) < FEWEST_CHOICES:
        return None
    return Question(one_line(storable(text), limits.QUESTION), choices[:MOST_CHOICES])


def _wait_only_for_earlier(kept: list[Step], steps: list[Step]) -> None:
    earlier = {step.id for step in kept}
    for step in steps:
        step.after = [each for each in step.after if each in earlier]
        step.items_from = step.items_from if step.items_from in earlier else ""
        earlier.add(step.id)
