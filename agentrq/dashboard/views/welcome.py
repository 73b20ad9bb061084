from django.http import HttpResponse
from django.shortcuts import redirect

from agentrq.dashboard.http import Request
from agentrq.dashboard.views.chat_models import page_with_models
from agentrq.starters import add_starters, starters
from workspaces.models import Workspace


def welcome(request: Request) -> HttpResponse:
    if "starters" in request.POST:
        add_starters(request.POST.getlist("starter"), by=request.actor)
        return redirect("control_room")
    taken = Workspace.objects.active().values_list("name", flat=True)
    return page_with_models(request, "welcome.html", {"starters": starters(), "taken": taken})
