"""Keeps one notice in "Needs you" for each model or budget that is holding work up."""

from django.db import transaction

from foundation.accounts.actors import Role
from foundation.llm.models import Budget, ChatModel, Duty
from workspaces.models import Workspace, lock_workspace
from workspaces.needs.models import Need
from workspaces.queries import exhausted_budget_ids, faulty_model_ids, subjects_of_needs

NO_MODEL = ""


def sync_model_notices() -> bool:
    """Keep a notice for each model that holds up a workspace or a duty. Return whether any changed."""
    wanted = _models_at_fault()
    if wanted == set(subjects_of_needs(kind=Need.Kind.MODEL)):
        return False
    Need.objects.filter(kind=Need.Kind.MODEL).exclude(subject_id__in=wanted).delete()
    Need.objects.bulk_create(
        [Need(kind=Need.Kind.MODEL, subject_id=model_id, role=Role.ADMIN) for model_id in wanted],
        ignore_conflicts=True,
    )
    refresh_pages()
    return True


def refresh_pages() -> None:
    # One row at a time: a single update would lock them all, in no fixed order.
    for workspace_id in Workspace.objects.active().values_list("id", flat=True):
        lock_workspace(workspace_id)


def _models_at_fault() -> set[str]:
    default, faulty = ChatModel.objects.default(), set(faulty_model_ids())
    if default and not faulty:
        return set()
    builtin = Workspace.objects.active().filter(runner=Workspace.Runner.BUILTIN)
    chosen = builtin.order_by().values_list("model_id", flat=True).distinct()
    in_use = {model_id or (default.id if default else NO_MODEL) for model_id in chosen}
    in_use |= set(Duty.objects.values_list("model_id", flat=True))
    in_use |= set(builtin.exclude(fallback_model=None).values_list("fallback_model_id", flat=True))
    # The supervisor waits for it.
    in_use |= {default.id} if default and default.is_down else set()
    return in_use & {NO_MODEL, *faulty}


def sync_budget_notices() -> None:
    wanted, shown = set(exhausted_budget_ids()), set(subjects_of_needs(kind=Need.Kind.BUDGET))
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
