"""What the request page shows of each step and piece, read in a fixed number of queries."""

from dataclasses import dataclass

from agentrq.cards import cards_of
from foundation.llm.spend import Spend
from supervision.models import Piece
from supervision.plans.progress import STUCK, Plan, Stage, StepProgress, stage_of
from supervision.requests.costs import Costs, seconds_taken
from tasks.models import Output
from workspaces.models import Workspace

# Characters of outputs: for one, and for a whole page of them.
MOST_SHOWN, SHOWN_IN_ALL = 20_000, 300_000
REVIEWED_IN_PLACE = 20


@dataclass(frozen=True)
class PieceCard:
    piece: Piece
    stage: Stage
    # Only for the first few that await a verdict.
    output: Output | None
    held: str

    @property
    def is_stuck(self) -> bool:
        return self.stage in STUCK


@dataclass(frozen=True)
class StepCard:
    progress: StepProgress
    before: list[StepProgress]
    source: StepProgress | None
    pieces: list[PieceCard]
    spend: Spend | None
    seconds: float | None


def step_cards(plan: Plan, costs: Costs) -> list[StepCard]:
    waiting = [piece.task.output_id for piece in plan.pieces if piece.task.awaits_verdict]
    outputs = Output.objects.select_related("assessment").in_bulk(waiting[:REVIEWED_IN_PLACE])
    queued = {piece.task.workspace_id for piece in plan.pieces if stage_of(piece) == Stage.QUEUED}
    cards = cards_of(Workspace.objects.filter(pk__in=queued)) if queued else []
    held = {card.workspace.id: card.held for card in cards}

    def piece_card(piece: Piece) -> PieceCard:
        stage, task = stage_of(piece), piece.task
        why = held.get(task.workspace_id, "") if stage == Stage.QUEUED else ""
        return PieceCard(piece, stage, outputs.get(task.output_id), why)

    return [
        StepCard(
            each,
            plan.before(each.step),
            plan.get(each.step.items_from),
            list(map(piece_card, each.pieces)),
            costs.by_step.get(each.step.id),
            seconds_taken(each),
        )
        for each in plan
    ]


def output_limit(plan: Plan) -> int:
    return min(MOST_SHOWN, SHOWN_IN_ALL // max(len(plan.pieces), 1))
