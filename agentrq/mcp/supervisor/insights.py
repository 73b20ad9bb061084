"""The figures of the Insights pages."""

from datetime import date, datetime
from typing import Annotated, Literal

from django.utils import timezone
from pydantic import Field
from pydantic.alias_generators import to_camel

from agentrq.api.paging import Limit, Offset, Paged, page_of
from agentrq.mcp.arguments import workspace_of
from agentrq.mcp.toolbox import Toolbox, Wire
from foundation.statistics import Rate
from foundation.text import one_line
from supervision.insights.briefs import brief_faults
from supervision.insights.columns import COLUMNS, VOLUME
from supervision.insights.comparison import Compared, Row, compare_workers, sorted_by
from supervision.insights.confidence import bands_by_model
from supervision.insights.measures import Cost, Measure, Tally, interval_of, size_of, value_of
from supervision.insights.periods import Period, period_of
from supervision.insights.reasons import reasons_for
from supervision.insights.requests import Flow, flows_of
from supervision.insights.selections import SEPARATE_REVIEWERS
from supervision.routing.calibration import CHAT
from workspaces.models import Workspace
from workspaces.sessions import Agent

tools = Toolbox("insights")

TASKS_A_REASON = 10
REASON_CHARACTERS = 500


class Value(Wire):
    value: Annotated[
        float | None, Field(description="A count, a share of 1, seconds or US dollars. Absent if unknown.")
    ] = None
    sample_size: int | None = None
    low: Annotated[float | None, Field(description="With high, the 95% interval.")] = None
    high: float | None = None
    is_lower_bound: Annotated[bool | None, Field(description="Part of the cost is unknown.")] = None


class Figure(Value):
    before: Value | None = None
    change: Annotated[str | None, Field(description="up or down, only if the intervals do not overlap.")] = (
        None
    )


class ReasonInfo(Wire):
    text: str
    given_by: str
    task_count: int
    task_ids: Annotated[list[str], Field(description=f"Up to {TASKS_A_REASON}.")]


class WorkerInsights(Wire):
    workspace_id: str
    name: str
    is_archived: bool
    questions: int
    figures: Annotated[dict[str, Figure], Field(description="Those with nothing to count are left out.")]
    reasons: Annotated[list[ReasonInfo] | None, Field(description="Only with workspaceId.")] = None


class FlowInfo(Wire):
    requests: int
    needed_a_person: Value | None
    redirected: Value | None


class BandInfo(Wire):
    model: str
    stated: float
    right: Value | None
    finding: str


class SupervisorInsights(Wire):
    figures: dict[str, Figure]
    by_first_decider: dict[str, FlowInfo]
    by_workspace_id: Annotated[
        dict[str, FlowInfo], Field(description="By the first worker to get a request.")
    ]
    planned_by_workspace_id: Annotated[dict[str, int], Field(description="Requests with a step for each.")]
    confidence: list[BandInfo]
    brief_faults: dict[str, Figure]


class Insights(Paged):
    start: datetime
    end: datetime
    workers: list[WorkerInsights]
    total: dict[str, Figure] | None = None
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
    comparison = compare_workers(workspaces.filter(pk=workspace.pk) if workspace else workspaces, chosen)
    rows, next_offset = page_of(sorted_by(comparison.rows, VOLUME, is_descending=True), offset, limit)
    total = _figures(comparison.total)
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
        insights.workers = [_worker(workspace, comparison.total, _reasons(workspace, chosen))]
    else:
        insights.total = total
        insights.supervisor = _supervisor(chosen) if agent.actor.workspace_ids is None else None
    return insights


def _worker(workspace: Workspace, row: Row, reasons: list[ReasonInfo] | None = None) -> WorkerInsights:
    return WorkerInsights(
        workspace_id=workspace.id,
        name=workspace.name,
        is_archived=workspace.archived_at is not None,
        questions=row.now.question_count,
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
        for reason in reasons_for(workspace.id, period, who).commonest
    ]


def _supervisor(period: Period) -> SupervisorInsights:
    flows, before = flows_of(period), flows_of(period.before).total
    faults, faults_before = brief_faults(period), brief_faults(period.before)
    totals = {
        "requests": Compared(Tally(flows.total.made), Tally(before.made)),
        "needed_a_person": Compared(flows.total.needed_a_person, before.needed_a_person),
        "redirected": Compared(flows.total.redirected, before.redirected),
    }
    return SupervisorInsights(
        figures=_named(totals),
        by_first_decider={key: _flow(flow) for key, flow in flows.by_decider.items()},
        by_workspace_id={key: _flow(flow) for key, flow in flows.by_workspace.items()},
        planned_by_workspace_id=flows.planned,
        confidence=[
            BandInfo(
                model=name.removeprefix(CHAT),
                stated=round(band.stated, 4),
                right=_value(band.right),
                finding=band.finding,
            )
            for name, bands in bands_by_model(period).items()
            for band in bands
        ],
        brief_faults=_named({key: Compared(rate, faults_before[key]) for key, rate in faults.items()}),
    )


def _flow(flow: Flow) -> FlowInfo:
    return FlowInfo(
        requests=flow.made, needed_a_person=_value(flow.needed_a_person), redirected=_value(flow.redirected)
    )


def _figures(row: Row) -> dict[str, Figure]:
    return _named({key: row.compared(column) for key, column in COLUMNS.items()})


def _named(figures: dict[str, Compared]) -> dict[str, Figure]:
    return {
        to_camel(key): Figure(
            **dict(_value(each.now) or {}), before=_value(each.before), change=each.change or None
        )
        for key, each in figures.items()
        if size_of(each.now) or size_of(each.before)
    }


def _value(measure: Measure) -> Value | None:
    if isinstance(measure, Tally):
        return Value(value=measure.count)
    if not size_of(measure):
        return None
    numbers = [value_of(measure), *(interval_of(measure) or (None, None))]
    digits = 8 if isinstance(measure, Cost) else 4 if isinstance(measure, Rate) else 1
    value, low, high = (None if each is None else round(each, digits) for each in numbers)
    is_partial = isinstance(measure, Cost) and not measure.is_complete
    return Value(
        value=value, sample_size=size_of(measure), low=low, high=high, is_lower_bound=is_partial or None
    )
