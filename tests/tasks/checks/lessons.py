"""Lessons with checks, and how an output fared under them."""

from foundation.accounts.actors import COMMAND_LINE
from tests.team import fresh
from workspaces.memory.checks import Check
from workspaces.memory.services import add_lesson

SORRY, FINE = "Sorry, it is late. Regards", "It ships today. Regards"


def checked(workspace, text, **check):
    return add_lesson(workspace, text, by=COMMAND_LINE, check=Check.given(check)).item


def no_apologies(workspace):
    return checked(workspace, "Do not apologise.", kind="never", phrases=["sorry"])


def signs_off(workspace):
    return checked(workspace, "Sign off.", kind="closes", phrases=["Regards"])


def results(task):
    rows = fresh(task).output.check_results.order_by("id")
    return [(each.passed, each.was_caught) for each in rows]
