"""What a request and each of its steps have taken."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any

from foundation.llm.models import ModelCall
from foundation.llm.spend import Spend, spend_by
from supervision.models import Piece, Request
from supervision.plans.progress import SETTLED, STUCK, StepProgress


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
    by_step = defaultdict(list)
    for task_id in spends.keys() & step_ids.keys():
        by_step[step_ids[task_id]].append(spends[task_id])
    return Costs({step_id: _added(each) for step_id, each in by_step.items()}, _added(spends.values()))


def seconds_taken(progress: StepProgress) -> float | None:
    """From its start to its end, waits included; None until it has ended."""
    if not progress.pieces or progress.stage not in (*SETTLED, *STUCK):
        return None
    start = min(piece.created_at for piece in progress.pieces)
    return max((piece.task.state_changed_at - start).total_seconds() for piece in progress.pieces)


def _added(spends: Iterable[Spend]) -> Spend:
    totals: Iterable[Any] = map(sum, zip(*map(astuple, spends), strict=True))
    return Spend(*totals)
