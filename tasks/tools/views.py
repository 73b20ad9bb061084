"""The Tools tab: what a workspace's built-in agent may use."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from foundation.llm.client.quirks import NO_TOOLS
from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, is_unchanged, no_news, posted, show
from tasks.code.services import repository_of
from tasks.code.tools import CODE_TOOLS
from tasks.tools.catalog import CATALOG
from tasks.tools.forms import ServerForm
from tasks.tools.servers import services
from tasks.tools.servers.services import require_right
from tasks.tools.services import built_in_modes, possible_modes, set_tool_mode
from workspaces.shortcuts import get_workspace
from workspaces.tools.models import ToolMode, ToolServer


def tools(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    if is_unchanged(request, cursor := str(workspace.pulse)):
        return no_news()
    modes, model = built_in_modes(workspace), workspace.model_in_use
    shown = CATALOG if repository_of(workspace) else [tool for tool in CATALOG if tool not in CODE_TOOLS]
    context = {
        "workspace": workspace,
        "cursor": cursor,
        "built_in": [(tool, modes[tool.name], possible_modes(tool.name)) for tool in shown],
        "servers": workspace.tool_servers.prefetch_related("tools"),
        "every_mode": list(ToolMode),
        "model_without_tools": model if model and NO_TOOLS in model.quirks else None,
    }
    return show(request, "tasks/tools/tools.html", context)


@require_POST
def choose_mode(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    set_tool_mode(workspace, request.POST.getlist("tool"), request.POST.get("mode", ""), by=request.actor)
    return redirect("tools", workspace.id)


def attach_server(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    require_right(workspace.id, request.actor, is_command=False)
    form = ServerForm(posted(request), request.actor)
    if form.is_valid():
        with refusals_in(form):
            services.attach_server(workspace, form.cleaned_data["name"], form.settings(), by=request.actor)
            return redirect("tools", workspace.id)
    return show(request, "tasks/tools/server.html", {"workspace": workspace, "form": form})


def change_server(request: Request, server_id: str) -> HttpResponse:
    server = _get_server(request, server_id)
    require_right(server.workspace_id, request.actor, is_command=bool(server.command))
    form = ServerForm(posted(request), request.actor, server)
    if form.is_valid():
        with refusals_in(form):
            services.change_server(server, form.settings(), by=request.actor, check=form.check_version)
            return redirect("tools", server.workspace_id)
    return show(
        request, "tasks/tools/server.html", {"workspace": server.workspace, "server": server, "form": form}
    )


@require_POST
def list_again(request: Request, server_id: str) -> HttpResponse:
    server = _get_server(request, server_id)
    services.list_again(server, by=request.actor)
    return redirect("tools", server.workspace_id)


@require_POST
def remove_server(request: Request, server_id: str) -> HttpResponse:
    server = _get_server(request, server_id)
    services.remove_server(server, by=request.actor)
    messages.success(request, f"Removed {server}.")
    return redirect("tools", server.workspace_id)


def _get_server(request: Request, server_id: str) -> ToolServer:
    return get_object_or_404(ToolServer.objects.filter(request.actor.scope()), pk=server_id)
