from django.http import HttpResponse
from ninja import Query, Router

from foundation.api.paging import page_after
from foundation.api.schemas import DOWNLOAD, missing
from foundation.pages.http import download
from supervision.plans import services as plan_services
from supervision.requests import models, services
from supervision.requests.holds import holds_of_requests
from supervision.requests.models import RequestFile
from supervision.requests.schemas import (
    Acceptance,
    PlanApproval,
    Request,
    RequestFilters,
    Requests,
    RequestSummary,
    WorkerChoice,
)
from supervision.requests.shortcuts import requests_of, visible_request
from tasks.files.models import Attachment, StoredFile
from tasks.shortcuts import in_states, may_read, with_reference
from workspaces.shortcuts import visible_workspace
from workspaces.tokens.auth import Bearer, Call, Kind

router = Router(tags=["Requests"], by_alias=True)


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
    return Request.of(request, visible_request(request, id))


@router.post("/requests/{id}/choose-worker", response=Request)
def choose_worker(request: Call, id: str, body: WorkerChoice) -> Request:
    """Give a request that has not started to one worker, with no plan. The router learns from it."""
    services.choose_worker(
        visible_request(request, id), visible_workspace(request, body.workspace), by=request.actor
    )
    return get_request(request, id)


@router.post("/requests/{id}/approve-plan", response=Request)
def approve_plan(request: Call, id: str, body: PlanApproval) -> Request:
    """Start a proposed plan."""
    plan_services.approve_plan(visible_request(request, id), by=request.actor, version=body.plan_version)
    return get_request(request, id)


@router.post("/requests/{id}/accept", response=Request)
def accept_answer(request: Call, id: str, body: Acceptance) -> Request:
    """Accept an answered request's answer, which ends it."""
    services.accept_answer(visible_request(request, id), by=request.actor, version=body.answer_version)
    return get_request(request, id)


@router.post("/requests/{id}/cancel", response=Request)
def cancel_request(request: Call, id: str) -> Request:
    """End a request, and stop its unfinished tasks."""
    services.cancel_request(visible_request(request, id), by=request.actor)
    return get_request(request, id)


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
