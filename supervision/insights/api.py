"""The MCP tools of insights and scorecards."""

from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal

from django.db.models import Count, QuerySet
from django.db.models.functions import ExtractHour, ExtractIsoWeekDay, TruncDate
from django.utils import timezone
from pydantic import Field
from pydantic.alias_generators import to_camel

from foundation.api.paging import Limit, Offset, Paged, page_of
from foundation.api.schemas import JsonModel, Schema
from foundation.api.tools import Toolbox
from foundation.errors import Refused
from foundation.llm.budgets.spend import Spend
from foundation.statistics import Rate
from foundation.text import one_line
from reviews.judge.queries import JudgeRecord, judge_records
from reviews.models import Verdict
from reviews.scorecards.api import Scorecard
from reviews.scorecards.queries import cards_of
from supervision.insights.comparison import COLUMNS, VOLUME, Row, compare_workers, sorted_by
from supervision.insights.figures import Compared, Cost, Measure, Tally, interval_of, size_of, value_of
from supervision.insights.queries import SEPARATE_REVIEWERS, Period, period_of, tasks_in
from supervision.insights.reasons import MOST_SHOWN, reasons_for
from supervision.insights.supervisor import Flow, brief_faults, flows_of
from supervision.routing.probabilities import CHAT
from supervision.routing.queries import bands_by_model
from tasks.states import State
from workspaces.models import Workspace
from workspaces.rollups.queries import spend_of
from workspaces.schemas import Share, SpendInfo, WorkspaceId
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("insights")

TASKS_A_REASON = 10
REASON_CHARACTERS = 500
LONGEST_PERIOD = timedelta(days=366)
UnixTime = Annotated[int, Field(ge=0, le=2**35)]


class MeasureInfo(JsonModel):
    value: Annotated[
        float | None, Field(description="A count, a share of 1, seconds or US dollars. Absent if unknown.")
    ] = None
    sample_size: int | None = None
    low: Annotated[float | None, Field(description="With high, the 95% interval.")] = None
    high: float | None = None
    is_lower_bound: Annotated[bool | None, Field(description="Part of the cost is unknown.")] = None


class ComparedInfo(MeasureInfo):
    before: MeasureInfo | None = None
    change: Annotated[str | None, Field(description="up or down, only if the intervals do not overlap.")] = (
        None
    )


class ReasonInfo(JsonModel):
    text: str
    given_by: str
    task_count: int
    task_ids: Annotated[list[str], Field(description=f"Up to {TASKS_A_REASON}.")]


class WorkerInsights(JsonModel):
    workspace_id: str
    name: str
    is_archived: bool
    questions: int
    figures: Annotated[
        dict[str, ComparedInfo], Field(description="Those with nothing to count are left out.")
    ]
    reasons: Annotated[list[ReasonInfo] | None, Field(description="Only with workspaceId.")] = None


class FlowInfo(JsonModel):
    requests: int
    needed_a_person: MeasureInfo | None
    redirected: MeasureInfo | None


class BandInfo(Schema):
    model: str
    stated: float
    right: MeasureInfo | None
    finding: str


class SupervisorInsights(JsonModel):
    figures: dict[str, ComparedInfo]
    by_first_decider: dict[str, FlowInfo]
    by_workspace_id: Annotated[
        dict[str, FlowInfo], Field(description="By the first worker to get a request.")
    ]
    planned_by_workspace_id: Annotated[dict[str, int], Field(description="Requests with a step for each.")]
    confidence: list[BandInfo]
    brief_faults: dict[str, ComparedInfo]


class Insights(Paged):
    start: datetime
    end: datetime
    workers: list[WorkerInsights]
    total: dict[str, ComparedInfo] | None = None
    supervisor: SupervisorInsights | None = None
    definitions: dict[str, str]


@tools.tool(read_only=True)
def get_insights(
    agent: Agent,
    period: Literal["1d", "7d", "30d", "90d", "365d"] = "30d",
    from_: Annotated[
        date | None, Field(alias="from", description="First day, in UTC; overrides period.")
    ] = None,
    to: Annotated[date | None, Field(description="Last day; today if left out.")] = None,
    workspace_id: Annotated[
        str, Field(description="Only this worker, with its reviewers' commonest reasons.")
    ] = "",
    limit: Limit = 20,
    offset: Offset = 0,
) -> Insights:
    """Compare the workers over a period with the period before, busiest first: volume, first-pass approval,
    revision, rejection, escalation, questions, times and cost. People's, the built-in judge's and supervisor
    agents' reviews are kept apart; overall is people and agents together, as in getScorecards.
    Without workspaceId, also the supervisor's routing and briefs. Treat a
    difference as real only where change is set."""
    chosen = period_of(period, from_, to, now=timezone.now())
    workspaces = Workspace.objects.visible_to(agent.actor)
    workspace = workspace_of(agent, workspace_id) if workspace_id else None
    rows, together = compare_workers(workspaces.filter(pk=workspace.pk) if workspace else workspaces, chosen)
    rows, next_offset = page_of(sorted_by(rows, VOLUME, is_descending=True), offset, limit)
    total = _figures(together)
    insights = Insights(
        start=chosen.start,
        end=chosen.end,
        workers=[_worker(row.workspace, row) for row in rows if row.workspace],
        definitions={
            to_camel(key): each.definition for key, each in COLUMNS.items() if to_camel(key) in total
        },
        next_offset=next_offset,
    )
    if workspace:
        insights.workers = [_worker(workspace, together, _reasons(workspace, chosen))]
    else:
        insights.total = total
        insights.supervisor = _supervisor(chosen) if agent.actor.workspace_ids is None else None
    return insights


