"""The buttons beside a change: push it, leave it, or send it back to be brought up to date."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from foundation.errors import Refused
from foundation.pages.http import Request, back, parameter
from integrations.shipping import services
from tasks.models import Output


@require_POST
def push(request: Request, output_id: str) -> HttpResponse:
    output = _get_output(request, output_id)
    way = request.POST.get("way", "")
    if way == "leave":
        services.leave_change(output, by=request.actor)
    elif way in services.Way.values:
        services.push_change(output, by=request.actor, way=services.Way(way), past=parameter(request, "past"))
    else:
        raise Refused("This page is out of date. Load it again.")
    return back(request, output.task)


@require_POST
def update(request: Request, output_id: str) -> HttpResponse:
    output = _get_output(request, output_id)
    services.update_change(output, by=request.actor)
    messages.success(request, "Sent back to be brought up to date. That does not count against the worker.")
    return back(request, output.task)


def _get_output(request: Request, output_id: str) -> Output:
    visible = Output.objects.filter(request.actor.scope("task__workspace_id"))
    return get_object_or_404(visible.select_related("task"), pk=output_id)
