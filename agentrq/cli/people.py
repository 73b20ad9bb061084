"""`agentrq user`: for when no admin can log in, and for scripts."""

import sys

from django.conf import settings
from django.urls import reverse

from agentrq.addresses import public_url
from agentrq.cli.startup import prepare_database
from foundation.accounts.actors import COMMAND_LINE, Role
from foundation.accounts.models import User
from foundation.accounts.people import issue_password_link, set_password
from foundation.errors import Refused
from workspaces.members import invite
from workspaces.models import Workspace


def list_people() -> None:
    prepare_database()
    for user in User.objects.order_by("username"):
        print(user.username, user.role, "active" if user.is_active else "deactivated", sep="\t")


def invite_person(username: str, role: str, workspace_ids: list[str] | None) -> None:
    prepare_database()
    found = Workspace.objects.in_bulk(workspace_ids or [])
    if unknown := [each for each in workspace_ids or [] if each not in found]:
        raise Refused(f"There is no workspace with the id {unknown[0]}.")
    workspaces = list(found.values()) if workspace_ids else None
    _print_link(invite(username, by=COMMAND_LINE, role=Role(role), workspaces=workspaces))


def reset_password(username: str, stdin: bool) -> None:
    prepare_database()
    try:
        user = User.objects.get_by_natural_key(username)
    except User.DoesNotExist:
        raise Refused(f"There is nobody called {username}. `agentrq user list` shows who there is.") from None
    if stdin:
        set_password(user, sys.stdin.readline().rstrip("\r\n"), by=COMMAND_LINE)
    else:
        _print_link(issue_password_link(user, by=COMMAND_LINE))


def _print_link(secret: str) -> None:
    print(public_url("http://127.0.0.1:8000", reverse("join", args=[secret])))
    if not settings.PUBLIC_URL:
        print("If the server is at another address, change the link or set AGENTRQ_URL.", file=sys.stderr)
