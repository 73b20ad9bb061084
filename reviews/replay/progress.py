"""How far a replay is, and what it has spent."""

from dataclasses import dataclass
from decimal import Decimal

from django.db.models import Count, Q, Sum

from foundation.llm.spend import Spend
from reviews.models.replays import Replay


@dataclass(frozen=True)
class Progress:
    ended: int
    total: int
    spend: Spend
    # Why it is not going on, if it is not.
    waiting: str


def progress_of(replay: Replay) -> Progress:
    totals = replay.trials.aggregate(
        ended=Count("id", filter=Q(due_at=None)),
        total=Count("id"),
        all_calls=Sum("spent_calls", default=0),
        all_tokens=Sum("spent_tokens", default=0),
        dollars=Sum("spent_dollars", default=Decimal(0)),
        unpriced=Sum("unpriced_calls", default=0),
    )
    spend = Spend(
        totals["all_calls"], totals["all_tokens"], totals["dollars"], unpriced_calls=totals["unpriced"]
    )
    return Progress(
        totals["ended"], totals["total"], spend, _why_waiting(replay) if replay.is_running else ""
    )


def _why_waiting(replay: Replay) -> str:
    if replay.workspace.archived_at:
        return "The workspace is archived."
    if replay.workspace.is_paused:
        return "The workspace is paused until an admin resumes it."
    return replay.trials.open().exclude(note="").values_list("note", flat=True).first() or ""
