from typing import Annotated

from ninja import Query, Router
from pydantic import Field

from foundation.api.paging import Page, Paging, page_after
from foundation.api.schemas import From, Schema
from reviews.scorecards.queries import SPEND_DAYS, WINDOW, cards_of
from workspaces.models import Workspace
from workspaces.schemas import Share, SpendInfo, WorkspaceName
from workspaces.shortcuts import in_workspace
from workspaces.tokens.auth import Call

router = Router(tags=["Scorecards"], by_alias=True)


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


class ScorecardFilters(Paging):
    workspace: WorkspaceName = ""


@router.get("/scorecards", response=Scorecards)
def list_scorecards(request: Call, filters: Query[ScorecardFilters]) -> Scorecards:
    """How each worker is doing. The built-in judge's verdicts are not counted. Mind each sampleSize: three
    tasks are not a trend."""
    visible = Workspace.objects.visible_to(request.actor)
    chosen = (
        visible.filter(in_workspace(request, filters.workspace, "pk"))
        if filters.workspace
        else visible.active()
    )
    page, cursor = page_after(chosen, filters)
    cards = {card.workspace: card for card in cards_of(visible.filter(pk__in=[each.pk for each in page]))}
    return Scorecards(items=[Scorecard.read(cards[each]) for each in page], next_cursor=cursor)
