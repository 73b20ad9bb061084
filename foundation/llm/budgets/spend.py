"""What a call costs, and what calls add up to."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from typing import Annotated

from django.db.models import Count, Q, QuerySet, Sum

from foundation.llm.budgets.amounts import COST, TOKENS, UNPRICED, Totals
from foundation.llm.models import ChatModel, ModelCall
from foundation.llm.servers import PRESETS
from foundation.llm.types import Usage

# Nobody can host these, so behind a gateway they still cost their list price.
_CLOSED_MODELS = re.compile(r"gpt-\d|o\d|claude-|gemini-")
# Both OpenAI and Anthropic charge a quarter more for input that they write to their cache.
_CACHE_WRITE_SURCHARGE = Decimal("0.25")


@dataclass(frozen=True)
class Spend(Totals):
    """What work took, as reports show it."""

    calls: Annotated[int, Count("id")] = 0
    tokens: Annotated[int, TOKENS] = 0
    cost: Annotated[Decimal, COST] = Decimal(0)
    seconds: Annotated[float, Sum("seconds")] = 0
    unpriced_calls: Annotated[int, UNPRICED] = 0
    estimated_calls: Annotated[int, Count("id", filter=Q(is_estimated=True))] = 0
    cached_tokens: Annotated[int, Sum("cached_tokens")] = 0
    saved: Annotated[Decimal, Sum("saved")] = Decimal(0)


def cost_of(usage: Usage, model: ChatModel) -> Decimal | None:
    """Price a call as the provider says that it charged, or else by its tokens. None if that is unknown."""
    return _price_of(usage, model) if usage.billed is None else usage.billed


def saved_by_cache(usage: Usage, model: ChatModel) -> Decimal:
    if not (usage.cached_tokens or usage.cache_write_tokens):
        return Decimal(0)
    uncached = _price_of(replace(usage, cached_tokens=0, cache_write_tokens=0), model)
    return (uncached or 0) - (_price_of(usage, model) or Decimal(0))


def _price_of(usage: Usage, model: ChatModel) -> Decimal | None:
    if model.input_price is not None and model.output_price is not None:
        read = usage.input_tokens - usage.cached_tokens + usage.cache_write_tokens * _CACHE_WRITE_SURCHARGE
        cached = usage.cached_tokens * (
            model.input_price if model.cached_price is None else model.cached_price
        )
        return (read * model.input_price + cached + usage.output_tokens * model.output_price) / 1_000_000
    if is_self_hosted(model) or not usage.input_tokens + usage.output_tokens:
        return Decimal(0)
    price = _list_price(usage, model.name, model.base_url)
    if price is None and _CLOSED_MODELS.match(model.name):
        return _list_price(usage, model.name, None)
    return price


def is_self_hosted(model: ChatModel) -> bool:
    return model.is_local or (model.preset in PRESETS and PRESETS[model.preset].self_hosted)


def is_priced(model: ChatModel) -> bool:
    return cost_of(Usage(1, 1, 0), model) is not None


def spend_by(field: str, calls: QuerySet[ModelCall]) -> dict[str, Spend]:
    """Add up what real work took. A replay is no part of a worker's record, so only budgets count it."""
    return Spend.by(field, calls.exclude(purpose=ModelCall.Purpose.REPLAY))


def spend_on_task(task_id: str, until: datetime | None = None) -> Spend:
    """Add up a task's work and automatic reviews. Distilling a lesson is the workspace's cost."""
    calls = ModelCall.objects.filter(task_id=task_id).exclude(purpose=ModelCall.Purpose.LEARNING)
    return spend_by("task_id", calls.filter(created_at__lt=until) if until else calls).get(task_id, Spend())


def _list_price(usage: Usage, name: str, base_url: str | None) -> Decimal | None:
    import genai_prices  # Slow to import, and not needed until a first call has been made.

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=min(usage.cached_tokens, usage.input_tokens),
        cache_write_tokens=usage.cache_write_tokens,
    )
    try:
        return genai_prices.calc_price(tokens, name, provider_api_url=base_url).total_price
    except (LookupError, ValueError):
        return None
