"""Reserves a call's worst case, and watches for room on behalf of the calls that found none."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import timedelta
from functools import cache

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from foundation.leases import holding, lease_end
from foundation.llm.amounts import next_month_start
from foundation.llm.models import Budget, Budgets, BudgetWait, ModelCall, Reservation
from foundation.llm.room import Demand, NoRoom, find_room
from foundation.llm.types import Failure, ModelError
from foundation.prepared import is_any_due

RETRY_SECONDS = 2
# For a change of prices. A change of limits is noticed at once.
RECHECK = timedelta(seconds=30)
# Unlike a task, the supervisor and distilling ask again by themselves for as long as they want to.
FORGOTTEN_AFTER = timedelta(minutes=10)


@dataclass(frozen=True)
class Caller:
    purpose: str
    workspace_id: str
    task_id: str
    request_id: str


class OverBudget(ModelError):
    """It has a `retry_after` only if other calls' reservations are all that is in the way."""

    def __init__(self, no_room: NoRoom) -> None:
        wait = None if no_room.is_exhausted else RETRY_SECONDS
        super().__init__(Failure.OVER_BUDGET, no_room.reason, retry_after=wait)
        self.is_exhausted = no_room.is_exhausted
        # An answer was paid for and then lost, as before a repair, so asking again is not free.
        self.has_cost = False


@contextmanager
def reserving(demand: Demand, caller: Caller, budget_id: str) -> Iterator[int]:
    """Gives the cap for the answer. Record the call before leaving. Raises OverBudget."""
    demand.worst_case(0)  # Loading the price list is slow, so it is done before anything is locked.
    with transaction.atomic():
        room = find_room(demand, _locked(Budget.objects.over(caller.workspace_id, budget_id)))
        if isinstance(room, int):
            worst = demand.worst_case(room)
            reservation = Reservation.objects.create(
                workspace_id=caller.workspace_id,
                budget_id=budget_id,
                tokens=worst.tokens,
                dollars=worst.dollars,
                lease_until=lease_end(),
            )
    if isinstance(room, NoRoom):
        # At a limit, a review goes to a person, so no notice may say that it waits.
        if caller.purpose != ModelCall.Purpose.JUDGING:
            _note_wait(demand, caller, budget_id, room)
        raise OverBudget(room)
    ours = Reservation.objects.filter(pk=reservation.pk)
    try:
        with holding(renew=lambda: bool(ours.update(lease_until=lease_end())), release=ours.delete):
            if caller.purpose != ModelCall.Purpose.WORK:
                BudgetWait.objects.filter(**asdict(caller)).delete()
            yield room
    finally:
        ours.delete()


def review_waits() -> None:
    """A task's wait that is over stays, without a budget, until the task has been resumed."""
    now = timezone.now()
    standing = cache(lambda budget: budget)
    budgets_over = cache(lambda *ids: [standing(budget) for budget in Budget.objects.over(*ids)])
    for wait in BudgetWait.objects.filter(check_at__lte=now).select_related("model").order_by("id"):
        unchanged = BudgetWait.objects.filter(pk=wait.pk, asked_at=wait.asked_at, check_at=wait.check_at)
        is_task = wait.purpose == ModelCall.Purpose.WORK
        no_room = _still_in_the_way(wait, budgets_over(wait.workspace_id, wait.request_budget_id))
        if not is_task and (no_room is None or wait.asked_at < now - FORGOTTEN_AFTER):
            unchanged.delete()
        elif no_room is None:
            unchanged.update(budget=None)
        elif no_room.is_exhausted or (no_room.budget.id, no_room.reason) != (wait.budget_id, wait.reason):
            unchanged.update(**_held_by(no_room))


def drop_lapsed_reservations() -> None:
    """Only for tidiness: a reservation stops counting when its lease ends."""
    if is_any_due(Reservation, "lease_until"):
        Reservation.objects.filter(lease_until__lte=Now()).delete()


def _locked(budgets: Budgets) -> list[Budget]:
    """Never with a workspace's lock held, and without blocking rows that only point at a budget."""
    rows = list(budgets.select_for_update(no_key=True))
    for budget in rows:
        budget.count_up()
    return rows


def _note_wait(demand: Demand, caller: Caller, budget_id: str, no_room: NoRoom) -> None:
    now = timezone.now()
    details = _held_by(no_room) | {
        "request_budget_id": budget_id,
        "model_id": demand.model.id,
        "input_tokens": demand.input_tokens,
        "least_output": demand.least_output,
        "most_output": demand.most_output,
        "least_dollars": demand.worst_case(demand.least_output).dollars,
        "asked_at": now,
        # The limit may have been raised since it was read.
        "check_at": now,
    }
    BudgetWait.objects.update_or_create(**asdict(caller), defaults=details)


def _held_by(no_room: NoRoom) -> dict[str, object]:
    now = timezone.now()
    return {
        "budget": no_room.budget,
        "is_exhausted": no_room.is_exhausted,
        "reason": no_room.reason,
        "check_at": min(now + RECHECK, next_month_start()) if no_room.is_exhausted else now,
    }


def _still_in_the_way(wait: BudgetWait, budgets: list[Budget]) -> NoRoom | None:
    if wait.model is None or wait.budget_id is None:
        return None
    demand = Demand(wait.model, wait.input_tokens, wait.least_output, wait.most_output)
    room = find_room(demand, budgets)
    if isinstance(room, NoRoom):
        return room
    # Counted as taken for this sweep, so that a request's steps do not all wake for the room of one.
    for budget in budgets:
        if budget.scope == Budget.Scope.REQUEST:
            budget.reserved += demand.worst_case(room)
    return None
