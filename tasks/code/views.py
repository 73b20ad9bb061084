"""The Code tab: a workspace's repository and its test command."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from foundation.accounts.actors import Role
from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, back, is_unchanged, no_news, posted, show
from tasks.code import services
from tasks.code.forms import CodeForm
from workspaces.shortcuts import get_workspace


def code(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    request.actor.require(Role.ADMIN, workspace.id)
    if is_unchanged(request, cursor := str(workspace.pulse)):
        return no_news()
    repository = services.repository_of(workspace)
    form = CodeForm(posted(request), workspace, repository, request.actor)
    if form.is_valid():
        with refusals_in(form):
            command = form.cleaned_data["test_command"]
            services.set_up_code(
                workspace, command, by=request.actor, check=form.check_version, **form.connection()
            )
            messages.success(request, "Saved.")
            return redirect("code", workspace.id)
    context = {"workspace": workspace, "cursor": cursor, "repository": repository, "form": form}
    return show(request, "tasks/code/code.html", context)


@require_POST
def fetch(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    services.fetch_again(workspace, by=request.actor)
    messages.success(request, "Fetching the repository.")
    return back(request, reverse("code", args=[workspace.id]))


@require_POST
def disconnect(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    services.disconnect_repository(workspace, by=request.actor)
    messages.success(request, "Disconnected the repository. Tasks keep their changes.")
    return redirect("code", workspace.id)
