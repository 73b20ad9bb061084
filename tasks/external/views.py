"""The pages that answer what outside agents ask."""

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from foundation.errors import Refused
from foundation.pages.http import Request, back, posted, show
from tasks.external.forms import ElicitationForm
from tasks.external.models import Elicitation, Permission
from tasks.external.questions import answer_elicitation, disallow_tool
from tasks.shortcuts import note_answered
from tasks.tools import services
from tasks.tools.services import Decision
from workspaces.models import Workspace
from workspaces.services import set_runner
from workspaces.shortcuts import get_workspace


@require_POST
def choose_runner(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    runner = Workspace.Runner.EXTERNAL if "external" in request.POST else Workspace.Runner.BUILTIN
    set_runner(workspace, runner, by=request.actor)
    return redirect("connect", workspace.id)


@require_POST
def disallow(request: Request, workspace_id: str, tool_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    disallow_tool(get_object_or_404(workspace.allowed_tools, pk=tool_id), by=request.actor)
    return redirect("connect", workspace.id)


@require_POST
def answer_permission(request: Request, permission_id: str) -> HttpResponse:
    permission = get_object_or_404(Permission.objects.filter(request.actor.scope()), pk=permission_id)
    decision = next((each for each in Decision if each in request.POST), Decision.DENY)
    services.answer_permission(permission, decision, by=request.actor)
    return back(request)


def elicitation(request: Request, elicitation_id: str) -> HttpResponse:
    visible = Elicitation.objects.filter(request.actor.scope("run__workspace_id"))
    asked = get_object_or_404(visible, pk=elicitation_id)
    declines = "decline" in request.POST
    form = ElicitationForm(None if declines else posted(request), asked)
    try:
        if declines:
            answer_elicitation(asked, Elicitation.Action.DECLINE, {}, by=request.actor)
        elif form.is_valid():
            answer_elicitation(asked, Elicitation.Action.ACCEPT, form.content(), by=request.actor)
        else:
            return show(request, "tasks/external/elicitation.html", {"asked": asked, "form": form})
    except Refused as refusal:
        return show(
            request, "tasks/external/elicitation.html", {"asked": asked, "form": form}, refusal=str(refusal)
        )
    note_answered(request, asked.run.task)
    return back(request, asked.run.task)
