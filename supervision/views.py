"""Moves a task, and shows and sets budgets: the account's, a workspace's, a request's and a task's."""

from typing import Any

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_GET, require_POST

from foundation.accounts.actors import Actor
from foundation.llm.budgets.services import set_limits
from foundation.llm.budgets.spend import is_priced
from foundation.llm.forms import LimitsForm
from foundation.llm.models import Budget, BudgetWait, ChatModel
from foundation.pages.forms import refusals_in
from foundation.pages.http import Request, back, posted, show
from supervision import services
from supervision.requests import models
from supervision.requests.shortcuts import get_request
from tasks.shortcuts import get_task
from workspaces.models import Workspace
from workspaces.rollups.queries import account_budget, budgets_of
from workspaces.shortcuts import get_workspace, posted_workspace


@require_POST
def move(request: Request, task_id: str) -> HttpResponse:
    task = get_task(request, task_id)
    workspace = posted_workspace(request)
    moved = services.move_task(task, workspace, by=request.actor)
    messages.success(request, f"Moved “{task.title}” to {workspace}.")
    return back(request, moved)


def account(request: Request) -> HttpResponse:
    request.actor.require_account_admin()
    budget, defaults = account_budget(), Budget.objects.of(Budget.Scope.NEW_REQUESTS)
    context = {
        "budget": budget,
        "defaults": defaults,
        "workspaces": budgets_of(Workspace.objects.all()),
        "unpriced": [model for model in ChatModel.objects.all() if not is_priced(model)],
    }
    changed = defaults if request.POST.get("scope") == defaults.scope else budget
    return _page(request, "supervision/budgets/account.html", changed, context)


def of_workspace(request: Request, workspace_id: str) -> HttpResponse:
    workspace = get_workspace(request, workspace_id)
    budget, model = Budget.objects.of(Budget.Scope.WORKSPACE, workspace.id), workspace.model_in_use
    context = {
        "workspace": workspace,
        "budget": budget,
        "account_limits": Budget.objects.of(Budget.Scope.ACCOUNT).limits,
        "unpriced": [model] if model and not workspace.is_external and not is_priced(model) else [],
    }
    return _page(request, "supervision/budgets/workspace.html", budget, context)


def of_request(request: Request, request_id: str) -> HttpResponse:
    subject = get_request(request, request_id)
    if subject.budget is None:
        raise Http404
    context = {"subject": subject, "budget": subject.budget}
    return _page(request, "supervision/budgets/request.html", subject.budget, context)


@require_GET
def of_task(request: Request, task_id: str) -> HttpResponse:
    """Lead to the budget that the task is waiting for, or else to its workspace's."""
    task = get_task(request, task_id)
    wait = BudgetWait.objects.filter(task_id=task.id).most_telling_first().first()
    if wait and wait.budget and _can_open(request.actor, wait.budget):
        return redirect(wait.budget)
    return redirect("workspace_budget", task.workspace_id)


def _can_open(actor: Actor, budget: Budget) -> bool:
    if budget.scope == Budget.Scope.REQUEST:
        return models.Request.objects.visible_to(actor).filter(budget=budget).exists()
    return actor.is_account_admin


def _page(request: Request, template: str, budget: Budget, context: dict[str, Any]) -> HttpResponse:
    form = LimitsForm(posted(request), saved=lambda: _saved_limits(budget))
    if form.is_valid():
        with refusals_in(form):
            set_limits(budget, form.limits(), by=request.actor, check=form.check_version)
            messages.success(request, f"Saved: {form.limits()}.")
            return back(request, budget)
    return show(request, template, context | {"form": form, "refused": budget if form.errors else None})


def _saved_limits(budget: Budget) -> dict[str, Any]:
    limits = Budget.objects.of(Budget.Scope(budget.scope), budget.subject_id).limits
    return {"token_limit": limits.tokens, "dollar_limit": limits.dollars}
