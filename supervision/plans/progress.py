"""Says where a plan stands, which follows from its tasks, and what makes its steps valid."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from hashlib import sha256

from django.db import models

from foundation import limits
from foundation.errors import Refused, checked_text
from foundation.text import one_line
from supervision.plans.models import Piece, Step
from supervision.requests import queries
from supervision.requests.models import Request
from tasks.models import Output, Task
from tasks.states import JUDGED, State

DERIVED_TITLE = 60
UNREVIEWED = "Passed unreviewed"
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


class Stage(models.TextChoices):
    """Where a piece stands. A step is at the first of these that one of its pieces is at."""

    FAILED = "failed", "Failed"
    REJECTED = "rejected", "Rejected"
    CANCELLED = "cancelled", "Stopped"
    BLOCKED = "blocked", "Cannot go on"
    ESCALATED = "escalated", "Escalated"
    IN_REVIEW = "in_review", "In review"
    WAITING = "waiting", "Waiting"
    RUNNING = "running", "Running"
    QUEUED = "queued", "Queued"
    APPROVED = "approved", "Approved"
    SKIPPED = "skipped", "Skipped"
    PENDING = "pending", "Not started"


STUCK = (Stage.FAILED, Stage.REJECTED, Stage.CANCELLED, Stage.BLOCKED)
SETTLED = (Stage.APPROVED, Stage.SKIPPED)


def overall(stages: Collection[Stage]) -> Stage:
    return next((stage for stage in Stage if stage in stages), Stage.PENDING)


def stage_of(piece: Piece) -> Stage:
    task = piece.task
    if piece.is_skipped:
        return Stage.SKIPPED
    if task.state == State.REDIRECTED:
        return Stage.QUEUED
    if task.workspace.archived_at and task.state not in (*JUDGED, State.CANCELLED):
        return Stage.BLOCKED
    return Stage(task.state)


def approved_output_id(piece: Piece) -> str | None:
    return piece.task.output_id if stage_of(piece) == Stage.APPROVED else None


@dataclass(eq=False)
class StepProgress:
    step: Step
    number: int
    pieces: list[Piece] = field(default_factory=list)

    @property
    def stage(self) -> Stage:
        if self.step.is_skipped:
            return Stage.SKIPPED
        if self.step.problem and not self.pieces:
            return Stage.BLOCKED
        return overall([stage_of(piece) for piece in self.pieces])

    @property
    def is_stuck(self) -> bool:
        return self.stage in STUCK

    @property
    def is_unreviewed(self) -> bool:
        return self.stage == Stage.APPROVED and any(piece.task.is_unreviewed for piece in self.pieces)

    @property
    def label(self) -> str:
        return UNREVIEWED if self.is_unreviewed else self.stage.label

    @property
    def has_nothing_to_lose(self) -> bool:
        """Whether it has not started, or all that it started has come to nothing."""
        return all(stage_of(piece) in (*STUCK, Stage.SKIPPED) for piece in self.pieces)


class Plan:
    """A request's current steps and pieces, read in two queries without the long texts."""

    def __init__(self, request: Request, read: tuple[Iterable[Step], Iterable[Piece]] | None = None) -> None:
        """Read the steps and pieces, unless the caller has `read` them with those of other requests."""
        self.request = request
        steps, current = read or (queries.current_steps(request.id), queries.current_pieces(request.id))
        pieces = defaultdict(list)
        for piece in current:
            pieces[piece.step_id].append(piece)
        self._steps = {
            step.id: StepProgress(step, number, pieces[step.id]) for number, step in enumerate(steps, 1)
        }
        for each in self:
            each.step.request = request
            for piece in each.pieces:
                piece.step = each.step

    def __iter__(self) -> Iterator[StepProgress]:
        return iter(self._steps.values())

    def __len__(self) -> int:
        return len(self._steps)

    def get(self, step_id: str) -> StepProgress | None:
        return self._steps.get(step_id)

    @property
    def steps(self) -> list[Step]:
        return [each.step for each in self]

    @property
    def pieces(self) -> list[Piece]:
        return [piece for each in self for piece in each.pieces]

    @property
    def is_single_task(self) -> bool:
        return len(self) == 1 and self.steps[0].is_verbatim

    @property
    def deliverable(self) -> list[StepProgress]:
        """The steps whose outputs are the answer. Marks that would leave none are passed over."""
        return self._deliverable(heeds_no=True) or self._deliverable(heeds_no=False)

    def _deliverable(self, *, heeds_no: bool) -> list[StepProgress]:
        """Go back from the last steps. What a step was built on, or replaces, stands in if it is given up."""
        left_out = {step.id for step in self.steps if heeds_no and step.in_answer == Step.InAnswer.NO}
        live = {each.step for each in self if not (self._is_given_up(each) or each.step.id in left_out)}
        replaced = {step_id for step in live for step_id in step.replaces}
        chosen: set[str] = set()
        built_on = set(replaced)
        for step in (each.step for each in reversed(self.in_working_order())):
            if step.id not in left_out | replaced and (step.is_marked or step.id not in built_on):
                chosen.add(step.id)
            if step.id in built_on or step in live:
                built_on.update(step.after)
        return [each for each in self if each.step.id in chosen]

    def _is_given_up(self, progress: StepProgress) -> bool:
        if self.request.state == Request.State.CANCELLED:
            return not any(map(approved_output_id, progress.pieces))
        return progress.stage == Stage.SKIPPED

    @property
    def answer_pieces(self) -> list[Piece]:
        return [piece for each in self.deliverable for piece in each.pieces]

    @property
    def last_to_judge(self) -> list[Piece]:
        """The answer's pieces that await a verdict, if the plan waits for nothing else."""
        unsettled = [piece for piece in self.pieces if stage_of(piece) not in SETTLED]
        has_all_started = all(each.pieces or each.stage in SETTLED for each in self)
        is_in_review = all(stage_of(piece) == Stage.IN_REVIEW for piece in unsettled)
        is_last = has_all_started and is_in_review and set(unsettled) <= set(self.answer_pieces)
        return unsettled if is_last and self.request.is_under_way else []

    @property
    def has_unseen_answer(self) -> bool:
        """Whether a draft that passed unreviewed has since become part of the answer, not yet accepted."""
        drafts = [each for each in self.deliverable if each.step.review == Task.Review.IF_NEEDED]
        return self.request.state == Request.State.ANSWERED and any(each.is_unreviewed for each in drafts)

    @property
    def answer_version(self) -> str:
        """A digest that changes whenever an approved output does, or which of them are the answer."""
        return self.version_with([])

    def version_with(self, judged: Collection[Piece]) -> str:
        """Say what the answer's version will be once these pieces are approved as they are."""

        def output_ids(pieces: list[Piece]) -> list[str]:
            ids = (each.task.output_id if each in judged else approved_output_id(each) for each in pieces)
            return list(filter(None, ids))

        every, chosen = output_ids(self.pieces), output_ids(self.answer_pieces)
        return sha256(" ".join(every if chosen == every else [*every, "", *chosen]).encode()).hexdigest()[:12]

    def built_on(self, step: Step) -> list[StepProgress]:
        """List the steps that wait for this one, directly or not."""
        ids = {step.id}
        for each in self.in_working_order():
            if ids.intersection(each.step.after):
                ids.add(each.step.id)
        return [each for each in self if each.step.id in ids and each.step != step]

    def before(self, step: Step) -> list[StepProgress]:
        return [each for each in self if each.step.id in step.after]

    def in_working_order(self) -> list[StepProgress]:
        graph = {each.step.id: [earlier.step.id for earlier in self.before(each.step)] for each in self}
        return [self._steps[step_id] for step_id in TopologicalSorter(graph).static_order()]

    def input_ids_of(self, step: Step) -> list[str] | None:
        """Return the ids of the outputs that a step would be built on now, or None while it waits."""
        before = self.before(step)
        if any(each.stage not in SETTLED for each in before):
            return None
        approved = [p for each in before for p in each.pieces if stage_of(p) == Stage.APPROVED]
        return sorted(approved_output_id(piece) or piece.task_id for piece in approved)


def approved_outputs(pieces: Collection[Piece]) -> dict[str, Output]:
    """Load the approved outputs, by the piece's id. A piece that a person did by hand has none."""
    ids = {piece.id: output_id for piece in pieces if (output_id := approved_output_id(piece))}
    outputs = Output.objects.in_bulk(ids.values())
    return {piece_id: outputs[output_id] for piece_id, output_id in ids.items()}


def mark_deliverable(steps: Sequence[Step], marked: Collection[str]) -> None:
    """Make these of the new steps the answer. Only what their order does not already say is stored."""
    built_on: set[str] = set()
    for _ in steps:
        built_on |= {
            each for step in steps if step.id in marked or step.id in built_on for each in step.after
        }
    for step in steps:
        if marked and (step.id in marked) == (step.id in built_on):
            step.in_answer = Step.InAnswer.YES if step.id in marked else Step.InAnswer.NO


def check_step(step: Step, filenames: Collection[str]) -> None:
    """Check a step, whoever wrote it, and tidy it."""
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
