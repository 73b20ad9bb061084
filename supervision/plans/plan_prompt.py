"""What the planner is shown. Each part has a bound, and so has the whole."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from foundation import limits
from foundation.llm.types import Message
from foundation.prompts import render_prompt, today
from foundation.text import abridged, estimate_tokens, one_line, sameness_key
from reviews.models import Verdict
from supervision.plans.models import BriefLesson, Piece, Step
from supervision.plans.plan_format import FEWEST_CHOICES, MOST_CHOICES, NONE_FITS, PlanDraft, PlanFormat
from supervision.plans.progress import (
    StepProgress,
    approved_outputs,
)
from supervision.plans.similar import masked_steps
from supervision.requests.models import Request
from supervision.routing.services import Candidate
from supervision.threads.context import ThreadContext
from tasks.files.outlines import Outline
from tasks.privacy.masked_memory import from_task
from tasks.tools.abilities import Abilities
from workspaces.models import Workspace
from workspaces.privacy.identifiers import SearchableText
from workspaces.privacy.masking import Masker, masked
from workspaces.shapes import Shape, ShapeKind

PROMPT_TOKENS = 10_000
# The most tokens for each part. Where many are full, all but the lessons are made smaller alike.
REQUEST, THREAD, FILES, MISSIONS, TOOLS = 2000, 2000, 2400, 1800, 1000
SO_FAR, LESSONS, SIMILAR, NOTE = 1600, 600, 500, 400
# Set aside for sending a plan back.
REPAIR = 700
MOST_FOR_ONE = 250
MOST_FOR_A_FILE = 800
FEWEST_FOR_A_LINE = 10
PROBLEMS_NAMED = 5


@dataclass(frozen=True)
class PlanningPrompt:
    request: Request
    form: PlanFormat
    candidates: Sequence[Candidate]
    abilities: Mapping[Workspace, Abilities]
    files: Sequence[Outline]
    kept: Sequence[StepProgress]
    remainder: Sequence[StepProgress]
    thread: ThreadContext
    deliverable: Sequence[StepProgress]

    @property
    def tables(self) -> list[str]:
        return [file.filename for file in self.files if file.is_table]

    def messages(self, repair: str = "") -> tuple[Message, ...]:
        system, question = self._texts
        asked = f"{question}\n\n{repair}" if repair else question
        return Message("system", system), Message("system", today()), Message("user", asked)

    def repair(self, draft: PlanDraft, problems: Sequence[str]) -> str:
        """Send a plan back with its outline, since all of it could be longer than the prompt."""
        outline = _fitted(_outline(draft.steps, self.form), REPAIR // 3)
        return render_prompt("planning/repair", problems=in_words(problems), outline=outline)

    @cached_property
    def _texts(self) -> tuple[str, str]:
        request, workspaces = self.request, [each.workspace for each in self.candidates]
        system = self._system(workspaces)
        missions = [_summary(each.workspace, each.held) for each in self.candidates]
        tools = [render_prompt("planning/tools", can=self.abilities[each]) for each in workspaces]
        so_far = [*_kept_lines(self.kept, self.deliverable), *map(_remainder_line, self.remainder)]
        similar = _outline(masked_steps(request.similar, request), self.form) if request.similar else []
        planned = [turn for turn in self.thread.turns if turn.is_planned][-1:]
        earlier_plan = [
            *dict.fromkeys(
                f"{task.title} ({task.workspace if task.workspace in workspaces else NONE_FITS})"
                for turn in planned
                for task in turn.tasks
            )
        ][: limits.STEPS_A_PLAN]

        def question(scale: float) -> str:
            def room(tokens: int) -> int:
                return int(tokens * scale)

            lines = _fitted(so_far, room(SO_FAR))
            return render_prompt(
                "planning/request",
                workers=zip(
                    workspaces, _fitted(missions, room(MISSIONS)), _fitted(tools, room(TOOLS)), strict=True
                ),
                thread=abridged(self.thread.text, room(THREAD)),
                earlier_plan=_fitted(earlier_plan, room(SIMILAR)),
                request=abridged(request.text, room(REQUEST)),
                clarification=abridged(request.clarification, room(NOTE)),
                may_ask=self.form.may_ask,
                opening=one_line(request.text, 200),
                files=_file_sections(self.files, room(FILES)),
                kept=lines[: len(self.kept)],
                remainder=lines[len(self.kept) :],
                next_number=len(self.kept) + 1,
                similar=_fitted(similar, room(SIMILAR)),
                note=abridged(request.planning_note, room(NOTE)),
            )

        left = PROMPT_TOKENS - REPAIR - estimate_tokens(system + today())
        for tenths in range(10, 1, -1):
            if estimate_tokens(text := question(tenths / 10)) <= left:
                break
        return system, text

    def _system(self, workspaces: Sequence[Workspace]) -> str:
        known = SearchableText(self.request.text, *(each.mission.text for each in workspaces))
        return render_prompt(
            "planning/system",
            none_fits=NONE_FITS,
            tools=self.form.specialist_tools,
            may_spawn=self.form.specialist_tools is not None,
            may_ask=self.form.may_ask,
            fewest_choices=FEWEST_CHOICES,
            most_choices=MOST_CHOICES,
            most_steps=limits.STEPS_A_PLAN - len(self.kept),
            lessons=_lessons(Masker("", Shape(), [known])),
        )


def in_words(problems: Sequence[str]) -> str:
    return abridged(" ".join([*dict.fromkeys(problems)][:PROBLEMS_NAMED]), REPAIR * 2 // 5)


def _file_sections(files: Sequence[Outline], tokens: int) -> list[str]:
    """Give each file an equal share. Each line from inside it is quoted, so none can pass for the prompt."""
    share = min(tokens // max(len(files), 1), MOST_FOR_A_FILE)
    sections = []
    for file in files:
        lines = [*_fitted([f"“{file.filename}”: {file.shape}"], share)]
        for line in file.lines:
            if (left := share - estimate_tokens("\n".join(lines))) < FEWEST_FOR_A_LINE:
                lines.append("> […]")
                break
            lines.append(f"> {_fitted([line], left)[0]}")
        sections.append("\n".join(lines))
    return sections


def _fitted(texts: Sequence[str], tokens: int) -> list[str]:
    """Put each text on one line, within an equal share of the tokens."""
    share = min(tokens // max(len(texts), 1), MOST_FOR_ONE)
    return [abridged(" ".join(abridged(text, 2 * share).split()), share) for text in texts]


def _summary(workspace: Workspace, held: str) -> str:
    is_free = workspace.shape_kind == ShapeKind.TEXT
    shape = "" if is_free else f"(Its output is only: {workspace.shape.kind.label}.)"
    return f"{shape} {workspace.mission.text} {f'({held})' if held else ''}"


def _kept_lines(kept: Sequence[StepProgress], deliverable: Sequence[StepProgress]) -> list[str]:
    outputs = approved_outputs([each.pieces[0] for each in kept if each.pieces])
    lines = []
    for number, each in enumerate(kept, 1):
        output = outputs.get(each.pieces[0].id) if each.pieces else None
        label = f"{each.label}, in the answer" if each in deliverable else each.label
        lines.append(f"{number}. [{label}] {each.step.title}{f': {output.text}' if output else ''}")
    return lines


def _remainder_line(each: StepProgress) -> str:
    worker = each.step.workspace or each.step.specialist_role
    trouble = " ".join([each.step.problem, *map(_trouble_of, each.pieces[:1])])
    return f"[{each.stage.label}] {each.step.title} ({worker}): {each.step.goal} {trouble}"


def _trouble_of(piece: Piece) -> str:
    verdict = Verdict.objects.standing().filter(task=piece.task).first()
    return piece.task.state_note or (verdict.said if verdict else "")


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
