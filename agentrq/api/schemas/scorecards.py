from typing import Annotated

from pydantic import Field

from agentrq.api.paging import Page, Paging
from agentrq.api.schemas.common import WorkspaceName
from agentrq.cards import SPEND_DAYS
from agentrq.mcp.common import Share, SpendInfo
from agentrq.mcp.toolbox import From, Schema
from reviews.scorecards import WINDOW


class ScorecardFilters(Paging):
    workspace: WorkspaceName = ""


class Scorecard(Schema):
    workspace_id: Annotated[str, From("workspace.id")]
    name: Annotated[str, From("workspace.name")]
    state: Annotated[str, Field(description="One of: idle, queued, running, waiting, paused, archived.")]
    held_because: Annotated[str | None, From("held"), Field(description="Why it starts no task.")]
    open_tasks: Annotated[dict[str, int], From("counts"), Field(description="How many are in each state.")]
    revised: Annotated[
        Share | None,
        From("record.revised"),
        Field(description=f"Of its last {WINDOW} tasks, those edited or sent back at first pass."),
    ]
    revised_before: Annotated[
        Share | None,
        From("record.revised_before"),
        Field(description=f"The same of the {WINDOW} before those."),
    ]
    rejected: Annotated[Share | None, From("record.rejected")]
    spend: Annotated[SpendInfo, Field(description=f"In the last {SPEND_DAYS} days.")]


class Scorecards(Page):
    items: list[Scorecard]
