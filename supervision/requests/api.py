"""The MCP tools and REST routes of requests."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from foundation.api.paging import Limit, Offset, Paged, page_of
from foundation.api.tools import Toolbox, Wait
from supervision.requests import runner, services
from supervision.requests.holds import holds_of_requests
from supervision.requests.models import Request
from supervision.requests.schemas import OneRequest, RequestId, RequestRow, one_request
from supervision.requests.shortcuts import request_of
from workspaces.schemas import WorkspaceId
from workspaces.shortcuts import workspace_of
from workspaces.tokens.sessions import Agent

tools = Toolbox("requests")

LONGEST_WAIT_SECONDS = 300


class Requests(Paged):
    requests: list[RequestRow]


@tools.tool(read_only=True)
def get_request(
    agent: Agent,
    id: RequestId,
    wait_seconds: Annotated[
        float,
        Field(
            ge=0, le=LONGEST_WAIT_SECONDS, description="Wait up to this long for routing or planning to end."
        ),
    ] = 0,
) -> OneRequest | Wait:
    """Read a request: its state, steps and answer. If it is "unrouted", call chooseWorker; if "proposed",
    approvePlan; if "answered", acceptAnswer or sendAnswerBack. While it is "running", judge its steps' tasks
    with reviewTask, and deal with stuck ones by resolvePiece."""
    request = request_of(agent, id)

    def if_thought_through() -> OneRequest | None:
        return one_request(request) if Request.objects.filter(pk=request.pk, think_at=None).exists() else None

    if wait_seconds and request.is_thinking:
        return Wait(wait_seconds, if_thought_through, lambda: one_request(request))
    return one_request(request)


@tools.tool(read_only=True)
def list_requests(agent: Agent, open_only: bool = False, limit: Limit = 25, offset: Offset = 0) -> Requests:
    """List requests, newest first."""
    rows = Request.objects.visible_to(agent.actor).briefly()
    page, next_offset = page_of(rows.filter(ended_at=None) if open_only else rows, offset, limit)
    holds = holds_of_requests(page)
    return Requests(requests=[RequestRow.of(each, holds[each.id]) for each in page], next_offset=next_offset)


@tools.tool()
def choose_worker(agent: Agent, request_id: RequestId, workspace_id: WorkspaceId) -> OneRequest:
    """Give a request that has not started to one worker, with no plan. The router learns from it."""
    request = request_of(agent, request_id)
    services.choose_worker(request, workspace_of(agent, workspace_id), by=agent.actor)
    return one_request(request)


@tools.tool()
def say_none_fits(agent: Agent, request_id: RequestId) -> OneRequest:
    """Say that no worker fits a request that needs one, or whose only task was rejected. It then waits, and
    counts towards a proposal for a new workspace."""
    request = request_of(agent, request_id)
    runner.say_none_fits(request, by=agent.actor)
    return one_request(request)


@tools.tool(destructive=True)
def accept_answer(
    agent: Agent,
    request_id: RequestId,
    answer_version: Annotated[str, Field(description="The one that you read. Do pass it.")] = "",
) -> OneRequest:
    """Accept an answered request's answer, which ends it."""
    request = request_of(agent, request_id)
    services.accept_answer(request, by=agent.actor, version=answer_version)
    return one_request(request)


@tools.tool(destructive=True)
def send_answer_back(
    agent: Agent,
    request_id: RequestId,
    note: str,
    piece_ids: Annotated[Sequence[str], Field(description="The pieces to revise with the note.")] = (),
) -> OneRequest:
    """Send an answer back. Without pieceIds, a one-worker request is revised and a plan gets more steps."""
    request = request_of(agent, request_id)
    services.send_answer_back(request, note, piece_ids, by=agent.actor)
    return one_request(request)


@tools.tool(destructive=True)
def cancel_request(agent: Agent, request_id: RequestId) -> OneRequest:
    """End a request, and stop its unfinished tasks."""
    request = request_of(agent, request_id)
    services.cancel_request(request, by=agent.actor)
    return one_request(request)
