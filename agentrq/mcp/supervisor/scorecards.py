from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal

from django.db.models import Count, QuerySet
from django.db.models.functions import ExtractHour, ExtractIsoWeekDay, TruncDate
from django.utils import timezone
from pydantic import Field

from agentrq.api.paging import Limit, Offset, Paged, page_of
from agentrq.api.schemas.scorecards import Scorecard
from agentrq.cards import cards_of
from agentrq.mcp.arguments import WorkspaceId, workspace_of
from agentrq.mcp.common import Share, SpendInfo
from agentrq.mcp.toolbox import Toolbox, Wire
from foundation.errors import Refused
from foundation.llm.spend import Spend
from reviews.agreement import JudgeRecord, judge_records
from reviews.models import Verdict
from supervision.insights.periods import Period
from supervision.insights.selections import tasks_in
from tasks.states import State
from workspaces.models import Workspace
from workspaces.sessions import Agent
from workspaces.spending import spend_of

tools = Toolbox("insights")

LONGEST_PERIOD = timedelta(days=366)
UnixTime = Annotated[int, Field(ge=0, le=2**35)]


class JudgeInfo(Wire):
    """The built-in judge's reviews."""

    outcomes: dict[str, int]
    agreement: Annotated[Share | None, Field(description="With people who judged the same outputs.")]

    @classmethod
    def of(cls, record: JudgeRecord) -> "JudgeInfo | None":
        return (
            cls(outcomes=dict(record.outcomes), agreement=Share.of(record.agreement))
            if record.total
            else None
        )


class JudgedScorecard(Scorecard):
    judge: JudgeInfo | None


class Scorecards(Paged):
    scorecards: list[JudgedScorecard]
    judge: Annotated[JudgeInfo | None, Field(description="Over all workspaces.")]


class Summary(Wire):
    tasks_created: int
    tasks_approved: int
    verdicts: dict[str, int]
    automatic_verdicts: dict[str, int]
    spend: SpendInfo


class Day(Wire):
    date: date
    tasks_created: int
    tasks_approved: int


class Hour(Wire):
    weekday: Annotated[int, Field(description="1 is Monday.")]
    hour: int
    tasks_created: int


class Stats(Wire):
    summary: Summary
    timeseries: list[Day]
    heatmap: list[Hour]


@tools.tool(read_only=True)
def get_scorecards(
    agent: Agent, workspace_id: str = "", limit: Limit = 200, offset: Offset = 0
) -> Scorecards:
    """Compare the workers: state, open tasks, spend in 30 days, and the share of the last 50 reviewed tasks
    whose first output was edited or sent back, beside the 50 before. Mind each sampleSize: three tasks are
    not a trend. The built-in judge's verdicts are counted apart, under judge."""
    visible = Workspace.objects.visible_to(agent.actor)
    chosen = visible.filter(pk=workspace_of(agent, workspace_id).pk) if workspace_id else visible.active()
    page, next_offset = page_of(chosen, offset, limit)
    cards = cards_of(visible.filter(pk__in=[workspace.pk for workspace in page]))
    judged = judge_records(visible.values_list("id", flat=True))
    return Scorecards(
        scorecards=[
            JudgedScorecard.read(card, judge=JudgeInfo.of(judged[card.workspace.id])) for card in cards
        ],
        judge=JudgeInfo.of(sum(judged.values(), JudgeRecord())),
        next_offset=next_offset,
    )


@tools.tool(read_only=True)
def get_workspace_stats(
    agent: Agent,
    id: WorkspaceId,
    range: Literal["7d", "30d", "custom"] = "7d",
    from_: Annotated[UnixTime, Field(alias="from", description="Unix seconds; overrides range.")] = 0,
    to: Annotated[UnixTime, Field(description="Unix seconds; now if left out.")] = 0,
) -> Stats:
    """Count a workspace's tasks and verdicts in a period: in all, by day, and by hour of the week, in UTC."""
    workspace = workspace_of(agent, id)
    end = datetime.fromtimestamp(to, UTC) if to else timezone.now()
    start = datetime.fromtimestamp(from_, UTC) if from_ else end - timedelta(days=30 if range == "30d" else 7)
    if not timedelta() <= end - start <= LONGEST_PERIOD:
        raise Refused(f"from must be before to, by {LONGEST_PERIOD.days} days at most.")
    ids, period = [workspace.id], Period(start, end)
    tasks = tasks_in("received", ids, period)
    verdicts = Verdict.objects.standing().filter(period.holds(), workspace=workspace)
    created = _counts(tasks, TruncDate("created_at"))
    done = workspace.tasks.filter(period.holds("state_changed_at"), state=State.APPROVED)
    approved = _counts(done, TruncDate("state_changed_at"))
    spend = spend_of(ids, start, end)
    summary = Summary(
        tasks_created=sum(created.values()),
        tasks_approved=sum(approved.values()),
        verdicts=_counts(verdicts.deliberate(), "kind"),
        automatic_verdicts=_counts(verdicts.automatic(), "kind"),
        spend=SpendInfo.read(spend.get(workspace.id, Spend())),
    )
    days = [
        Day(date=day, tasks_created=created.get(day, 0), tasks_approved=approved.get(day, 0))
        for day in _days(start, end)
    ]
    hours = _counts(tasks, ExtractIsoWeekDay("created_at") * 24 + ExtractHour("created_at"))
    heatmap = [
        Hour(weekday=hour // 24, hour=hour % 24, tasks_created=count) for hour, count in sorted(hours.items())
    ]
    return Stats(summary=summary, timeseries=days, heatmap=heatmap)


def _days(start: datetime, end: datetime) -> list[date]:
    return [start.date() + timedelta(days=days) for days in range((end.date() - start.date()).days + 1)]


def _counts(rows: QuerySet[Any], key: Any) -> dict[Any, int]:
    return dict(rows.order_by().values_list(key).annotate(count=Count("*")))
