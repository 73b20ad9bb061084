"""What workspaces have spent on models, over periods too long to add up call by call."""

from collections.abc import Collection
from dataclasses import asdict
from datetime import datetime
from decimal import Decimal
from typing import Any

from foundation.llm.amounts import Use
from foundation.llm.models import USE_OF_CALLS, ModelCall
from foundation.llm.spend import Spend, spend_by
from workspaces.ledgers import NEVER, Figures, Keys, Ledger, no_figures

# A cost has this many decimals, and a subtotal holds it as a whole number.
_DECIMALS = 8
_AMOUNTS = ("cost", "saved")


def spend_of(workspace_ids: Collection[str], start: datetime, end: datetime = NEVER) -> dict[str, Spend]:
    totals: dict[str, Any] = SPEND.total(start, end, workspace_ids)
    return {
        workspace_id: Spend(**{**sums, **{name: Decimal(sums[name]).scaleb(-_DECIMALS) for name in _AMOUNTS}})
        for workspace_id, sums in totals.items()
    }


def charges_since(start: datetime) -> dict[str, Use]:
    """What budgets count, replays included, by workspace. The supervisor's own calls are under no id."""
    return {
        key: Use(sums["tokens"], Decimal(sums["dollars"]).scaleb(-_DECIMALS), sums["unpriced_calls"])
        for key, sums in CHARGES.total(start).items()
    }


def _count_charges(start: datetime, end: datetime, _: Keys) -> Figures:
    calls: Any = ModelCall.objects.filter(created_at__gte=start, created_at__lt=end).values("workspace_id")
    figures = no_figures()
    for sums in calls.annotate(**USE_OF_CALLS):
        figures[sums.pop("workspace_id")].update(sums | {"dollars": round(sums["dollars"].scaleb(_DECIMALS))})
    return figures


def _count_spend(start: datetime, end: datetime, workspace_ids: Keys) -> Figures:
    calls, figures = ModelCall.objects.filter(created_at__gte=start, created_at__lt=end), no_figures()
    if workspace_ids is not None:
        calls = calls.filter(workspace_id__in=workspace_ids)
    for workspace_id, spend in spend_by("workspace_id", calls).items():
        sums = asdict(spend)
        figures[workspace_id].update(sums | {name: round(sums[name].scaleb(_DECIMALS)) for name in _AMOUNTS})
    return figures


SPEND = Ledger("spend", None, _count_spend)
CHARGES = Ledger("charges", None, _count_charges)
