"""Corrects a request that was wrongly taken for work or for talk."""

from django.http import HttpResponse
from django.views.decorators.http import require_POST

from foundation.pages.http import Request, back
from supervision.requests.shortcuts import get_request
from supervision.talk import services


@require_POST
def give_to_supervisor(request: Request, request_id: str) -> HttpResponse:
    asked = get_request(request, request_id)
    services.give_to_supervisor(asked, by=request.actor)
    return back(request, asked)


@require_POST
def give_to_worker(request: Request, request_id: str) -> HttpResponse:
    asked = get_request(request, request_id)
    services.give_to_worker(asked, by=request.actor)
    return back(request, asked)
