"""Decides whether a call fits its budgets, reserves its worst case, and watches for room."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import timedelta
from decimal import ROUND_CEILING, Decimal
from functools import cache, cached_property

from django.db import transaction
from django.db.models.functions import Now
from django.utils import timezone

from foundation.database.leases import lease_end, leased
from foundation.database.prepared import is_any_due
from foundation.llm.budgets.amounts import Limits, Use, next_month_start
from foundation.llm.budgets.spend import cost_of
from foundation.llm.client.quirks import MOST_TOKENS, count_images, without_image_data
from foundation.llm.models import Budget, BudgetQuerySet, BudgetWait, ChatModel, ModelCall, Reservation
from foundation.llm.types import Failure, Json, ModelError, Usage

# For what a server adds to a prompt: its chat template, and its own words about tools.
FRAMING_TOKENS = 256
LEAST_OUTPUT = 256
USUAL_OUTPUT = 16_384
_STORED_AMOUNT = Decimal("0.00000001")
RETRY_SECONDS = 2
# For a change of prices. A change of limits is noticed at once.
RECHECK = timedelta(seconds=30)
# Unlike a task, the supervisor and distilling ask again by themselves for as long as they want to.
FORGOTTEN_AFTER = timedelta(minutes=10)


@dataclass(frozen=True)
class Demand:
    """What a call could take. Its answer is capped somewhere between the two outputs."""

    model: ChatModel
    input_tokens: int
    least_output: int
    most_output: int

    @classmethod
    def of(cls, model: ChatModel, body: Json, longest: int, cut_at: int) -> "Demand":
        """Size a request. `cut_at` is the cap that the last answer ran into, or 0."""
        # No token is shorter than a byte, whatever the tokenizer.
        text = json.dumps(without_image_data(body), ensure_ascii=False, separators=(",", ":"))
        size = len(text.encode(errors="replace")) + MOST_TOKENS * count_images(body)
        least, most = max(LEAST_OUTPUT, 2 * cut_at), max(USUAL_OUTPUT, 4 * cut_at)
        return cls(model, size + FRAMING_TOKENS, min(least, longest), min(most, longest))

    def worst_case(self, output: int) -> Use:
        reading, each = self._prices
        dollars = (reading + each * output).quantize(_STORED_AMOUNT, ROUND_CEILING)
        return Use(self.input_tokens + output, dollars)

    def output_within(self, limits: Limits, used: Use) -> int:
        """Find the longest answer that the rest of the limits pays for; negative if not even the prompt."""
        reading, each = self._prices
        output = self.most_output
        if limits.tokens is not None:
            output = min(output, limits.tokens - used.tokens - self.input_tokens)
        if limits.dollars is not None and (reading or each):
            left = limits.dollars - used.dollars - reading
            output = -1 if left < 0 else min(output, int(left / each)) if each else output
        return output

    @cached_property
    def _prices(self) -> tuple[Decimal, Decimal]:
        """The price of the prompt, and of each token of the answer. An unknown one counts as nothing."""
        reading, whole = (
            cost_of(Usage(self.input_tokens, output, 0), self.model) or Decimal(0) for output in (0, 1)
        )
        return reading, whole - reading


@dataclass(frozen=True)
class NoRoom:
    budget: Budget
    # Otherwise only other calls' reservations are in the way.
    is_exhausted: bool
    reason: str


def find_room(demand: Demand, budgets: Iterable[Budget]) -> int | NoRoom:
    """Find the cap for the answer. Only real spend lowers it: it is better to wait than to be cut off."""
    # Reservations first: a call that ends in between is then counted twice, and not missed.
    standings = [(budget, budget.reserved, budget.spent) for budget in budgets]
    cap = demand.most_output
    for budget, _, spent in standings:
        cap = min(cap, demand.output_within(budget.limits, spent))
        if cap < demand.least_output:
            return NoRoom(budget, True, _why_exhausted(demand, budget))
    for budget, reserved, spent in standings:
        if demand.output_within(budget.limits, spent + reserved) < cap:
            rest = f"The rest of the {_name(budget, budget.limits)} is reserved for calls that are under way."
            return NoRoom(budget, False, rest)
    return cap


def _why_exhausted(demand: Demand, budget: Budget) -> str:
    limits = Limits(tokens=budget.token_limit)
    if demand.output_within(limits, budget.spent) >= demand.least_output:
        limits = Limits(dollars=budget.dollar_limit)
    return f"The {_name(budget, limits)} has too little left for the next call."


def _name(budget: Budget, limits: Limits) -> str:
    return f"{budget.scope}'s budget of {limits}{' a month' if budget.is_monthly else ''}"


@dataclass(frozen=True)
class Caller:
    purpose: str
    workspace_id: str
    task_id: str
    request_id: str


class OverBudget(ModelError):
    """A budget has no room. It has a `retry_after` if only other calls' reservations are in the way."""

    def __init__(self, no_room: NoRoom) -> None:
        wait = None if no_room.is_exhausted else RETRY_SECONDS
        super().__init__(Failure.OVER_BUDGET, no_room.reason, retry_after=wait)
        self.is_exhausted = no_room.is_exhausted
        self.is_attempt = False


@contextmanager
def reserving(demand: Demand, caller: Caller, budget_id: str) -> Iterator[int]:
    """Reserve a call's worst case, and give its cap. Record the call before leaving. Raises OverBudget."""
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
        with leased(ours, "lease_until", release=ours.delete):
            if caller.purpose != ModelCall.Purpose.WORK:
                BudgetWait.objects.filter(**asdict(caller)).delete()
            yield room
    finally:
        ours.delete()


def review_waits() -> None:
    """End the waits that have found room. A task's stays, without a budget, until the task is resumed."""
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
    """Delete lapsed reservations, only for tidiness: they stop counting when their lease ends."""
    if is_any_due(Reservation, "lease_until"):
        Reservation.objects.filter(lease_until__lte=Now()).delete()


def _locked(budgets: BudgetQuerySet) -> list[Budget]:
    """Lock budgets, without blocking rows that only point at one. Never do so under a workspace's lock."""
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
