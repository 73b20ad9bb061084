from typing import Any

from django.contrib import messages
from django.contrib.auth import authenticate, login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView
from django.http import HttpResponse
from django.shortcuts import redirect, render

from agentrq.dashboard.forms.accounts import ChangePasswordForm, FirstAdminForm, NewPasswordForm
from agentrq.dashboard.http import Request, posted, show
from foundation.accounts.models import User
from foundation.accounts.people import LINK_GONE, find_link, redeem_link, set_password
from foundation.errors import Refused
from foundation.pages.forms import refusals_in
from workspaces.members import actor_for
from workspaces.models import Workspace


class Login(LoginView):
    template_name = "accounts/login.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(needs_setup=not User.objects.exists(), **context)


@login_not_required
def follow_link(request: Request, secret: str) -> HttpResponse:
    link = find_link(secret)
    if link is None:
        return render(
            request, "error.html", {"title": "This link no longer works", "advice": LINK_GONE}, status=404
        )
    form = (NewPasswordForm if link.user else FirstAdminForm)(posted(request))
    if form.is_valid():
        with refusals_in(form):
            data = form.cleaned_data
            user = redeem_link(link, password=data["password"], username=data.get("username", ""))
            login(request, user, "django.contrib.auth.backends.ModelBackend")
            is_starting = actor_for(user).is_account_admin and not Workspace.objects.exists()
            return redirect("welcome" if is_starting else "home")
    return show(request, "accounts/link.html", {"form": form, "person": link.user})


def change_password(request: Request) -> HttpResponse:
    form = ChangePasswordForm(posted(request))
    if form.is_valid():
        with refusals_in(form):
            user = authenticate(request, username=request.actor.name, password=form.cleaned_data["current"])
            if not isinstance(user, User):
                raise Refused("This is not your current password.", field="current")
            set_password(user, form.cleaned_data["password"], by=request.actor)
            request.user = user
            update_session_auth_hash(request, user)
            messages.success(request, "Your password is changed, and your other logins have ended.")
            return redirect("account")
    return show(request, "accounts/account.html", {"form": form})
