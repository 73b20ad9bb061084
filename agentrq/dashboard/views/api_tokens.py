"""Submit-only tokens, for CI and scripts."""

from django.http import HttpResponse

from agentrq.addresses import public_url
from agentrq.api.errors import PREFIX
from agentrq.dashboard.forms.agents import SubmitTokenForm
from agentrq.dashboard.http import Request, posted, show
from agentrq.dashboard.new_secrets import redirect_with_secret, take_secret
from foundation.pages.forms import refusals_in
from workspaces.models import Token, Workspace
from workspaces.slugs import slug_of
from workspaces.tokens import create_token, token_with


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
    return show(request, "integrations/api.html", context)
