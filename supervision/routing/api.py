"""The MCP tools of routing, and the one that moves a task."""

from datetime import datetime
from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema

from foundation.api.errors import find_row
from foundation.api.paging import Limit, Offset, Paged, page_of
from foundation.api.schemas import From, JsonModel, Schema
from foundation.api.tools import Toolbox
from foundation.llm.types import Json
from supervision import services
from supervision.requests.models import Request
from supervision.routing.models import Decision
from supervision.routing.router import try_routing
from supervision.routing.services import LOWEST, set_threshold, threshold
from tasks.schemas import OneTask, TaskId, one_task
from tasks.shortcuts import task_of
from workspaces.schemas import WorkspaceId
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("requests")


class CandidateInfo(Schema):
    workspace_id: Annotated[str, From("workspace.id")]
    name: Annotated[str, From("workspace.name")]
    confidence: Annotated[float, Field(description="The chance that it is a right worker, from 0 to 1.")]
    held: Annotated[
        str | None, BeforeValidator(lambda why: why or None), Field(description="Why it was unavailable.")
    ] = None


class Preview(JsonModel):
    candidates: Annotated[list[CandidateInfo], Field(description="Best first.")]
    decision: Annotated[
        str | None,
        WithJsonSchema({"type": ["string", "null"]}),
        Field(description="A workspace's id, or null if unsure."),
    ]
    rationale: str
    threshold: float

    def as_json(self) -> Json:
        """Keep a null decision, since here null is an answer."""
        return super().as_json() | {"decision": self.decision}


class DecisionInfo(Schema):
    id: str
    request_id: str
    step_id: str | None
    task_id: str | None
    workspace_id: str | None
    decider: Annotated[str, Field(description="embeddings, model, planner, person or nobody.")]
    by: Annotated[str, From("by_name")]
    confidence: float | None
    rationale: str
    candidates: list[CandidateInfo]
    outcome: Annotated[str | None, Field(description="right or wrong, once the work was reviewed or moved.")]
    created_at: datetime


class Threshold(JsonModel):
    threshold: float


class Decisions(Paged):
    decisions: list[DecisionInfo]


@tools.tool(read_only=True)
def preview_route(agent: Agent, text: Annotated[str, Field(description="What would be asked.")]) -> Preview:
    """Show where a request would go by the embeddings alone, whoever is available. Nothing is started."""
    routed = try_routing(text, by=agent.actor)
    return Preview(
        candidates=list(map(CandidateInfo.read, routed.candidates)),
        decision=routed.workspace.id if routed.workspace else None,
        rationale=routed.rationale,
        threshold=threshold(),
    )


@tools.tool(read_only=True)
def list_routing_decisions(
    agent: Agent,
    request_id: Annotated[str, Field(description="If given, only those of this request.")] = "",
    limit: Limit = 50,
    offset: Offset = 0,
) -> Decisions:
    """List who was given each request or step, newest first, with the candidates and the reason."""
    decisions = Decision.objects.for_log()
    if request_id:
        request = find_row(Request.objects.briefly(), request_id, "request", "submitRequest gives the id.")
        decisions = decisions.filter(request=request)
    page, next_offset = page_of(decisions, offset, limit)
    return Decisions(decisions=list(map(DecisionInfo.read, page)), next_offset=next_offset)


@tools.tool(destructive=True)
def set_routing_threshold(
    agent: Agent, threshold: Annotated[float, Field(description=f"From {LOWEST} to 1.")]
) -> Threshold:
    """Set the confidence from which a request is routed without asking. At 1 a person routes everything."""
    set_threshold(threshold, by=agent.actor)
    return Threshold(threshold=threshold)


@tools.tool(destructive=True)
def move_task(agent: Agent, task_id: TaskId, to_workspace_id: WorkspaceId) -> OneTask:
    """Give a task to another worker. This closes it, and returns a new task with the same brief and
    people's messages, files and notes, but none of the first worker's work."""
    task, workspace = task_of(agent, task_id), workspace_of(agent, to_workspace_id)
    return one_task(services.move_task(task, workspace, by=agent.actor))
