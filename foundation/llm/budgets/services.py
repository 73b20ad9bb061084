"""Setting the limits of the account, a workspace or a request."""

from decimal import Decimal

from django.db import transaction
from django.utils import timezone

from foundation.accounts.actors import Actor, ActorKind, Role
from foundation.accounts.models import audit
from foundation.database.versions import VersionCheck, any_version
from foundation.errors import NotAllowed, Refused
from foundation.llm.budgets.amounts import Limits
from foundation.llm.models import Budget, BudgetWait

MOST_TOKENS = 10**13
MOST_DOLLARS = 10**8
SMALLEST_AMOUNT = Decimal("0.0001")


def open_request_budget(request_id: str, asked: Limits, *, by: Actor) -> Budget:
    """Create a request's budget. The admin's defaults apply where nothing is asked."""
    asked = checked_limits(asked)
    defaults = Budget.objects.of(Budget.Scope.NEW_REQUESTS).limits
    limits = asked.filled_from(defaults)
    if (field := _raised_field(defaults, limits)) and not _may_raise(by):
        raise Refused(f"A request gets at most {defaults}, unless an admin asks for more.", field=field)
    return Budget.objects.create(
        scope=Budget.Scope.REQUEST,
        subject_id=request_id,
        owner_id=by.id,
        token_limit=limits.tokens,
        dollar_limit=limits.dollars,
    )


@transaction.atomic
def set_limits(budget: Budget, limits: Limits, *, by: Actor, check: VersionCheck = any_version) -> Budget:
    """Change a budget's limits. Earlier spend counts, and calls under way keep what they have reserved."""
    _require_access(budget, by)
    limits = checked_limits(limits)
    budget = _locked(budget)
    check()
    if _raised_field(budget.limits, limits) and not _may_raise(by):
        raise NotAllowed(f"Only a person who is an admin can raise or remove a limit. It is {budget.limits}.")
    budget.token_limit, budget.dollar_limit = limits.tokens, limits.dollars
    budget.save(update_fields=["token_limit", "dollar_limit"])
    audit(by, "set_limits", budget.subject_id, scope=budget.scope, limits=str(limits))
    # After the commit, so that no wait is locked while a budget is.
    transaction.on_commit(
        lambda: BudgetWait.objects.filter(budget=budget).update(check_at=timezone.now()), robust=True
    )
    return budget


@transaction.atomic
def lower_limits(budget: Budget, limits: Limits, *, by: Actor) -> Budget:
    """Set the limits that are given, and leave the others as they are."""
    return set_limits(budget, limits.filled_from(_locked(budget).limits), by=by)


def forget_waits(request_id: str) -> None:
    """Drop the supervisor's calls for this request that found no room, since it no longer wants them."""
    BudgetWait.objects.filter(request_id=request_id, task_id="").delete()


def _locked(budget: Budget) -> Budget:
    rows = Budget.objects.select_for_update(no_key=True)
    return rows.get_or_create(scope=budget.scope, subject_id=budget.subject_id)[0]


def _require_access(budget: Budget, by: Actor) -> None:
    if budget.scope == Budget.Scope.WORKSPACE:
        by.require(Role.ADMIN, budget.subject_id)
    elif not (budget.owner_id and budget.owner_id == by.id and by.is_reviewer):
        by.require_account_admin()


def _may_raise(by: Actor) -> bool:
    return by.is_admin and by.kind == ActorKind.PERSON


def _raised_field(old: Limits, new: Limits) -> str:
    if old.tokens is not None and (new.tokens is None or new.tokens > old.tokens):
        return "token_limit"
    if old.dollars is not None and (new.dollars is None or new.dollars > old.dollars):
        return "dollar_limit"
    return ""


def checked_limits(limits: Limits) -> Limits:
    if limits.tokens is not None and not 0 <= limits.tokens <= MOST_TOKENS:
        raise Refused(f"A limit on tokens must be from 0 to {MOST_TOKENS:,}.", field="token_limit")
    if (dollars := limits.dollars) is None:
        return limits
    if not (dollars.is_finite() and 0 <= dollars <= MOST_DOLLARS):
        raise Refused(f"A limit on money must be from $0 to ${MOST_DOLLARS:,}.", field="dollar_limit")
    if dollars != dollars.quantize(SMALLEST_AMOUNT):
        raise Refused("A limit on money has at most four decimal places.", field="dollar_limit")
    # Zero can be written with a sign, or with an exponent that PostgreSQL refuses.
    return Limits(limits.tokens, abs(dollars).quantize(SMALLEST_AMOUNT))
