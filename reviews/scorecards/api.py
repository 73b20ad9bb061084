"""The REST route of scorecards, and the MCP tool of learning curves."""

from datetime import datetime
from typing import Annotated

from ninja import Query, Router
from pydantic import Field

from foundation.api.paging import Page, Paging, page_after
from foundation.api.schemas import From, Schema
from foundation.api.tools import Toolbox
from reviews.sampling.api import RateEstimate
from reviews.scorecards.corrections import FEWEST_TASKS, RUNS_READ, TASKS_A_CHART, corrections_of
from reviews.scorecards.curves import Trend, curve_of, marks_on, memory_marks_on
from reviews.scorecards.queries import SPEND_DAYS, WINDOW, cards_of
from workspaces.models import Workspace
from workspaces.schemas import Share, SpendInfo, WorkspaceId, WorkspaceName
from workspaces.shortcuts import in_workspace, workspace_of
from workspaces.tokens.auth import Call
from workspaces.tokens.sessions import Agent

tools = Toolbox("reviews")
router = Router(tags=["Scorecards"], by_alias=True)


class TaskMean(Schema):
    rate: Annotated[float, From("share")]
    sample_size: Annotated[int, From("tasks")]
    start: datetime
    end: datetime


class Figure(Schema):
    latest: Annotated[TaskMean | None, Field(description=f"Up to {WINDOW} tasks; none under {FEWEST_TASKS}.")]
    before: Annotated[TaskMean | None, Field(description="As many tasks before those.")]


class CheckCatches(Schema):
    outputs: int
    caught: Annotated[int, Field(description="Outputs that a check sent back or mended before review.")]
    extra_tries: int
    extra_tokens: int
    extra_dollars: Annotated[float | None, From("extra_cost")]


class Scorecard(Schema):
    workspace_id: Annotated[str, From("workspace.id")]
    name: Annotated[str, From("workspace.name")]
    repeated_corrections: Annotated[
        Figure,
        From("headline.repeated"),
        Field(description="The share of reviewed tasks that needed a correction which was given before."),
    ]
    text_changed: Annotated[
        Figure,
        From("headline.changed"),
        Field(description="The share of words changed in a task's last version; 1 if it was rejected."),
    ]
    checks: Annotated[
        CheckCatches, From("headline.catches"), Field(description=f"In its last {RUNS_READ} runs.")
    ]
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
    """List how each worker is doing. The built-in judge's verdicts are not counted. Mind each sampleSize:
    three tasks are not a trend."""
    visible = Workspace.objects.visible_to(request.actor)
    chosen = visible.filter(in_workspace(request, filters.workspace, "pk"))
    page, cursor = page_after(chosen if filters.workspace else chosen.active(), filters)
    cards = {card.workspace: card for card in cards_of(visible.filter(pk__in=[each.pk for each in page]))}
    return Scorecards(items=[Scorecard.read(cards[each]) for each in page], next_cursor=cursor)


class CurvePoint(Schema):
    first_task: int
    last_task: int
    start: datetime
    end: datetime
    first_pass_approval: Annotated[RateEstimate | None, From("approval")]
    revisions_per_task: float
    edits: int
    edit_size: Annotated[float | None, Field(description="The mean share of words that an edit changed.")]
    memory_changes: str | None


class CurveChange(Schema):
    kind: Annotated[str, Field(description="mission, model, runner, shape or policy.")]
    text: str
    at: datetime
    tasks_before: int


class LearningCurve(Schema):
    repeated_corrections: list[TaskMean]
    text_changed: list[TaskMean]
    trend: Trend
    summary: str
    points: list[CurvePoint]
    changes: list[CurveChange]


@tools.tool(read_only=True)
def get_learning_curve(agent: Agent, workspace_id: WorkspaceId) -> LearningCurve:
    """Find out whether a worker is improving: repeated corrections, text changed, first-pass approval and
    revisions for equal groups of its reviewed tasks, oldest first, with the changes of mission, model and
    memory."""
    workspace = workspace_of(agent, workspace_id)
    curve = curve_of(workspace.id)
    memory = {mark.point: mark.text for mark in memory_marks_on(curve, workspace.id)}
    corrections = corrections_of([workspace.id], TASKS_A_CHART)[workspace.id]
    return LearningCurve(
        repeated_corrections=[TaskMean.read(group) for group in corrections.repeated.groups],
        text_changed=[TaskMean.read(group) for group in corrections.changed.groups],
        trend=curve.trend,
        summary=curve.summary,
        points=[CurvePoint.read(point, memory_changes=memory.get(point)) for point in curve.points],
        changes=[CurveChange.read(mark) for mark in marks_on(curve, workspace.id)],
    )
