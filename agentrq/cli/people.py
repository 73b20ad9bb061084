"""`agentrq user`: for when no admin can log in, and for scripts."""

import sys

from django.conf import settings
from django.urls import reverse

from agentrq.cli.startup import prepare_database
from agentrq.cli.workspaces import workspace_with
from foundation.accounts.actors import COMMAND_LINE, Role
from foundation.accounts.models import User
from foundation.accounts.people import issue_password_link, set_password
from foundation.errors import Refused
from integrations.presence import web_address
from workspaces.members import invite


def list_people() -> None:
    prepare_database()
    for user in User.objects.order_by("username"):
        print(user.username, user.role, "active" if user.is_active else "deactivated", sep="\t")


def invite_person(username: str, role: str, workspace_names: list[str]) -> None:
    prepare_database()
    workspaces = list(set(map(workspace_with, workspace_names))) or None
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
    origin = settings.PUBLIC_URL or web_address()
    print((origin or "http://127.0.0.1:8000") + reverse("join", args=[secret]))
    if not origin:
        print("If the server is at another address, change the link or set AGENTRQ_URL.", file=sys.stderr)
