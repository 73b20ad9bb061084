from ninja import Query, Router

from agentrq.api.access import Bearer, Call, Kind
from agentrq.api.filters import in_states, with_reference
from agentrq.api.finding import request_of, requests_of, workspace_of
from agentrq.api.paging import page_after
from agentrq.api.routing import field_names
from agentrq.api.schemas.requests import (
    Acceptance,
    NewRequest,
    PlanApproval,
    Request,
    RequestFilters,
    Requests,
    RequestSummary,
    WorkerChoice,
)
from agentrq.holds import holds_of_requests
from agentrq.mcp.arguments import limits_of
from integrations.intake import take_request
from supervision import models
from supervision.plans import editing
from supervision.requests import answers, submitting

router = Router(tags=["Requests"], by_alias=True)


@router.post("/requests", response={201: Request}, auth=Bearer(Kind.SUBMIT_ONLY))
@field_names({"text": "brief"})
def create_request(request: Call, body: NewRequest) -> Request:
    """Ask the supervisor for something. It routes it to one worker, or proposes a plan for several."""
    new = submitting.NewRequest(
        text=body.brief,
        title=body.title,
        files=body.files(),
        planning=models.Request.Planning(body.planning),
        limits=limits_of(body.token_limit, body.dollar_limit),
        origin=body.origin(),
    )
    return get_request(request, take_request(new, by=request.actor, supersede=body.supersede).id)


@router.get("/requests", response=Requests, auth=Bearer(Kind.SUBMIT_ONLY))
def list_requests(request: Call, filters: Query[RequestFilters]) -> Requests:
    """Newest first, without their briefs, steps and answers."""
    matching = in_states(filters.state, models.Request.State.values) & with_reference(filters.reference)
    page, cursor = page_after(requests_of(request).filter(matching).briefly(), filters)
    holds = holds_of_requests(page)
    items = [RequestSummary.listed(request, each, holds[each.id]) for each in page]
    return Requests(items=items, next_cursor=cursor)


@router.get("/requests/{id}", response=Request, auth=Bearer(Kind.SUBMIT_ONLY))
def get_request(request: Call, id: str) -> Request:
    """With its steps and its answer. To wait for a result, poll this until it has an outcome."""
    return Request.of(request, request_of(request, id))


@router.post("/requests/{id}/choose-worker", response=Request)
def choose_worker(request: Call, id: str, body: WorkerChoice) -> Request:
    """Give a request that has not started to one worker, with no plan. The router learns from it."""
    submitting.choose_worker(request_of(request, id), workspace_of(request, body.workspace), by=request.actor)
    return get_request(request, id)


@router.post("/requests/{id}/approve-plan", response=Request)
def approve_plan(request: Call, id: str, body: PlanApproval) -> Request:
    """Start a proposed plan."""
    editing.approve_plan(request_of(request, id), by=request.actor, version=body.plan_version)
    return get_request(request, id)


@router.post("/requests/{id}/accept", response=Request)
def accept_answer(request: Call, id: str, body: Acceptance) -> Request:
    """Accept an answered request's answer, which ends it."""
    answers.accept_answer(request_of(request, id), by=request.actor, version=body.answer_version)
    return get_request(request, id)


@router.post("/requests/{id}/cancel", response=Request)
def cancel_request(request: Call, id: str) -> Request:
    """End a request, and stop its unfinished tasks."""
    submitting.cancel_request(request_of(request, id), by=request.actor)
    return get_request(request, id)
