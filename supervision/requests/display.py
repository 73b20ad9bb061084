"""Works out what a request's page shows, in a fixed number of queries: its story, costs, graph and steps."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from foundation.accounts.actors import SUPERVISOR, Actor, ActorKind
from foundation.llm.budgets.spend import Spend, spend_by
from foundation.llm.models import ModelCall
from foundation.llm.types import Json
from reviews.models import Verdict
from reviews.queue.batches import why_not_approve
from reviews.scorecards.queries import cards_of
from supervision.plans.briefs import title_of
from supervision.plans.models import Piece
from supervision.plans.progress import (
    SETTLED,
    STUCK,
    UNREVIEWED,
    Plan,
    Stage,
    StepProgress,
    approved_output_id,
    overall,
    stage_of,
)
from supervision.plans.stops import WITHOUT_PERSON, reviewers_of
from supervision.requests.models import Entry, Request
from supervision.routing.models import Decision
from tasks.checks.results import late_failures
from tasks.files.models import Attachment
from tasks.files.services import files_of_outputs
from tasks.lifecycle import Reviewer
from tasks.models import Event, Output
from tasks.states import State
from workspaces.models import Workspace

REVIEWED_IN_PLACE = 20
OFFERED = 4
# A step's box in the graph, and the gaps around it.
WIDTH, HEIGHT = 200, 66
ACROSS, DOWN, MARGIN = 40, 18, 4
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
_REVIEW_IN_WORDS = {Reviewer.NOBODY: "goes on unreviewed", Reviewer.JUDGE: "reviewed by the supervisor"}
_TOLD = [Event.Kind.VERDICT, *(kind for kind in _STAGE_AFTER if isinstance(kind, Event.Kind))]


@dataclass
class Moment:
    """One line of a request's story: its own entry, a call to a model, or what happened to a piece."""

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
    """List all that happened, in order. In public, omit what models said, which may quote lessons."""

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
    """Load the outputs of the moments that are shown."""
    outputs = Output.objects.in_bulk([moment.output_id for moment in moments if moment.output_id])
    for moment in moments:
        moment.output = outputs.get(moment.output_id or "")
    return moments


def stages_after(moments: Sequence[Moment]) -> dict[str, Stage]:
    """Return where each step that had started stood after these moments, by its id."""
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


@dataclass(frozen=True)
class Costs:
    # With the tasks that were moved or done again.
    by_step: dict[str, Spend]
    # With routing and planning.
    total: Spend


def costs_of(request: Request) -> Costs:
    """Add up the calls that its budget counts. What workers learn from it is their workspaces' cost."""
    step_ids = dict(Piece.objects.filter(step__request=request).values_list("task_id", "step_id"))
    spends = spend_by("task_id", ModelCall.objects.filter(budget_id=request.budget_id))
    by_step: dict[str, Spend] = {}
    for task_id in spends.keys() & step_ids.keys():
        by_step[step_ids[task_id]] = by_step.get(step_ids[task_id], Spend()) + spends[task_id]
    return Costs(by_step, sum(spends.values(), Spend()))


def seconds_of_request(plan: Plan) -> float | None:
    request = plan.request
    return _seconds_in_all(request.created_at, plan.pieces, request.ended_at) if request.ended_at else None


def _seconds_of_step(progress: StepProgress) -> float | None:
    if not progress.pieces or progress.stage not in (*SETTLED, *STUCK):
        return None
    return _seconds_in_all(min(piece.created_at for piece in progress.pieces), progress.pieces)


def _seconds_in_all(start: datetime, pieces: list[Piece], *ends: datetime) -> float:
    """Count from the start to the last change of state, with any waits and overrulings in between."""
    return (max([*ends, *(piece.task.state_changed_at for piece in pieces)]) - start).total_seconds()


@dataclass(frozen=True)
class Node:
    progress: StepProgress
    stage: Stage
    x: int
    y: int

    @property
    def label(self) -> str:
        return self.progress.label if self.stage == self.progress.stage else self.stage.label


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    paths: list[str]
    node_width: int = WIDTH
    node_height: int = HEIGHT

    @property
    def width(self) -> int:
        return max(node.x for node in self.nodes) + WIDTH + MARGIN

    @property
    def height(self) -> int:
        return max(node.y for node in self.nodes) + HEIGHT + DOWN


def graph_of(plan: Plan, stages: Mapping[str, Stage] | None = None) -> Graph | None:
    """Lay a plan out from left to right. With `stages`, show it as it stood at an earlier time."""
    if not plan or plan.is_single_task:
        return None
    depths: dict[StepProgress, int] = {}
    columns = defaultdict(list)
    for each in plan.in_working_order():
        depths[each] = max((depths[earlier] + 1 for earlier in plan.before(each.step)), default=0)
        columns[depths[each]].append(each)
    nodes: dict[StepProgress, Node] = {}

    def pull(each: StepProgress) -> tuple[float, int]:
        heights = [nodes[earlier].y for earlier in plan.before(each.step)]
        return sum(heights) / max(len(heights), 1), each.number

    for depth in sorted(columns):
        for row, each in enumerate(sorted(columns[depth], key=pull)):
            stage = each.stage if stages is None else stages.get(each.step.id, Stage.PENDING)
            nodes[each] = Node(each, stage, MARGIN + depth * (WIDTH + ACROSS), MARGIN + row * (HEIGHT + DOWN))
    paths = [_path(nodes[earlier], nodes[each]) for each in plan for earlier in plan.before(each.step)]
    return Graph([nodes[each] for each in plan], paths)


