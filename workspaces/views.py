"""The pages of a workspace's mission and settings."""

from itertools import zip_longest

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from foundation.accounts.actors import Role
from foundation.differences import differences
from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, back, page_of, parameter, posted, show
from workspaces import services
from workspaces.forms import MissionForm, NewWorkspaceForm, WorkspaceForm
from workspaces.models import Workspace
from workspaces.shortcuts import get_workspace

MISSIONS_A_PAGE = 10


def create(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    is_external = parameter(request, "runner") == Workspace.Runner.EXTERNAL
    form = NewWorkspaceForm(
        posted(request), initial={"runner": Workspace.Runner.EXTERNAL} if is_external else {}
    )
    if form.is_valid():
        with refusals_in(form):
            mission = form.cleaned_data["mission"]
            workspace = services.create_workspace(mission=mission, by=request.actor, **form.settings())
            return redirect("connect" if workspace.is_external else "inbox", workspace.id)
    return show(request, "workspaces/new.html", {"form": form})


def mission(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    form = MissionForm(posted(request), initial={"mission": workspace.mission.text})
    if form.is_valid():
        with refusals_in(form):
            data = form.cleaned_data
            services.revise_mission(
                workspace, data["mission"], by=request.actor, reason=data["reason"], based_on=data["based_on"]
            )
            messages.success(request, "Saved. Runs that start from now on get this mission.")
            return redirect("mission", workspace.id)
    page = page_of(request, workspace.missions.all(), MISSIONS_A_PAGE)
    earlier = workspace.missions.filter(version__lt=page[0].version)[: len(page)]
    history = [
        (new, differences(old.text if old else new.text, new.text)) for new, old in zip_longest(page, earlier)
    ]
    context = {"workspace": workspace, "form": form, "page": page, "history": history}
    return show(request, "workspaces/mission.html", context)


def configure(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    request.actor.require(Role.ADMIN, workspace.id)
    form = WorkspaceForm(posted(request), saved=lambda: WorkspaceForm.values_of(workspace))
    if form.is_valid():
        with refusals_in(form):
            services.configure_workspace(
                workspace, by=request.actor, check=form.check_version, **form.settings()
            )
            messages.success(request, "Saved.")
            return redirect("workspace_settings", workspace.id)
        workspace.refresh_from_db()
    return show(request, "workspaces/settings.html", {"workspace": workspace, "form": form})


@require_POST
def pause(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    services.set_paused(workspace, "resume" not in request.POST, by=request.actor)
    return back(request, workspace)


@require_POST
def archive(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    services.set_archived(workspace, "restore" not in request.POST, by=request.actor)
    return redirect(workspace)
