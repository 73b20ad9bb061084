"""A request's story and costs, and the way from a task up to its request."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from foundation.accounts.actors import SUPERVISOR, Actor, ActorKind
from foundation.llm.budgets.spend import Spend, spend_by
from foundation.llm.models import ModelCall
from reviews.models import Verdict
from supervision.plans.models import Piece
from supervision.plans.progress import SETTLED, STUCK, Stage, StepProgress, overall
from supervision.requests.models import Entry, Request
from tasks.models import Event, Output
from tasks.states import State

_STAGE_AFTER: dict[str, Stage] = {
    Event.Kind.OUTPUT: Stage.IN_REVIEW,
    Event.Kind.UNDO: Stage.IN_REVIEW,
    Event.Kind.QUESTION: Stage.WAITING,
    Event.Kind.MESSAGE: Stage.RUNNING,
    Event.Kind.REVISION: Stage.RUNNING,
    Verdict.Kind.APPROVE: Stage.APPROVED,
    Verdict.Kind.EDIT: Stage.APPROVED,
    Verdict.Kind.REJECT: Stage.REJECTED,
    Verdict.Kind.ESCALATE: Stage.ESCALATED,
}
_TOLD = [Event.Kind.VERDICT, *(kind for kind in _STAGE_AFTER if isinstance(kind, Event.Kind))]


# A request from top to bottom: its own entries, the supervisor's calls, and what happened to each piece.


@dataclass
class Moment:
    at: datetime
    # An event's kind, or "entry", "call", "delegation" or "ending".
    kind: str
    by_name: str = SUPERVISOR.name
    text: str = ""
    remark: str = ""
    piece: Piece | None = None
    # Where it left its piece.
    stage: Stage | None = None
    output_id: str | None = None
    output: Output | None = None
    call: ModelCall | None = None


def story_of(request: Request, *, is_public: bool = False) -> list[Moment]:
    """In public, without what workers and the supervisor said, which may quote lessons or errors."""

    def remark(said: Entry | Event, words: str) -> str:
        is_private = said.by_id == SUPERVISOR.id or said.by_kind == ActorKind.WORKER
        return "" if is_public and is_private else words

    moments = [
        Moment(entry.created_at, "entry", entry.by_name, entry.text, remark(entry, entry.remark))
        for entry in request.entries.all()
    ]
    if not is_public:
        calls = ModelCall.objects.filter(request_id=request.id)
        moments += [Moment(call.created_at, "call", call=call) for call in calls]
    rows = Piece.objects.filter(step__request=request).select_related("task__workspace")
    pieces = {piece.task_id: piece for piece in rows.defer("task__brief", "task__criteria")}
    for piece in pieces.values():
        moments += _start_and_ending(piece, is_public)
    for event in Event.objects.filter(task__in=pieces, kind__in=_TOLD):
        verdict = event.data.get("verdict", "")
        moments.append(
            Moment(
                event.created_at,
                event.kind,
                event.by_name,
                verdict and Verdict.Kind(verdict).label,
                remark(event, event.text),
                pieces[event.task_id],
                _STAGE_AFTER.get(verdict if event.kind == Event.Kind.VERDICT else event.kind),
                event.output_id,
            )
        )
    return sorted(moments, key=lambda moment: moment.at)


def with_outputs(moments: Sequence[Moment]) -> Sequence[Moment]:
    """Loaded only for the moments that are shown."""
    outputs = Output.objects.in_bulk([moment.output_id for moment in moments if moment.output_id])
    for moment in moments:
        moment.output = outputs.get(moment.output_id or "")
    return moments


def stages_after(moments: Sequence[Moment]) -> dict[str, Stage]:
    """Where each step that had started stood, by its id."""
    last = {moment.piece: moment.stage for moment in moments if moment.piece and moment.stage}
    stages = defaultdict(list)
    for piece, stage in last.items():
        if piece.replaced_at is None or piece.replaced_at > moments[-1].at:
            stages[piece.step_id].append(stage)
    return {step_id: overall(each) for step_id, each in stages.items()}


def _start_and_ending(piece: Piece, is_public: bool) -> Iterator[Moment]:
    task = piece.task
    yield Moment(piece.created_at, "delegation", remark=piece.rationale, piece=piece, stage=Stage.RUNNING)
    if task.state in (State.FAILED, State.CANCELLED) or task.is_unreviewed:
        stage = Stage.SKIPPED if piece.is_skipped else Stage(task.state)
        text = "passed on without review" if task.is_unreviewed else Stage(task.state).label.lower()
        note = "" if is_public or task.is_unreviewed else task.state_note
        yield Moment(task.state_changed_at, "ending", text=text, remark=note, piece=piece, stage=stage)


# What a request and each of its steps have taken.


@dataclass(frozen=True)
class Costs:
    # With the tasks that were moved or done again.
    by_step: dict[str, Spend]
    # With routing and planning.
    total: Spend


def costs_of(request: Request) -> Costs:
    """The calls that its budget counts. What its workers learn from it is their workspaces' cost."""
    step_ids = dict(Piece.objects.filter(step__request=request).values_list("task_id", "step_id"))
    spends = spend_by("task_id", ModelCall.objects.filter(budget_id=request.budget_id))
    by_step: dict[str, Spend] = {}
    for task_id in spends.keys() & step_ids.keys():
        by_step[step_ids[task_id]] = by_step.get(step_ids[task_id], Spend()) + spends[task_id]
    return Costs(by_step, sum(spends.values(), Spend()))


def seconds_taken(progress: StepProgress) -> float | None:
    """From its start to its end, waits included; None until it has ended."""
    if not progress.pieces or progress.stage not in (*SETTLED, *STUCK):
        return None
    start = min(piece.created_at for piece in progress.pieces)
    return max((piece.task.state_changed_at - start).total_seconds() for piece in progress.pieces)


# From a task up to its request, which only this tier knows.


def request_ids_of(task_ids: Collection[str], actor: Actor) -> dict[str, str]:
    pieces = Piece.objects.filter(task__in=task_ids)
    if actor.workspace_ids is not None:
        pieces = pieces.filter(step__request__in=Request.objects.visible_to(actor))
    return dict(pieces.values_list("task_id", "step__request_id"))
