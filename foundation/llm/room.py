"""Whether a call fits its budgets, and how long an answer they can pay for."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import ROUND_CEILING, Decimal
from functools import cached_property

from foundation.llm import images
from foundation.llm.amounts import Limits, Use
from foundation.llm.models import Budget, ChatModel
from foundation.llm.spend import cost_of
from foundation.llm.types import Json, Usage

# For what a server adds to a prompt: its chat template, and its own words about tools.
FRAMING_TOKENS = 256
LEAST_OUTPUT = 256
USUAL_OUTPUT = 16_384
_STORED_AMOUNT = Decimal("0.00000001")


@dataclass(frozen=True)
class Demand:
    """What a call could take. Its answer is capped somewhere between the two outputs."""

    model: ChatModel
    input_tokens: int
    least_output: int
    most_output: int

    @classmethod
    def of(cls, model: ChatModel, body: Json, longest: int, cut_at: int) -> "Demand":
        """`cut_at` is the cap that the last answer ran into, or 0."""
        # No token is shorter than a byte, whatever the tokenizer.
        text = json.dumps(images.without_image_data(body), ensure_ascii=False, separators=(",", ":"))
        size = len(text.encode(errors="replace")) + images.MOST_TOKENS * images.count_images(body)
        least, most = max(LEAST_OUTPUT, 2 * cut_at), max(USUAL_OUTPUT, 4 * cut_at)
        return cls(model, size + FRAMING_TOKENS, min(least, longest), min(most, longest))

    def worst_case(self, output: int) -> Use:
        reading, each = self._prices
        dollars = (reading + each * output).quantize(_STORED_AMOUNT, ROUND_CEILING)
        return Use(self.input_tokens + output, dollars)

    def output_within(self, limits: Limits, used: Use) -> int:
        """The longest answer that the rest of the limits pays for; negative if not even the prompt."""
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
        """Of the prompt, and of each token of the answer. An unknown price counts as nothing."""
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
    """The cap for the answer. Only real spend lowers it: it is better to wait than to be cut off."""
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
