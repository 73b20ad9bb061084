"""Finds the request that a page, a tool or a route names."""

from django.dispatch import receiver
from django.shortcuts import get_object_or_404

from foundation.api.errors import find_row
from foundation.pages.http import Request
from supervision.models import Redirect
from supervision.plans.models import Piece
from supervision.requests import models
from supervision.requests.models import RequestQuerySet
from tasks.models import Task
from tasks.shortcuts import may_read, tracing_submitter
from workspaces.tokens.auth import Call, Kind
from workspaces.tokens.sessions import Agent


def get_request(request: Request, request_id: str) -> models.Request:
    return get_object_or_404(models.Request.objects.visible_to(request.actor), pk=request_id)


def request_of(agent: Agent, request_id: str) -> models.Request:
    visible = models.Request.objects.visible_to(agent.actor)
    return find_row(visible, request_id, "request", "listRequests gives the ids.")


def requests_of(call: Call) -> RequestQuerySet:
    requests = models.Request.objects.visible_to(call.actor)
    return requests.filter(by_id=call.actor.id) if call.kind == Kind.SUBMIT_ONLY else requests


def visible_request(call: Call, request_id: str) -> models.Request:
    return find_row(requests_of(call).defer("embedding"), request_id, "request")


@receiver(tracing_submitter)
def _follows_from_own_work(call: Call, task: Task, **kwargs: object) -> bool:
    if Piece.objects.filter(task=task, step__request__in=requests_of(call)).exists():
        return True
    redirect = Redirect.objects.filter(target=task).select_related("source").first()
    return redirect is not None and may_read(call, redirect.source)
