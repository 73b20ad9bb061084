"""The MCP tools and REST routes of requests."""

from collections.abc import Sequence
from typing import Annotated

from django.http import HttpResponse
from ninja import Query, Router
from pydantic import Field

from foundation.api.errors import missing
from foundation.api.paging import Limit, Offset, Paged, page_after, page_of
from foundation.api.schemas import DOWNLOAD
from foundation.api.tools import Toolbox, Wait
from foundation.pages.http import download
from foundation.text import storable
from supervision.plans import services as plan_services
from supervision.plans.progress import Plan
from supervision.requests import acceptance, models, questions, services
from supervision.requests.holds import holds_of_requests
from supervision.requests.models import RequestFile, RequestQuerySet
from supervision.requests.schemas import (
    Acceptance,
    OneRequest,
    PlanApproval,
    QuestionAnswer,
    Request,
    RequestFilters,
    RequestId,
    RequestRow,
    Requests,
    RequestSummary,
    WorkerChoice,
    one_request,
    whole_request,
)
from supervision.requests.shortcuts import request_of, requests_of, visible_request
from tasks.files.models import Attachment
from tasks.shortcuts import in_states, may_read, with_reference
from workspaces.schemas import WorkspaceId
from workspaces.shortcuts import visible_workspace, workspace_of
from workspaces.tokens.auth import Bearer, Call, Kind
from workspaces.tokens.sessions import Agent

tools = Toolbox("requests")
router = Router(tags=["Requests"], by_alias=True)

WaitSeconds = Annotated[
    float, Field(ge=0, le=300, description="Wait up to this long for the supervisor to finish thinking.")
]


class RequestRows(Paged):
    requests: list[RequestRow]


@tools.tool(read_only=True)
def list_requests(
    agent: Agent,
    open_only: bool = False,
    state: str = "",
    reference: str = "",
    limit: Limit = 25,
    offset: Offset = 0,
) -> RequestRows:
    """List requests, newest first."""
    rows = _matching(models.Request.objects.visible_to(agent.actor), state, reference)
    page, next_offset = page_of(rows.filter(ended_at=None) if open_only else rows, offset, limit)
    holds = holds_of_requests(page)
    listed = [RequestRow.of(each, holds[each.id]) for each in page]
    return RequestRows(requests=listed, next_offset=next_offset)


@router.get("/requests", response=Requests, auth=Bearer(Kind.SUBMIT_ONLY))
def list_requests_route(request: Call, filters: Query[RequestFilters]) -> Requests:
    """List requests, newest first, without their briefs, steps and answers."""
    page, cursor = page_after(_matching(requests_of(request), filters.state, filters.reference), filters)
    holds = holds_of_requests(page)
    items = [RequestSummary.linked(request, each, holds[each.id]) for each in page]
    return Requests(items=items, next_cursor=cursor)


@tools.tool(read_only=True)
def get_request(
    agent: Agent,
    id: RequestId,
    wait_seconds: WaitSeconds = 0,
) -> OneRequest | Wait:
    """Read a request: its state, steps and answer. If it is "unrouted", call chooseWorker; if "asking",
    followUp; if "proposed", approvePlan; if "answered", acceptAnswer or sendAnswerBack. While it is
    "running", judge its steps' tasks with reviewTask, and deal with stuck ones by resolvePiece."""
    request = request_of(agent, id)

    def is_thinking() -> bool:
        finding = models.SendBack.objects.filter(request=request).exclude(find_at=None)
        return (
            models.Request.objects.filter(pk=request.pk).exclude(think_at=None).exists() or finding.exists()
        )

    def once_decided() -> OneRequest | None:
        return None if is_thinking() else one_request(request, agent)

    if wait_seconds and is_thinking():
        return Wait(wait_seconds, once_decided, lambda: one_request(request, agent))
    return one_request(request, agent)


@router.get("/requests/{id}", response=Request, auth=Bearer(Kind.SUBMIT_ONLY))
def get_request_route(request: Call, id: str) -> Request:
    """Read a request, with its steps and its answer. To wait for a result, poll until it has an outcome."""
    return whole_request(request, visible_request(request, id))


@tools.tool()
def choose_worker(agent: Agent, request_id: RequestId, workspace_id: WorkspaceId) -> OneRequest:
    """Give a request that has not started to one worker, with no plan. The router learns from it."""
    request = request_of(agent, request_id)
    services.choose_worker(request, workspace_of(agent, workspace_id), by=agent.actor)
    return one_request(request)


