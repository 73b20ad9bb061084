"""The MCP tools of sampled review."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from foundation.api.schemas import From, Schema
from foundation.api.tools import Toolbox
from foundation.statistics import Rate
from reviews.sampling.selection import sampling_totals
from reviews.sampling.services import autonomy_of, stop_sampling
from workspaces.models import Workspace
from workspaces.schemas import Share, WorkspaceId
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("reviews")


class RateEstimate(Share):
    """A rate with its 95% interval."""

    low: float
    high: float


def _estimate(rate: Rate) -> RateEstimate | None:
    return RateEstimate.read(rate) if rate.out_of else None


class SampledReview(Schema):
    state: Literal["on", "earned", "not_earned", "not_applicable"]
    threshold_percent: Annotated[int, From("threshold")]
    share_percent: Annotated[int | None, Field(description="Of familiar tasks, which still go to people.")]
    is_declined: bool
    record: Annotated[
        RateEstimate | None, Field(description="First-pass approval by people under full review.")
    ]
    started_at: datetime | None
    ended_at: datetime | None
    ended_because: str | None
    outcomes: Annotated[
        dict[str, int],
        Field(description="Tasks so far: passed (the reviews saved), reopened, drawn, unfamiliar and held."),
    ]
    drawn_approval: Annotated[
        RateEstimate | None, Field(description="The best guide to what passed unreviewed.")
    ]
    unfamiliar_approval: RateEstimate | None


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


def _sampled_review(workspace: Workspace) -> SampledReview:
    autonomy, totals = autonomy_of(workspace), sampling_totals(workspace.id)
    return SampledReview.read(
        autonomy,
        share_percent=autonomy.workspace.review_sample,
        record=_estimate(autonomy.record),
        outcomes=totals.outcomes,
        drawn_approval=_estimate(totals.drawn),
        unfamiliar_approval=_estimate(totals.unfamiliar),
    )
