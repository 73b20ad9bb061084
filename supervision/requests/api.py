"""The MCP tools and REST routes of requests."""

from collections.abc import Sequence
from typing import Annotated

from django.http import HttpResponse
from ninja import Query, Router
from pydantic import Field

from foundation.api.paging import Limit, Offset, Paged, page_after, page_of
from foundation.api.schemas import DOWNLOAD, missing
from foundation.api.tools import Toolbox, Wait
from foundation.pages.http import download
from supervision.plans import services as plan_services
from supervision.requests import models, runner, services
from supervision.requests.holds import holds_of_requests
from supervision.requests.models import RequestFile
from supervision.requests.schemas import (
    Acceptance,
    OneRequest,
    PlanApproval,
    Request,
    RequestFilters,
    RequestId,
    RequestRow,
    Requests,
    RequestSummary,
    WorkerChoice,
    one_request,
)
from supervision.requests.shortcuts import request_of, requests_of, visible_request
from tasks.files.models import Attachment, StoredFile
from tasks.shortcuts import in_states, may_read, with_reference
from workspaces.schemas import WorkspaceId
from workspaces.shortcuts import visible_workspace, workspace_of
from workspaces.tokens.auth import Bearer, Call, Kind
from workspaces.tokens.sessions import Agent

tools = Toolbox("requests")
router = Router(tags=["Requests"], by_alias=True)

LONGEST_WAIT_SECONDS = 300


class RequestRows(Paged):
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
        return (
            one_request(request)
            if models.Request.objects.filter(pk=request.pk, think_at=None).exists()
            else None
        )

    if wait_seconds and request.is_thinking:
        return Wait(wait_seconds, if_thought_through, lambda: one_request(request))
    return one_request(request)


@tools.tool(read_only=True)
def list_requests(
    agent: Agent, open_only: bool = False, limit: Limit = 25, offset: Offset = 0
) -> RequestRows:
    """List requests, newest first."""
    rows = models.Request.objects.visible_to(agent.actor).briefly()
    page, next_offset = page_of(rows.filter(ended_at=None) if open_only else rows, offset, limit)
    holds = holds_of_requests(page)
    return RequestRows(
        requests=[RequestRow.of(each, holds[each.id]) for each in page], next_offset=next_offset
    )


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


@router.get("/requests", response=Requests, auth=Bearer(Kind.SUBMIT_ONLY))
def list_requests_route(request: Call, filters: Query[RequestFilters]) -> Requests:
    """Newest first, without their briefs, steps and answers."""
    matching = in_states(filters.state, models.Request.State.values) & with_reference(filters.reference)
    page, cursor = page_after(requests_of(request).filter(matching).briefly(), filters)
    holds = holds_of_requests(page)
    items = [RequestSummary.listed(request, each, holds[each.id]) for each in page]
    return Requests(items=items, next_cursor=cursor)


@router.get("/requests/{id}", response=Request, auth=Bearer(Kind.SUBMIT_ONLY))
def get_request_route(request: Call, id: str) -> Request:
    """With its steps and its answer. To wait for a result, poll this until it has an outcome."""
    return Request.of(request, visible_request(request, id))


@router.post("/requests/{id}/choose-worker", response=Request)
def choose_worker_route(request: Call, id: str, body: WorkerChoice) -> Request:
    """Give a request that has not started to one worker, with no plan. The router learns from it."""
    services.choose_worker(
        visible_request(request, id), visible_workspace(request, body.workspace), by=request.actor
    )
    return get_request_route(request, id)


@router.post("/requests/{id}/approve-plan", response=Request)
def approve_plan(request: Call, id: str, body: PlanApproval) -> Request:
    """Start a proposed plan."""
    plan_services.approve_plan(visible_request(request, id), by=request.actor, version=body.plan_version)
    return get_request_route(request, id)


@router.post("/requests/{id}/accept", response=Request)
def accept_answer_route(request: Call, id: str, body: Acceptance) -> Request:
    """Accept an answered request's answer, which ends it."""
    services.accept_answer(visible_request(request, id), by=request.actor, version=body.answer_version)
    return get_request_route(request, id)


@router.post("/requests/{id}/cancel", response=Request)
def cancel_request_route(request: Call, id: str) -> Request:
    """End a request, and stop its unfinished tasks."""
    services.cancel_request(visible_request(request, id), by=request.actor)
    return get_request_route(request, id)


@router.get("/files/{id}", openapi_extra=DOWNLOAD, auth=Bearer(Kind.WORKER, Kind.SUBMIT_ONLY))
def download_file(request: Call, id: str) -> HttpResponse:
    """A file of an output, or an attachment of a task or a request."""
    file = _file_of(request, id)
    if file is None:
        raise missing("file")
    return download(file.filename, file.content)


def _file_of(call: Call, file_id: str) -> StoredFile | None:
    if file := Attachment.objects.filter(call.actor.scope("task__workspace_id"), pk=file_id).first():
        return file if may_read(call, file.task) else None
    return RequestFile.objects.filter(request__in=requests_of(call), pk=file_id).first()
