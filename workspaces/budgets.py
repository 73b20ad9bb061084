"""Workspaces' budgets, and one notice in "Needs you" for each budget that is holding work up."""

from typing import Any

from django.db import transaction

from foundation.accounts.actors import Role
from foundation.llm.amounts import Use, month_start
from foundation.llm.models import USE_OF_CALLS, Budget, BudgetWait, ModelCall
from workspaces.model_notices import refresh_pages
from workspaces.models import Need, Workspace, Workspaces, lock_workspace


def budgets_of(workspaces: Workspaces) -> list[tuple[Workspace, Budget]]:
    """With `spent` and `waiting` read for all at once. An archived one is left out if it spent nothing."""
    calls: Any = ModelCall.objects.filter(created_at__gte=month_start()).values_list("workspace_id")
    spent = {key: Use(*totals) for key, *totals in calls.annotate(**USE_OF_CALLS)}
    stored = {budget.subject_id: budget for budget in Budget.objects.filter(scope=Budget.Scope.WORKSPACE)}
    waits = {wait.budget_id: wait for wait in BudgetWait.objects.most_telling_first().reverse()}
    pairs = []
    for workspace in workspaces:
        budget = stored.get(workspace.id) or Budget(scope=Budget.Scope.WORKSPACE, subject_id=workspace.id)
        budget.spent, budget.waiting = spent.get(workspace.id, Use()), waits.get(budget.id)
        if budget.spent.tokens or not workspace.archived_at:
            pairs.append((workspace, budget))
    return pairs


def sync_budget_notices() -> None:
    holding_up = BudgetWait.objects.filter(is_exhausted=True).exclude(budget=None)
    wanted = set(holding_up.values_list("budget_id", flat=True).distinct())
    notices = Need.objects.filter(kind=Need.Kind.BUDGET)
    shown = set(notices.values_list("subject_id", flat=True))
    if wanted == shown:
        return
    notices.exclude(subject_id__in=wanted).delete()
    for budget in Budget.objects.filter(pk__in=wanted - shown):
        _add_notice(budget)
    refresh_pages()


@transaction.atomic
def _add_notice(budget: Budget) -> None:
    notice = Need(kind=Need.Kind.BUDGET, subject_id=budget.id, owner_id=budget.owner_id, role=Role.ADMIN)
    if budget.scope == Budget.Scope.WORKSPACE:
        lock_workspace(budget.subject_id)
        notice.workspace = Workspace.objects.filter(pk=budget.subject_id).first()
    Need.objects.bulk_create([notice], ignore_conflicts=True)