@router.post("/requests/{id}/choose-worker", response=Request)
def choose_worker_route(request: Call, id: str, body: WorkerChoice) -> Request:
    """Give a request that has not started to one worker, with no plan. The router learns from it."""
    asked = visible_request(request, id)
    services.choose_worker(asked, visible_workspace(request, body.workspace), by=request.actor)
    return get_request_route(request, id)


@tools.tool()
def say_none_fits(agent: Agent, request_id: RequestId) -> OneRequest:
    """Say that no worker fits a request that needs one, or whose only task was rejected. It then waits, and
    counts towards a proposal for a new workspace."""
    request = request_of(agent, request_id)
    services.say_none_fits(request, by=agent.actor)
    return one_request(request)


@router.post("/requests/{id}/answer-question", response=Request, auth=Bearer(Kind.SUBMIT_ONLY))
def answer_question(request: Call, id: str, body: QuestionAnswer) -> Request:
    """Answer the question of a request that is "asking". The supervisor then plans."""
    questions.answer_question(visible_request(request, id), body.answer, by=request.actor)
    return get_request_route(request, id)


@router.post("/requests/{id}/approve-plan", response=Request)
def approve_plan(request: Call, id: str, body: PlanApproval) -> Request:
    """Start a proposed plan."""
    plan_services.approve_plan(visible_request(request, id), by=request.actor, version=body.plan_version)
    return get_request_route(request, id)


@tools.tool(destructive=True)
def accept_answer(
    agent: Agent,
    request_id: RequestId,
    answer_version: Annotated[str, Field(description="The one that you read. Do pass it.")] = "",
) -> OneRequest:
    """Accept an answered request's answer, which ends it."""
    request = request_of(agent, request_id)
    acceptance.accept_answer(request, by=agent.actor, version=answer_version)
    return one_request(request)


@router.post("/requests/{id}/accept", response=Request)
def accept_answer_route(request: Call, id: str, body: Acceptance) -> Request:
    """Accept an answered request's answer, which ends it."""
    acceptance.accept_answer(visible_request(request, id), by=request.actor, version=body.answer_version)
    return get_request_route(request, id)


@tools.tool(destructive=True)
def send_answer_back(
    agent: Agent,
    request_id: RequestId,
    note: str,
    piece_ids: Annotated[Sequence[str], Field(description="The pieces to revise with the note.")] = (),
    more_steps: Annotated[
        bool | None,
        Field(description="Have more steps planned instead. The default for a plan, except from a model."),
    ] = None,
) -> OneRequest:
    """Send an answer back. Without pieceIds or more steps, a one-worker request is revised, but a plan is
    not yet: getRequest's `sendBack` then shows the pieces concerned. Confirm with the note and pieceIds."""
    request = request_of(agent, request_id)
    if more_steps is None:
        # A program that knows nothing of `sendBack` would never confirm, and its note would be lost.
        more_steps = not (agent.is_model or piece_ids or Plan(request).is_single_task)
    acceptance.send_answer_back(request, note, piece_ids, by=agent.actor, more_steps=more_steps)
    return one_request(request)


@tools.tool(destructive=True)
def cancel_request(agent: Agent, request_id: RequestId) -> OneRequest:
    """End a request, and stop its unfinished tasks."""
    request = request_of(agent, request_id)
    services.cancel_request(request, by=agent.actor)
    return one_request(request)


@router.post("/requests/{id}/cancel", response=Request)
def cancel_request_route(request: Call, id: str) -> Request:
    """End a request, and stop its unfinished tasks."""
    services.cancel_request(visible_request(request, id), by=request.actor)
    return get_request_route(request, id)


@router.get("/files/{id}", openapi_extra=DOWNLOAD, auth=Bearer(Kind.WORKER, Kind.SUBMIT_ONLY))
def download_file(request: Call, id: str) -> HttpResponse:
    """Download a file of an output, or an attachment of a task or a request."""
    attachment = Attachment.objects.filter(request.actor.scope("task__workspace_id"), pk=id).first()
    file = attachment or RequestFile.objects.filter(request__in=requests_of(request), pk=id).first()
    if file is None or (attachment and not may_read(request, attachment.task)):
        raise missing("file")
    return download(file.filename, file.content)


def _matching(rows: RequestQuerySet, states: str, reference: str) -> RequestQuerySet:
    matching = in_states(states, models.Request.State.values) & with_reference(storable(reference))
    return rows.filter(matching).briefly()
