"""The MCP tools of sampled review and learning curves."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from foundation.api.schemas import Wire
from foundation.api.tools import Toolbox
from foundation.statistics import Rate
from reviews.sampling.selection import tally_of
from reviews.sampling.services import autonomy_of, stop_sampling
from reviews.scorecards.curves import Point, Trend, curve_of, marks_on, memory_marks_on
from workspaces.models import Workspace
from workspaces.schemas import WorkspaceId
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("reviews")


class Estimate(Wire):
    """A rate with its 95% interval."""

    rate: float
    low: float
    high: float
    count: int
    sample_size: int

    @classmethod
    def of(cls, rate: Rate) -> "Estimate | None":
        if not rate.out_of:
            return None
        return cls(rate=rate.share, low=rate.low, high=rate.high, count=rate.count, sample_size=rate.out_of)


class CurvePoint(Wire):
    first_task: int
    last_task: int
    start: datetime
    end: datetime
    first_pass_approval: Estimate | None
    revisions_per_task: float
    edits: int
    edit_size: Annotated[float | None, Field(description="The mean share of words that an edit changed.")]
    memory_changes: str | None


class CurveChange(Wire):
    kind: Annotated[str, Field(description="mission, model, runner, shape or policy.")]
    text: str
    at: datetime
    tasks_before: int


class LearningCurve(Wire):
    trend: Trend
    summary: str
    points: list[CurvePoint]
    changes: list[CurveChange]


class SampledReview(Wire):
    state: Literal["on", "earned", "not_earned", "not_applicable"]
    threshold_percent: int
    share_percent: Annotated[int | None, Field(description="Of familiar tasks, which still go to people.")]
    is_declined: bool
    record: Annotated[Estimate | None, Field(description="First-pass approval by people under full review.")]
    started_at: datetime | None
    ended_at: datetime | None
    ended_because: str | None
    outcomes: Annotated[
        dict[str, int],
        Field(description="Tasks so far: passed (the reviews saved), reopened, drawn, unfamiliar and held."),
    ]
    drawn_approval: Annotated[Estimate | None, Field(description="The best guide to what passed unreviewed.")]
    unfamiliar_approval: Estimate | None


@tools.tool(read_only=True)
def get_learning_curve(agent: Agent, workspace_id: WorkspaceId) -> LearningCurve:
    """Find out whether a worker is improving: first-pass approval, revisions per task and size of edits for
    equal groups of its reviewed tasks, oldest first, with the changes of mission, model and memory."""
    workspace = workspace_of(agent, workspace_id)
    curve = curve_of(workspace.id)
    memory = {mark.point: mark.text for mark in memory_marks_on(curve, workspace.id)}
    return LearningCurve(
        trend=curve.trend,
        summary=curve.summary,
        points=[_point(point, memory.get(point)) for point in curve.points],
        changes=[CurveChange(**vars(mark)) for mark in marks_on(curve, workspace.id)],
    )


@tools.tool(read_only=True)
def get_sampled_review(agent: Agent, workspace_id: WorkspaceId) -> SampledReview:
    """Read whether a workspace has earned sampled review, whether it is on, why it last ended, and how much
    review it has saved. Only a person can switch it on, on the workspace's scorecard."""
    return _sampled_review(workspace_of(agent, workspace_id))


@tools.tool(destructive=True)
def stop_sampled_review(agent: Agent, workspace_id: WorkspaceId) -> SampledReview:
    """Bring full review back to a workspace. Its admins are told, and only they can switch it on again."""
    workspace = workspace_of(agent, workspace_id)
    stop_sampling(workspace, by=agent.actor)
    return _sampled_review(workspace)


def _point(point: Point, memory_changes: str | None) -> CurvePoint:
    return CurvePoint(
        first_task=point.first_task,
        last_task=point.last_task,
        start=point.start,
        end=point.end,
        first_pass_approval=Estimate.of(point.approval),
        revisions_per_task=point.revisions_per_task,
        edits=point.edits,
        edit_size=point.edit_size,
        memory_changes=memory_changes,
    )


def _sampled_review(workspace: Workspace) -> SampledReview:
    autonomy, tally = autonomy_of(workspace), tally_of(workspace.id)
    return SampledReview(
        state=autonomy.state,
        threshold_percent=autonomy.threshold,
        share_percent=autonomy.workspace.review_sample,
        is_declined=autonomy.is_declined,
        record=Estimate.of(autonomy.record),
        started_at=autonomy.started_at,
        ended_at=autonomy.ended_at,
        ended_because=autonomy.ended_because or None,
        outcomes=dict(tally.outcomes),
        drawn_approval=Estimate.of(tally.drawn),
        unfamiliar_approval=Estimate.of(tally.unfamiliar),
    )
