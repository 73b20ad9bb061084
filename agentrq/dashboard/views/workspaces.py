from itertools import zip_longest

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from agentrq.cards import SPEND_DAYS, card_of
from agentrq.dashboard import task_filters
from agentrq.dashboard.curve_charts import curve_charts
from agentrq.dashboard.forms.workspaces import MissionForm, NewWorkspaceForm, WorkspaceForm
from agentrq.dashboard.http import (
    Request,
    back,
    get_workspace,
    is_unchanged,
    no_news,
    page_of,
    parameter,
    posted,
    show,
)
from foundation.accounts.actors import Role
from foundation.pages.forms import refusals_in
from reviews.agreement import judge_records, unconfirmed_approvals
from reviews.autonomy import approvals_needed, autonomy_of
from reviews.differences import differences
from reviews.models import Verdict
from reviews.sampling import tally_of
from reviews.scorecards import WINDOW, with_teachings
from tasks.models import Priority
from tasks.states import State
from workspaces import administration
from workspaces.models import Workspace

PAGE_SIZE = 50
MISSIONS_A_PAGE = 10


def create(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    is_external = parameter(request, "runner") == Workspace.Runner.EXTERNAL
    form = NewWorkspaceForm(
        posted(request), initial={"runner": Workspace.Runner.EXTERNAL} if is_external else {}
    )
    if form.is_valid():
        with refusals_in(form):
            mission = form.cleaned_data["mission"]
            workspace = administration.create_workspace(form.settings(), mission=mission, by=request.actor)
            return redirect("connect" if workspace.is_external else "inbox", workspace.id)
    return show(request, "workspaces/new.html", {"form": form})


def inbox(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    if is_unchanged(request, str(workspace.pulse)):
        return no_news()
    tasks = task_filters.filtered_tasks(request).filter(workspace=workspace).briefly()
    tasks = tasks.in_turn() if parameter(request, "state") == State.QUEUED else tasks.order_by("-created_at")
    context = {
        "workspace": workspace,
        "cursor": str(workspace.pulse),
        "failures": workspace.tasks.count_failures(),
        "page": page_of(request, tasks, PAGE_SIZE),
        "states": task_filters.STATES,
        "priorities": [(str(value), label) for value, label in Priority.choices[::-1]],
        "is_filtered": task_filters.is_filtered(request),
    }
    return show(request, "workspaces/inbox.html", context)


def mission(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    form = MissionForm(posted(request), initial={"mission": workspace.mission.text})
    if form.is_valid():
        with refusals_in(form):
            data = form.cleaned_data
            administration.revise_mission(
                workspace, data["mission"], by=request.actor, reason=data["reason"], based_on=data["based_on"]
            )
            messages.success(request, "Saved. Runs that start from now on get this mission.")
            return redirect("mission", workspace.id)
    page = page_of(request, workspace.missions.all(), MISSIONS_A_PAGE)
    earlier = workspace.missions.filter(version__lt=page[0].version)[: len(page)]
    history = [
        (new, differences(old.text if old else new.text, new.text)) for new, old in zip_longest(page, earlier)
    ]
    context = {"workspace": workspace, "form": form, "page": page, "history": history}
    return show(request, "workspaces/mission.html", context)


def scorecard(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    standing = Verdict.objects.standing().filter(workspace=workspace)
    shows_judge = parameter(request, "by") == "supervisor"
    chosen = standing.automatic() if shows_judge else standing.deliberate()
    page = page_of(request, chosen.select_related("task").defer("task__brief"), PAGE_SIZE)
    context = {
        "workspace": workspace,
        "card": card_of(workspace),
        "page": page,
        "verdicts": with_teachings(list(page)),
        "shows_judge": shows_judge,
        "judge": judge_records([workspace.id])[workspace.id],
        "can_spot_check": unconfirmed_approvals(request.actor, workspace.id).exists(),
        "window": WINDOW,
        "spend_days": SPEND_DAYS,
        **(_progress(workspace) if page.number == 1 else {}),
    }
    return show(request, "workspaces/scorecard.html", context)


def configure(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    request.actor.require(Role.ADMIN, workspace.id)
    form = WorkspaceForm(posted(request), saved=lambda: WorkspaceForm.values_of(workspace))
    if form.is_valid():
        with refusals_in(form):
            administration.configure_workspace(
                workspace, form.settings(), by=request.actor, check=form.check_version
            )
            messages.success(request, "Saved.")
            return redirect("workspace_settings", workspace.id)
        workspace.refresh_from_db()
    return show(request, "workspaces/settings.html", {"workspace": workspace, "form": form})


@require_POST
def pause(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    administration.set_paused(workspace, "resume" not in request.POST, by=request.actor)
    return back(request, workspace)


@require_POST
def archive(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    administration.set_archived(workspace, "restore" not in request.POST, by=request.actor)
    return redirect(workspace)


def _progress(workspace: Workspace) -> dict[str, object]:
    autonomy = autonomy_of(workspace)
    return {
        "charts": curve_charts(workspace.id),
        "autonomy": autonomy,
        "approvals_needed": approvals_needed(autonomy),
        "tally": tally_of(workspace.id),
    }
