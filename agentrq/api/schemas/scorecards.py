from typing import Annotated

from pydantic import Field

from agentrq.api.schemas.common import Answer, Page, Paging, WorkspaceName
from agentrq.cards import SPEND_DAYS, Card
from agentrq.mcp.common import Share, SpendInfo
from reviews.scorecards import WINDOW


class ScorecardFilters(Paging):
    workspace: WorkspaceName = ""


class Scorecard(Answer):
    workspace_id: str
    name: str
    state: Annotated[str, Field(description="One of: idle, queued, running, waiting, paused, archived.")]
    held_because: Annotated[str | None, Field(description="Why it starts no task.")]
    open_tasks: Annotated[dict[str, int], Field(description="How many are in each state.")]
    revised: Annotated[
        Share | None,
        Field(description=f"Of its last {WINDOW} tasks, those edited or sent back at first pass."),
    ]
    revised_before: Annotated[Share | None, Field(description=f"The same of the {WINDOW} before those.")]
    rejected: Share | None
    spend: Annotated[SpendInfo, Field(description=f"In the last {SPEND_DAYS} days.")]

    @classmethod
    def of(cls, card: Card) -> "Scorecard":
        return cls(
            workspace_id=card.workspace.id,
            name=card.workspace.name,
            state=card.state,
            held_because=card.held or None,
            open_tasks={state: count for state, count in card.counts.items() if count},
            revised=Share.of(card.record.revised),
            revised_before=Share.of(card.record.revised_before),
            rejected=Share.of(card.record.rejected),
            spend=SpendInfo.of(card.spend),
        )


class Scorecards(Page):
    items: list[Scorecard]
