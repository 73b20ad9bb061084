"""The pages for signing in and for managing people."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import authenticate, login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from foundation.accounts.models import User
from foundation.accounts.services import (
    LINK_GONE,
    LINK_LIFETIME,
    find_link,
    issue_password_link,
    redeem_link,
    set_password,
)
from foundation.addresses import public_url
from foundation.errors import Refused
from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, page_of, posted, redirect_with_secret, show, take_secret
from workspaces.members.forms import (
    ChangePasswordForm,
    FirstAdminForm,
    InvitationForm,
    NewPasswordForm,
    PersonForm,
)
from workspaces.members.services import actor_for, invite, set_access
from workspaces.models import Workspace


class Login(LoginView):
    template_name = "workspaces/members/login.html"

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        return super().get_context_data(needs_setup=not User.objects.exists(), **context)


@login_not_required
def follow_link(request: Request, secret: str) -> HttpResponse:
    link = find_link(secret)
    if link is None:
        return render(
            request,
            "agentrq/dashboard/error.html",
            {"title": "This link no longer works", "advice": LINK_GONE},
            status=404,
        )
    form = (NewPasswordForm if link.user else FirstAdminForm)(posted(request))
    if form.is_valid():
        with refusals_in(form):
            data = form.cleaned_data
            user = redeem_link(link, password=data["password"], username=data.get("username", ""))
            login(request, user, "django.contrib.auth.backends.ModelBackend")
            is_starting = actor_for(user).is_account_admin and not Workspace.objects.exists()
            return redirect("welcome" if is_starting else "home")
    return show(request, "workspaces/members/link.html", {"form": form, "person": link.user})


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
    return show(request, "workspaces/members/account.html", {"form": form})


def people(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    if page := _link_page(request):
        return page
    form = InvitationForm(posted(request))
    if form.is_valid():
        with refusals_in(form):
            secret = invite(form.cleaned_data["username"], by=request.actor, **form.access())
            return redirect_with_secret(request, request.path, secret)
    users = User.objects.order_by("-is_active", "username").prefetch_related("memberships__workspace")
    return show(
        request, "workspaces/members/people.html", {"form": form, "page": page_of(request, users, 50)}
    )


def person(request: Request, user_id: str) -> HttpResponse:
    request.actor.require_account_admin()
    user = get_object_or_404(User, pk=user_id)
    if page := _link_page(request):
        return page
    form = PersonForm(posted(request), saved=lambda: PersonForm.values_of(User.objects.get(pk=user.pk)))
    if form.is_valid():
        with refusals_in(form):
            is_active = form.cleaned_data["is_active"]
            set_access(user, by=request.actor, is_active=is_active, check=form.check_version, **form.access())
            messages.success(request, f"Saved {user.username}.")
            return redirect("home" if user.id == request.actor.id else "people")
    return show(request, "workspaces/members/person.html", {"form": form, "person": user})


@require_POST
def password_link(request: Request, user_id: str) -> HttpResponse:
    request.actor.require_account_admin()
    user = get_object_or_404(User, pk=user_id)
    secret = issue_password_link(user, by=request.actor)
    return redirect_with_secret(request, reverse("person", args=[user.id]), secret)


def _link_page(request: Request) -> HttpResponse | None:
    secret = take_secret(request)
    if not (secret and (found := find_link(secret))):
        return None
    link = public_url(request.build_absolute_uri("/"), reverse("join", args=[secret]))
    return show(
        request,
        "workspaces/members/password_link.html",
        {"person": found.user, "link": link, "days": LINK_LIFETIME.days},
    )
