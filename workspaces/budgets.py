"""Workspaces' budgets, and one notice in "Needs you" for each budget that is holding work up."""

from django.db import transaction
from django.db.models import QuerySet

from foundation.accounts.actors import Role
from foundation.llm.amounts import Use, month_start
from foundation.llm.models import Budget, BudgetWait
from foundation.prepared import prepared
from workspaces.model_notices import refresh_pages
from workspaces.models import Need, Workspace, Workspaces, lock_workspace
from workspaces.models.needs import subjects_of_needs
from workspaces.spending import charges_since


def budgets_of(workspaces: Workspaces) -> list[tuple[Workspace, Budget]]:
    """With `spent` and `waiting` read for all at once. An archived one is left out if it spent nothing."""
    spent = charges_since(month_start())
    stored = {budget.subject_id: budget for budget in Budget.objects.filter(scope=Budget.Scope.WORKSPACE)}
    waits = {wait.budget_id: wait for wait in BudgetWait.objects.most_telling_first().reverse()}
    pairs = []
    for workspace in workspaces:
        budget = stored.get(workspace.id) or Budget(scope=Budget.Scope.WORKSPACE, subject_id=workspace.id)
        budget.spent, budget.waiting = spent.get(workspace.id, Use()), waits.get(budget.id)
        if budget.spent.tokens or not workspace.archived_at:
            pairs.append((workspace, budget))
    return pairs


def account_budget() -> Budget:
    """For showing. Without a limit it keeps no total of its own, so `spent` is read from the subtotals."""
    budget = Budget.objects.of(Budget.Scope.ACCOUNT)
    budget.spent = sum(charges_since(month_start()).values(), Use())
    return budget


def sync_budget_notices() -> None:
    wanted, shown = set(_exhausted_ids()), set(subjects_of_needs(kind=Need.Kind.BUDGET))
    if wanted == shown:
        return
    Need.objects.filter(kind=Need.Kind.BUDGET).exclude(subject_id__in=wanted).delete()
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


@prepared
def _exhausted_ids() -> QuerySet[BudgetWait, str]:
    holding_up = BudgetWait.objects.filter(is_exhausted=True).exclude(budget=None)
    return holding_up.values_list("budget_id", flat=True).distinct()
