"""The pages of saved plans."""

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, posted, show
from supervision.merges import merge_targets
from supervision.plans.models import SavedPlan
from supervision.plans.progress import Plan
from supervision.requests.lifecycle import require_reviewer
from supervision.requests.services import require_may_ask
from supervision.requests.shortcuts import get_request
from supervision.saved_plans import services
from supervision.saved_plans.forms import RunPlanForm, SavePlanForm
from workspaces.models import Workspace


def plan_list(request: Request) -> HttpResponse:
    plans = services.saved_plans(request.actor)
    return show(request, "supervision/saved_plans/saved_plans.html", {"plans": plans})


def save(request: Request, request_id: str) -> HttpResponse:
    asked = get_request(request, request_id)
    require_reviewer(asked, request.actor)
    plan = Plan(asked)
    form = SavePlanForm(posted(request), plan)
    if form.is_valid():
        with refusals_in(form):
            try:
                kept = services.save_plan(asked, form.cleaned_data["name"], form.inputs(), by=request.actor)
            except services.UnclearPassages as unclear:
                form.ask_about(unclear.passages)
                raise
            messages.success(request, "Saved. Check below that nothing of this run is left in the briefs.")
            return redirect(kept)
    return show(request, "supervision/saved_plans/save.html", {"asked": asked, "plan": plan, "form": form})


def run(request: Request, plan_id: str) -> HttpResponse:
    kept = _get_plan(request, plan_id)
    form = RunPlanForm(posted(request), request.FILES or None, kept)
    if form.is_bound:
        require_may_ask(request.actor)
    if form.is_valid():
        with refusals_in(form):
            form.check_version()
            given, is_draft = form.answers(), form.cleaned_data["is_draft"]
            return redirect(services.run_saved_plan(kept, given, by=request.actor, is_draft=is_draft))
    named = [row["workspace_id"] for row in kept.steps]
    targets = merge_targets(named)
    workspaces = Workspace.objects.visible_to(request.actor).open().in_bulk([*named, *targets.values()])
    numbers = {row["id"]: number for number, row in enumerate(kept.steps, 1)}
    context = {
        "saved": kept,
        "form": form,
        "steps": [
            (
                row,
                workspaces.get(targets.get(row["workspace_id"], row["workspace_id"])),
                [numbers[each] for each in row["after"] if each in numbers],
            )
            for row in kept.steps
        ],
        "can_delete": services.may_change(kept, request.actor),
    }
    return show(request, "supervision/saved_plans/saved_plan.html", context)


@require_POST
def delete(request: Request, plan_id: str) -> HttpResponse:
    kept = _get_plan(request, plan_id)
    services.delete_saved_plan(kept, by=request.actor)
    messages.success(request, f"Deleted “{kept.name}”.")
    return redirect("saved_plans")


def _get_plan(request: Request, plan_id: str) -> SavedPlan:
    kept = get_object_or_404(SavedPlan, pk=plan_id)
    if not services.is_visible(kept, request.actor):
        raise Http404
    return kept
