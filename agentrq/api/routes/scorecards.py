from ninja import Query, Router

from agentrq.api.access import Call
from agentrq.api.filters import in_workspace
from agentrq.api.paging import page_after
from agentrq.api.schemas.scorecards import Scorecard, ScorecardFilters, Scorecards
from agentrq.cards import cards_of
from workspaces.models import Workspace

router = Router(tags=["Scorecards"], by_alias=True)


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
