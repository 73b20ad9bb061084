from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from agentrq.addresses import public_url
from agentrq.dashboard.forms.accounts import InvitationForm, PersonForm
from agentrq.dashboard.http import Request, page_of, posted, show
from agentrq.dashboard.new_secrets import redirect_with_secret, take_secret
from foundation.accounts.models import User
from foundation.accounts.people import LINK_LIFETIME, find_link, issue_password_link
from foundation.pages.forms import refusals_in
from workspaces.members import invite, set_access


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
    return show(request, "settings/people.html", {"form": form, "page": page_of(request, users, 50)})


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
    return show(request, "settings/person.html", {"form": form, "person": user})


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
        request, "settings/link.html", {"person": found.user, "link": link, "days": LINK_LIFETIME.days}
    )
