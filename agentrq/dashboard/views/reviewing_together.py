import re

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from agentrq.dashboard.forms.tasks import WaitLimitForm
from agentrq.dashboard.http import Request, get_task, get_workspace, no_news, posted_workspace, show
from agentrq.dashboard.queue_pages import url_within
from foundation.accounts.actors import Role
from foundation.errors import NotAllowed, Refused
from foundation.ids import ID_PATTERN
from reviews.notes import usual_notes
from reviews.queue import reserving
from reviews.queue.waiting import DEFAULT_MINUTES, WaitLimits, set_wait_limit
from workspaces.models import Workspace


@require_POST
def skip(request: Request, task_id: str) -> HttpResponse:
    try:
        need = reserving.skip(get_task(request, task_id), by=request.actor)
    except Refused:
        # Somebody has judged it, and moving on is still what was wanted.
        return redirect(url_within(request, "next_review"))
    return redirect(url_within(request, "next_review", after=need.id, skipped=task_id))


@require_POST
def take(request: Request, task_id: str) -> HttpResponse:
    reserving.take_over(get_task(request, task_id), by=request.actor)
    return redirect(url_within(request, "review", task_id))


@require_POST
def reservation(request: Request, task_id: str) -> HttpResponse:
    """The review page's script says that it is in use, or that it is being left."""
    task = get_task(request, task_id)
    request.actor.require(Role.REVIEWER, task.workspace_id)
    page_id = request.POST.get("page_id", "")
    if not re.fullmatch(ID_PATTERN, page_id):
        raise Refused("This page is out of date. Load it again.")
    if "leave" in request.POST:
        reserving.leave(by=request.actor, page_id=page_id)
    else:
        reserving.reserve(task.id, by=request.actor, page_id=page_id)
    return no_news()


def notes(request: Request, workspace_id: str) -> HttpResponse:
    context = {"usual_notes": usual_notes(get_workspace(request, workspace_id).id)}
    return show(request, "review/_usual_notes.html", context)


def wait_limits(request: Request) -> HttpResponse:
    if not request.actor.is_admin:
        raise NotAllowed("Only an admin can set how long a task may wait.")
    if request.method == "POST":
        workspace = posted_workspace(request)
        form = WaitLimitForm(request.POST, saved=lambda: _saved_limit(request, workspace))
        set_wait_limit(workspace, form.minutes(), by=request.actor, check=form.check_version)
        messages.success(request, f"Saved for {workspace}.")
        return redirect("wait_limits")
    limits = WaitLimits.seen_by(request.actor)
    workspaces = Workspace.objects.visible_to(request.actor).active().only("name")
    context = {
        "rows": [(each, *WaitLimitForm.in_units(limits.minutes.get(each.id))) for each in workspaces],
        "units": WaitLimitForm.UNITS,
        "default_hours": DEFAULT_MINUTES // 60,
    }
    return show(request, "review/limits.html", context)


def _saved_limit(request: Request, workspace: Workspace) -> dict[str, object]:
    amount, unit = WaitLimitForm.in_units(WaitLimits.seen_by(request.actor).minutes.get(workspace.id))
    return {"amount": amount, "unit": unit}
