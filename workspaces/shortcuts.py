"""Finds the workspace that a page, a tool or a route names."""

from django.db.models import Q
from django.http import Http404

from foundation.api.errors import find_row, missing
from foundation.pages.http import Request
from foundation.text import storable
from workspaces.models import Workspace
from workspaces.queries import workspace_for
from workspaces.services import workspace_named
from workspaces.tokens.auth import Call
from workspaces.tokens.sessions import Agent


def get_workspace(request: Request, workspace_id: str) -> Workspace:
    if workspace := workspace_for(workspace_id, actor=request.actor).first():
        return workspace
    raise Http404


def posted_workspace(request: Request) -> Workspace:
    return get_workspace(request, storable(request.POST.get("workspace_id", "")))


def workspace_of(agent: Agent, workspace_id: str) -> Workspace:
    visible = Workspace.objects.visible_to(agent.actor)
    return find_row(visible, workspace_id, "workspace", "listWorkspaces gives the ids.")


def visible_workspace(call: Call, name: str) -> Workspace:
    if workspace := workspace_named(name, call.actor):
        return workspace
    raise missing("workspace")


def in_workspace(call: Call, name: str, field: str = "workspace") -> Q:
    return Q(**{field: visible_workspace(call, name).pk}) if name else Q()