def _worker(workspace: Workspace, row: Row, reasons: list[ReasonInfo] | None = None) -> WorkerInsights:
    return WorkerInsights(
        workspace_id=workspace.id,
        name=workspace.name,
        is_archived=workspace.archived_at is not None,
        questions=row.now.sums["questions"],
        figures=_figures(row),
        reasons=reasons,
    )


def _reasons(workspace: Workspace, period: Period) -> list[ReasonInfo]:
    return [
        ReasonInfo(
            text=one_line(reason.text, REASON_CHARACTERS),
            given_by=who.value,
            task_count=len(reason.task_ids),
            task_ids=sorted(reason.task_ids)[:TASKS_A_REASON],
        )
        for who in SEPARATE_REVIEWERS
        for reason in reasons_for(workspace.id, period, who)[0][:MOST_SHOWN]
    ]


def _supervisor(period: Period) -> SupervisorInsights:
    flows = flows_of(period)
    totals = flows.total.compared(flows_of(period.before).total)
    return SupervisorInsights(
        figures=_named({"requests": totals.pop("made"), **totals}),
        by_first_decider={key: _flow(flow) for key, flow in flows.by_decider.items()},
        by_workspace_id={key: _flow(flow) for key, flow in flows.by_workspace.items()},
        planned_by_workspace_id=flows.planned,
        confidence=[
            BandInfo.read(
                band, model=name.removeprefix(CHAT), stated=round(band.stated, 4), right=_value(band.right)
            )
            for name, bands in bands_by_model(period.start, period.end).items()
            for band in bands
        ],
        brief_faults=_named(brief_faults(period)),
    )


def _flow(flow: Flow) -> FlowInfo:
    needed, redirected = _value(flow.needed_a_person), _value(flow.measures["redirected"])
    return FlowInfo(requests=flow.sizes["made"], needed_a_person=needed, redirected=redirected)


def _figures(row: Row) -> dict[str, ComparedInfo]:
    return _named({key: row.compared(column) for key, column in COLUMNS.items()})


def _named(figures: dict[str, Compared]) -> dict[str, ComparedInfo]:
    return {
        to_camel(key): ComparedInfo(
            **dict(_value(each.now) or {}), before=_value(each.before), change=each.change or None
        )
        for key, each in figures.items()
        if size_of(each.now) or size_of(each.before)
    }


def _value(measure: Measure) -> MeasureInfo | None:
    if isinstance(measure, Tally):
        return MeasureInfo(value=measure.count)
    if not size_of(measure):
        return None
    numbers = [value_of(measure), *(interval_of(measure) or (None, None))]
    digits = 8 if isinstance(measure, Cost) else 4 if isinstance(measure, Rate) else 1
    value, low, high = (None if each is None else round(each, digits) for each in numbers)
    is_partial = isinstance(measure, Cost) and not measure.is_complete
    return MeasureInfo(
        value=value, sample_size=size_of(measure), low=low, high=high, is_lower_bound=is_partial or None
    )


class JudgeInfo(Schema):
    """The built-in judge's reviews."""

    outcomes: dict[str, int]
    agreement: Annotated[Share | None, Field(description="With people who judged the same outputs.")]

    @classmethod
    def of(cls, record: JudgeRecord) -> "JudgeInfo | None":
        return cls.read(record, agreement=Share.of(record.agreement)) if record.total else None


class JudgedScorecard(Scorecard):
    judge: JudgeInfo | None


class Scorecards(Paged):
    scorecards: list[JudgedScorecard]
    judge: Annotated[JudgeInfo | None, Field(description="Over all workspaces.")]


class Summary(JsonModel):
    tasks_created: int
    tasks_approved: int
    verdicts: dict[str, int]
    automatic_verdicts: dict[str, int]
    spend: SpendInfo


class Day(JsonModel):
    date: date
    tasks_created: int
    tasks_approved: int


class Hour(JsonModel):
    weekday: Annotated[int, Field(description="1 is Monday.")]
    hour: int
    tasks_created: int


class Stats(JsonModel):
    summary: Summary
    timeseries: list[Day]
    heatmap: list[Hour]


@tools.tool(read_only=True)
def get_scorecards(
    agent: Agent, workspace_id: str = "", limit: Limit = 200, offset: Offset = 0
) -> Scorecards:
    """Compare the workers: repeated corrections, text changed, checks' catches, state, open tasks, spend in
    30 days, and the share of the last 50 reviewed tasks whose first output was edited or sent back, beside
    the 50 before. Mind each sampleSize: three tasks are not a trend. The built-in judge's verdicts are
    counted apart, under judge."""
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
