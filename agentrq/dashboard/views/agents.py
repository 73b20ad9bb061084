"""Connecting outside agents, and answering what they ask."""

from typing import Any

from django.contrib import messages
from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from agentrq.addresses import mcp_url
from agentrq.dashboard.forms.agents import ElicitationForm, TokenForm
from agentrq.dashboard.http import Request, back, get_workspace, is_unchanged, no_news, posted, show
from agentrq.dashboard.new_secrets import redirect_with_secret, take_secret
from foundation.accounts.actors import Role
from foundation.errors import Refused
from foundation.pages.forms import refusals_in
from tasks import permissions
from tasks.models import Elicitation, Permission
from tasks.outside.elicitations import answer_elicitation
from tasks.outside.permissions import disallow_tool
from workspaces.administration import set_runner
from workspaces.models import AgentSession, Token, Workspace
from workspaces.tokens import create_token, revoke_token


def connect(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    request.actor.require(Role.ADMIN, workspace.id)
    if is_unchanged(request, str(workspace.pulse)):
        return no_news()
    context = {"workspace": workspace, "cursor": str(workspace.pulse)}
    return _tokens_page(request, workspace, "workspaces/connect.html", context)


def supervisor(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    return _tokens_page(request, None, "settings/supervisor.html", {})


@require_POST
def choose_runner(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    runner = Workspace.Runner.EXTERNAL if "external" in request.POST else Workspace.Runner.BUILTIN
    set_runner(workspace, runner, by=request.actor)
    return redirect("connect", workspace.id)


@require_POST
def revoke(request: Request, token_id: str) -> HttpResponse:
    token = get_object_or_404(Token.objects.filter(request.actor.scope()), pk=token_id)
    revoke_token(token, by=request.actor)
    messages.success(request, f"Revoked {token.name}.")
    return back(request)


@require_POST
def disallow(request: Request, workspace_id: str, tool_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    disallow_tool(get_object_or_404(workspace.allowed_tools, pk=tool_id), by=request.actor)
    return redirect("connect", workspace.id)


@require_POST
def answer_permission(request: Request, permission_id: str) -> HttpResponse:
    permission = get_object_or_404(Permission.objects.filter(request.actor.scope()), pk=permission_id)
    decision = next(
        (each for each in permissions.Decision if each in request.POST), permissions.Decision.DENY
    )
    permissions.answer_permission(permission, decision, by=request.actor)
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
            return show(request, "tasks/elicitation.html", {"asked": asked, "form": form})
    except Refused as refusal:
        return show(request, "tasks/elicitation.html", {"asked": asked, "form": form}, refusal=str(refusal))
    return back(request, asked.run.task)


def _tokens_page(
    request: Request, workspace: Workspace | None, template: str, context: dict[str, Any]
) -> HttpResponse:
    in_force = Token.objects.filter(workspace=workspace, is_submit_only=False, revoked_at=None)
    form = TokenForm(posted(request), in_force)
    if form.is_valid():
        with refusals_in(form):
            secret = create_token(workspace=workspace, by=request.actor, **form.cleaned_data)
            return redirect_with_secret(request, request.path, secret)
    is_connected = Exists(AgentSession.objects.connected().filter(token=OuterRef("pk")))
    context |= {
        "form": form,
        "secret": take_secret(request),
        "url": mcp_url(request.build_absolute_uri("/"), workspace.id if workspace else None),
        "server_name": f"agentrq-{workspace.id}" if workspace else "agentrq",
        "tokens": in_force.annotate(is_connected=is_connected),
    }
    return show(request, template, context)