def _path(start: Node, end: Node) -> str:
    x, y = start.x + WIDTH, start.y + HEIGHT // 2
    if end.x - x == ACROSS:
        return f"M{x} {y} {_curve(x, y, end.y + HEIGHT // 2)}"
    # Past other columns it runs between two rows, so that it crosses no step.
    lane, turn = start.y + HEIGHT + DOWN // 2, end.x - ACROSS
    return f"M{x} {y} {_curve(x, y, lane)} H{turn} {_curve(turn, lane, end.y + HEIGHT // 2)}"


def _curve(x: int, from_y: int, to_y: int) -> str:
    middle = x + ACROSS // 2 - 4
    return f"C{middle} {from_y} {middle} {to_y} {x + ACROSS - 8} {to_y} h8"


@dataclass(frozen=True)
class PieceCard:
    piece: Piece
    stage: Stage
    is_deliverable: bool
    # Of the first few that await a verdict, and of those that are approved and not in the answer.
    output: Output | None
    files: list[Attachment]
    held: str

    @property
    def label(self) -> str:
        return (
            UNREVIEWED if self.stage == Stage.APPROVED and self.piece.task.is_unreviewed else self.stage.label
        )

    @property
    def title(self) -> str:
        return title_of(self.piece.step, self.piece.item)

    @property
    def is_stuck(self) -> bool:
        return self.stage in STUCK

    @property
    def awaits_verdict(self) -> bool:
        return self.stage in (Stage.IN_REVIEW, Stage.ESCALATED)

    @property
    def needs_person(self) -> bool:
        """Whether somebody must act on it among the steps. The deliverable is judged in the answer."""
        task = self.piece.task
        is_judged_here = self.awaits_verdict and not (task.awaits_judge or self.is_deliverable)
        return self.is_stuck or is_judged_here or task.awaits_answer or task.awaits_go_ahead


@dataclass(frozen=True)
class StepCard:
    progress: StepProgress
    before: list[StepProgress]
    source: StepProgress | None
    # The steps whose place in the answer it takes.
    replaced: list[StepProgress]
    pieces: list[PieceCard]
    is_deliverable: bool
    reviewer: Reviewer
    spend: Spend | None
    seconds: float | None

    @property
    def review(self) -> str:
        return _REVIEW_IN_WORDS.get(self.reviewer, "stops for a person")

    @property
    def will_stop(self) -> bool:
        return self.reviewer not in WITHOUT_PERSON and self.progress.stage not in SETTLED

    @property
    def needs_person(self) -> bool:
        """Whether it stands outside the folded working."""
        request = self.progress.step.request
        if request.state == Request.State.PROPOSED:
            return self.progress.has_nothing_to_lose or any(each.needs_person for each in self.pieces)
        is_needed = self.progress.is_stuck or any(each.needs_person for each in self.pieces)
        return is_needed and not request.is_over


def step_cards(plan: Plan, costs: Costs) -> list[StepCard]:
    deliverable, delivered, reviewers = plan.deliverable, set(plan.answer_pieces), reviewers_of(plan)
    waiting = [piece.task.output_id for piece in plan.pieces if piece.task.awaits_verdict]
    drafts = [approved_output_id(piece) for piece in plan.pieces if piece not in delivered]
    shown = [*waiting[:REVIEWED_IN_PLACE], *filter(None, drafts)]
    outputs = Output.objects.select_related("assessment").in_bulk(shown)
    files = files_of_outputs(list(outputs.values()))
    queued = {piece.task.workspace_id for piece in plan.pieces if stage_of(piece) == Stage.QUEUED}
    cards = cards_of(Workspace.objects.filter(pk__in=queued)) if queued else []
    held = {card.workspace.id: card.held for card in cards}

    def piece_card(piece: Piece) -> PieceCard:
        stage, task = stage_of(piece), piece.task
        why = held.get(task.workspace_id, "") if stage == Stage.QUEUED else ""
        if output := outputs.get(task.output_id):
            output.task = task
        return PieceCard(piece, stage, piece in delivered, output, files[output.id] if output else [], why)

    return [
        StepCard(
            each,
            plan.before(each.step),
            plan.get(each.step.items_from),
            [other for other in plan if other.step.id in each.step.replaces],
            list(map(piece_card, each.pieces)),
            each in deliverable,
            reviewers[each.step.id],
            costs.by_step.get(each.step.id),
            _seconds_of_step(each),
        )
        for each in plan
    ]


def approved_by_accepting(plan: Plan, unjudged: Sequence[PieceCard], limit: int) -> list[Piece]:
    """List the pieces that one click can approve with the answer: all that are left, or none.

    Each must be shown whole, and have nothing that calls for a verdict of its own.
    """

    def is_plain(card: PieceCard) -> bool:
        task, output = card.piece.task, card.output
        if output is None or task.awaits_judge or len(output.text) > limit:
            return False
        return not (why_not_approve(output) or late_failures(output, task))

    pieces = [] if plan.is_single_task else plan.last_to_judge
    return pieces if pieces and all(map(is_plain, unjudged)) else []


def offered_workers(requests: Sequence[Request], actor: Actor) -> dict[str, list[Json]]:
    """List the router's candidates that can still be chosen, for each request that waits for one."""
    unrouted = [each for each in requests if each.state == Request.State.UNROUTED]
    if not unrouted:
        return {}
    open_ids = set(Workspace.objects.visible_to(actor).open().values_list("id", flat=True))
    decisions = Decision.objects.filter(request__in=unrouted).values_list("request", "candidates")
    return {
        request_id: [each for each in candidates if each["workspace_id"] in open_ids][:OFFERED]
        for request_id, candidates in decisions
    }
