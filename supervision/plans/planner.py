"""Asks a model for a plan. Each call is built fresh, and each part of it has a bound."""

from collections.abc import Sequence
from dataclasses import dataclass

from foundation import limits
from foundation.llm.types import ChatRequest, Ending, Message
from foundation.prompts import render_prompt, today
from foundation.text import abridged, estimate_tokens, sameness_key
from reviews.models import Verdict
from supervision.models import BriefLesson, Piece, Request, Step
from supervision.plans.plan_format import NONE_FITS, Draft, PlanFormat
from supervision.plans.progress import Plan, StepProgress, approved_outputs
from supervision.plans.remembered import masked_steps
from supervision.plans.replacing import remainder_of
from supervision.plans.specialists import may_spawn, specialist_rules
from supervision.routing.asking import Ask
from supervision.routing.glimpses import with_glimpses
from supervision.routing.results import Routed
from supervision.routing.router import shortlist, weigh_choice
from tasks.lesson_details import from_task
from workspaces.models import Workspace
from workspaces.privacy.identifiers import Passage
from workspaces.privacy.masking import Masker, masked
from workspaces.shapes import Shape, ShapeKind

CANDIDATES = 12
# In tokens. With the instructions, they add up to less than PROMPT_TOKENS.
REQUEST, MISSIONS, LESSONS, SO_FAR, SIMILAR, NOTE, FILES, REPAIR = 2000, 1800, 600, 1600, 500, 400, 300, 600
PROMPT_TOKENS = 10_000
MOST_FOR_ONE = 250
PROBLEMS_NAMED = 5


@dataclass(frozen=True)
class Planned:
    steps: list[Step]
    # The ids of the steps whose place they take.
    replaced_ids: list[str]
    # Why a person has to finish it, if they do.
    problem: str
    decisions: dict[str, Routed]


def make_plan(request: Request, ask: Ask) -> Planned:
    """Raises ModelError. An invalid plan is sent back once."""
    plan = Plan(request)
    remainder = remainder_of(plan)
    text = with_glimpses(f"{request.text}\n\n{request.planning_note}", request.files.all())
    candidates = shortlist(text, request.workspaces, CANDIDATES)
    kept = [each for each in plan if each not in remainder]
    form = PlanFormat(
        workspaces=[candidate.workspace for candidate in candidates],
        kept={number: each.step for number, each in enumerate(kept, 1)},
        filenames=list(request.files.values_list("filename", flat=True)),
        specialist_tools=specialist_rules().tool_names if may_spawn(request) else None,
    )
    masker = Masker(
        "", Shape(), [Passage(request.text, *(each.workspace.mission.text for each in candidates))]
    )
    system = render_prompt(
        "planning/system",
        none_fits=NONE_FITS,
        tools=form.specialist_tools,
        may_spawn=form.specialist_tools is not None,
        most_steps=limits.STEPS_A_PLAN - len(kept),
        lessons=_lessons(masker),
    )
    missions = _shared([_summary(c.workspace, c.held) for c in candidates], MISSIONS)
    so_far = _shared([*_kept_lines(kept), *map(_remainder_line, remainder)], SO_FAR)
    question = render_prompt(
        "planning/request",
        workers=list(zip(form.workspaces, missions, strict=True)),
        request=abridged(request.text, REQUEST),
        files=abridged(", ".join(form.filenames), FILES),
        kept=so_far[: len(kept)],
        remainder=so_far[len(kept) :],
        next_number=len(kept) + 1,
        similar=_shared(_outline(masked_steps(request.similar, request), form), SIMILAR)
        if request.similar
        else [],
        note=abridged(request.planning_note, NOTE),
    )

    def attempt(*more: str) -> Draft:
        asked = Message("user", "\n\n".join([question, *more]))
        messages = Message("system", system), Message("system", today()), asked
        completion = ask(ChatRequest(messages, answer_format=form))
        if completion.ending != Ending.COMPLETE:
            return Draft([], [completion.problem or "The answer was not complete."])
        return form.draft(completion.text)

    draft = first = attempt()
    if first.problems:
        outline = _shared(_outline(first.steps, form), REPAIR // 2)
        draft = attempt(render_prompt("planning/repair", problems=_named(first), outline=outline))
    steps = draft.steps or first.steps
    decisions = {
        step.id: weigh_choice(step.goal, step.workspace, step.rationale, request.workspaces) for step in steps
    }
    for step in steps:
        step.confidence = decisions[step.id].confidence
    return Planned(steps, [each.step.id for each in remainder], _named(draft), decisions)


def _named(draft: Draft) -> str:
    return abridged(" ".join([*dict.fromkeys(draft.problems)][:PROBLEMS_NAMED]), REPAIR // 2)


def _shared(texts: Sequence[str], tokens: int) -> list[str]:
    """Each on one line, within an equal share of the tokens."""
    share = min(tokens // max(len(texts), 1), MOST_FOR_ONE)
    return [abridged(" ".join(abridged(text, 2 * share).split()), share) for text in texts]


def _summary(workspace: Workspace, held: str) -> str:
    shape = (
        ""
        if workspace.shape_kind == ShapeKind.TEXT
        else f"(Its output is only: {workspace.shape.kind.label}.)"
    )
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
    return piece.task.state_note or (verdict.note if verdict else "")


def _outline(steps: Sequence[Step], form: PlanFormat) -> list[str]:
    numbers = {step.id: number for number, step in enumerate(steps, 1)}
    lines = []
    for step in steps:
        worker = step.workspace if step.workspace in form.workspaces else NONE_FITS
        after = [numbers[each] for each in step.after if each in numbers]
        lines.append(f"{numbers[step.id]}. {step.title} ({worker}{f', after {after}' if after else ''})")
    return lines


def _lessons(masker: Masker) -> list[str]:
    """The newest that fit, oldest first and each once, without the details of their own requests."""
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
