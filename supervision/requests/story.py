"""A request from top to bottom: its own entries, the supervisor's calls, and what happened to each piece."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from foundation.accounts.actors import SUPERVISOR, ActorKind
from foundation.llm.models import ModelCall
from reviews.models import Verdict
from supervision.models import Entry, Piece, Request
from supervision.plans.progress import Stage, overall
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
