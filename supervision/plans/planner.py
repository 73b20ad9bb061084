"""Asks a model for a plan. Each call is built fresh, and each part of it has a bound."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from foundation import limits
from foundation.errors import Refused
from foundation.llm.formats import JsonFormat
from foundation.llm.types import ChatRequest, Ending, InvalidAnswer, Json, Message
from foundation.prompts import render_prompt, today
from foundation.text import abridged, estimate_tokens, one_line, sameness_key, storable
from reviews.models import Verdict
from supervision.plans.models import BriefLesson, Piece, Step
from supervision.plans.progress import (
    TEXT_LIMITS,
    Plan,
    StepProgress,
    approved_outputs,
    check_length,
    check_plan,
    check_step,
)
from supervision.plans.services import remainder_of
from supervision.plans.similar import masked_steps
from supervision.plans.specialists import may_spawn, specialist_rules
from supervision.requests.models import Request
from supervision.routing.llm_router import Ask
from supervision.routing.phrases import with_attachments
from supervision.routing.router import shortlist, weigh_choice
from supervision.routing.services import Routed
from tasks.privacy.masked_memory import from_task
from workspaces.models import Workspace
from workspaces.privacy.identifiers import SearchableText
from workspaces.privacy.masking import Masker, masked
from workspaces.shapes import Shape, ShapeKind

CANDIDATES = 12
# In tokens. With the instructions, they add up to less than PROMPT_TOKENS.
REQUEST, MISSIONS, LESSONS, SO_FAR, SIMILAR, NOTE, FILES, REPAIR = 2000, 1800, 600, 1600, 500, 400, 300, 600
PROMPT_TOKENS = 10_000
MOST_FOR_ONE = 250
PROBLEMS_NAMED = 5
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
    "in_answer": {"type": "boolean"},
    "needs_person": {"type": "boolean"},
}


@dataclass(frozen=True)
class PlanResult:
    steps: list[Step]
    # The ids of the steps whose place they take.
    replaced_ids: list[str]
    # Why a person has to finish it, if they do.
    problem: str
    decisions: dict[str, Routed]


def make_plan(request: Request, ask: Ask) -> PlanResult:
    """Ask the model for a plan, and send an invalid one back once. Raises ModelError."""
    plan = Plan(request)
    remainder = remainder_of(plan)
    text = with_attachments(f"{request.text}\n\n{request.planning_note}", request.files.all())
    candidates = shortlist(text, request.workspaces, CANDIDATES)
    kept = [each for each in plan if each not in remainder]
    form = PlanFormat(
        workspaces=[candidate.workspace for candidate in candidates],
        kept={number: each.step for number, each in enumerate(kept, 1)},
        filenames=list(request.files.values_list("filename", flat=True)),
        specialist_tools=specialist_rules().tool_names if may_spawn(request) else None,
    )
    masker = Masker(
        "", Shape(), [SearchableText(request.text, *(each.workspace.mission.text for each in candidates))]
    )
    system = render_prompt(
        "planning/system",
        none_fits=NONE_FITS,
        tools=form.specialist_tools,
        may_spawn=form.specialist_tools is not None,
        most_steps=limits.STEPS_A_PLAN - len(kept),
        lessons=_lessons(masker),
    )
    missions = _fitted([_summary(c.workspace, c.held) for c in candidates], MISSIONS)
    so_far = _fitted([*_kept_lines(kept), *map(_remainder_line, remainder)], SO_FAR)
    similar = masked_steps(request.similar, request) if request.similar else []
    question = render_prompt(
        "planning/request",
        workers=list(zip(form.workspaces, missions, strict=True)),
        request=abridged(request.text, REQUEST),
        files=abridged(", ".join(form.filenames), FILES),
        kept=so_far[: len(kept)],
        remainder=so_far[len(kept) :],
        next_number=len(kept) + 1,
        similar=_fitted(_outline(similar, form), SIMILAR),
        note=abridged(request.planning_note, NOTE),
    )

    def attempt(*more: str) -> PlanDraft:
        asked = Message("user", "\n\n".join([question, *more]))
        messages = Message("system", system), Message("system", today()), asked
        completion = ask(ChatRequest(messages, answer_format=form))
        if completion.ending != Ending.COMPLETE:
            return PlanDraft([], [completion.problem or "The answer was not complete."])
        return form.draft(completion.text)

    draft = first = attempt()
    if first.problems:
        outline = _fitted(_outline(first.steps, form), REPAIR // 2)
        draft = attempt(render_prompt("planning/repair", problems=_problems_in_words(first), outline=outline))
    steps = draft.steps or first.steps
    decisions = {
        step.id: weigh_choice(step.goal, step.workspace, step.rationale, request.workspaces) for step in steps
    }
    for step in steps:
        step.confidence = decisions[step.id].confidence
    return PlanResult(steps, [each.step.id for each in remainder], _problems_in_words(draft), decisions)


@dataclass(frozen=True)
class PlanDraft:
    # With problems, these are what could be saved, for a person to finish.
    steps: list[Step]
    problems: list[str]


def _problems_in_words(draft: PlanDraft) -> str:
    return abridged(" ".join([*dict.fromkeys(draft.problems)][:PROBLEMS_NAMED]), REPAIR // 2)


def _fitted(texts: Sequence[str], tokens: int) -> list[str]:
    """Put each text on one line, within an equal share of the tokens."""
    share = min(tokens // max(len(texts), 1), MOST_FOR_ONE)
    return [abridged(" ".join(abridged(text, 2 * share).split()), share) for text in texts]


def _summary(workspace: Workspace, held: str) -> str:
    is_free = workspace.shape_kind == ShapeKind.TEXT
    shape = "" if is_free else f"(Its output is only: {workspace.shape.kind.label}.)"
    return f"{shape} {workspace.mission.text} {f'({held})' if held else ''}"


def _kept_lines(kept: list[StepProgress]) -> list[str]:
    outputs = approved_outputs([each.pieces[0] for each in kept if each.pieces])
    lines = []
    for number, each in enumerate(kept, 1):
        output = outputs.get(each.pieces[0].id) if each.pieces else None
        lines.append(
            f"{number}. [{each.stage.label}] {each.step.title}{f': {output.text}' if output else ''}"
        )
    return lines


def _remainder_line(each: StepProgress) -> str:
    worker = each.step.workspace or each.step.specialist_role
    trouble = " ".join([each.step.problem, *map(_trouble_of, each.pieces[:1])])
    return f"[{each.stage.label}] {each.step.title} ({worker}): {each.step.goal} {trouble}"


def _trouble_of(piece: Piece) -> str:
    verdict = Verdict.objects.standing().filter(task=piece.task).first()
    return piece.task.state_note or (verdict.said if verdict else "")


@dataclass(frozen=True)
class PlanFormat:
    """The form in which a model writes a plan, and how that becomes steps."""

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
        """Take anything. The usual repair would repeat all of a long plan; the planner has its own."""
        return text

    def write(self, answer: str) -> str:
        return answer

    def draft(self, text: str) -> PlanDraft:
        try:
            written = json.loads(_LENIENT.read(text))["steps"]
        except InvalidAnswer as error:
            return PlanDraft([], [one_line(storable(str(error)), 300)])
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
        return PlanDraft(self._valid_part(steps, problems), problems)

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


def _outline(steps: Sequence[Step], form: PlanFormat) -> list[str]:
    numbers = {step.id: number for number, step in enumerate(steps, 1)}
    lines = []
    for step in steps:
        worker = step.workspace if step.workspace in form.workspaces else NONE_FITS
        after = [numbers[each] for each in step.after if each in numbers]
        lines.append(f"{numbers[step.id]}. {step.title} ({worker}{f', after {after}' if after else ''})")
    return lines


def _lessons(masker: Masker) -> list[str]:
    """List the newest lessons that fit, oldest first and each once, without their requests' details."""
    chosen: dict[str, str] = {}
    room = LESSONS
    active = BriefLesson.objects.filter(status=BriefLesson.Status.ACTIVE)
    for text, created_at, task_id in active.values_list("text", "created_at", "piece__task")[:LESSONS]:
        if (key := sameness_key(text)) not in chosen:
            if task_id:
                theirs = Request.objects.filter(steps__pieces__task=task_id).values_list("text", flat=True)
                text = masked(text, masker.masks(from_task(text, task_id, created_at, "", *theirs)))
            line = abridged(" ".join(text.split()), MOST_FOR_ONE)
            room -= estimate_tokens(line) + 1
            # An older one must not take the room that its correction did not get.
            if room < 0:
                break
            chosen[key] = line
    return [*reversed(chosen.values())]


def _plan_schema(fields: Json, required: Collection[str], **more: object) -> Json:
    step = {"type": "object", "properties": fields, "required": [*required], **more}
    steps = {"type": "array", "items": step}
    return {"type": "object", "properties": {"steps": steps}, "required": ["steps"], **more}


# A server that enforces nothing lets a model leave out what is empty, or write null.
_NULLABLE = {name: {"anyOf": [kind, {"type": "null"}]} for name, kind in _STEP.items()}
_LENIENT = JsonFormat(_plan_schema(_NULLABLE | {"goal": _TEXT}, ["goal"]))


def _wait_only_for_earlier(kept: list[Step], steps: list[Step]) -> None:
    earlier = {step.id for step in kept}
    for step in steps:
        step.after = [each for each in step.after if each in earlier]
        step.items_from = step.items_from if step.items_from in earlier else ""
        earlier.add(step.id)
