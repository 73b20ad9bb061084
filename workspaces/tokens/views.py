"""The pages that make and revoke tokens."""

from typing import Any

from django.contrib import messages
from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from foundation.accounts.actors import Role
from foundation.addresses import mcp_url, public_url
from foundation.api.errors import PREFIX
from foundation.pages.forms import refusals_in
from foundation.pages.http import (
    Request,
    back,
    is_unchanged,
    no_news,
    posted,
    redirect_with_secret,
    show,
    take_secret,
)
from foundation.text import slug_of
from workspaces.models import Workspace
from workspaces.shortcuts import get_workspace
from workspaces.tokens.forms import SubmitTokenForm, TokenForm
from workspaces.tokens.models import AgentSession, Token
from workspaces.tokens.services import create_token, revoke_token, token_with


def api_tokens(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    in_force = Token.objects.filter(is_submit_only=True, revoked_at=None)
    form = SubmitTokenForm(posted(request), in_force)
    if form.is_valid():
        with refusals_in(form):
            secret = create_token(by=request.actor, is_submit_only=True, **form.cleaned_data)
            return redirect_with_secret(request, request.path, secret)
    secret = take_secret(request)
    token = token_with(secret)
    workspace = (token and token.workspace) or Workspace.objects.lasting().first()
    context = {
        "form": form,
        "secret": secret,
        "tokens": in_force.select_related("workspace"),
        "base": public_url(request.build_absolute_uri("/"), PREFIX),
        "slug": slug_of(workspace.name) or workspace.id if workspace else "WORKSPACE",
    }
    return show(request, "workspaces/tokens/api.html", context)


def connect(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    request.actor.require(Role.ADMIN, workspace.id)
    if is_unchanged(request, str(workspace.pulse)):
        return no_news()
    context = {"workspace": workspace, "cursor": str(workspace.pulse)}
    return _tokens_page(request, workspace, "workspaces/tokens/connect.html", context)


def supervisor(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    return _tokens_page(request, None, "workspaces/tokens/supervisor.html", {})


@require_POST
def revoke(request: Request, token_id: str) -> HttpResponse:
    token = get_object_or_404(Token.objects.filter(request.actor.scope()), pk=token_id)
    revoke_token(token, by=request.actor)
    messages.success(request, f"Revoked {token.name}.")
    return back(request)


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
