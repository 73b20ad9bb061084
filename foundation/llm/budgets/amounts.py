"""Tokens and money as budgets count them, and the months over which they do."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields
from datetime import datetime, timedelta
from decimal import Decimal
from operator import add
from typing import Annotated, Any, Self

from django.db.models import Aggregate, Count, F, Q, QuerySet, Sum
from django.utils import timezone

# A cost has this many decimals.
_DECIMALS = 8
TOKENS = Sum(F("input_tokens") + F("output_tokens"), default=0)
COST = Sum("cost", default=0)
UNPRICED = Count("id", filter=Q(cost=None))


@dataclass(frozen=True)
class Limits:
    """The most tokens and money that may be spent. None is no limit."""

    tokens: int | None = None
    dollars: Decimal | None = None

    def __bool__(self) -> bool:
        return self.tokens is not None or self.dollars is not None

    def __str__(self) -> str:
        tokens = [] if self.tokens is None else [f"{self.tokens:,} tokens"]
        dollars = [] if self.dollars is None else [f"${self.plain_dollars}"]
        return " and ".join(tokens + dollars) or "no limit"

    @property
    def plain_dollars(self) -> str:
        """The exact amount, with cents at least."""
        return "" if self.dollars is None else f"{self.dollars:.4f}".removesuffix("0").removesuffix("0")

    def filled_from(self, other: "Limits") -> "Limits":
        return Limits(
            other.tokens if self.tokens is None else self.tokens,
            other.dollars if self.dollars is None else self.dollars,
        )


@dataclass(frozen=True)
class Totals:
    """Sums over model calls. Each field of a subclass is annotated with the aggregate that counts it."""

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(add, astuple(self), astuple(other)))

    @classmethod
    def of(cls, calls: QuerySet[Any]) -> Self:
        return cls(*calls.aggregate(**cls._aggregates()).values())

    @classmethod
    def by(cls, key: str, calls: QuerySet[Any]) -> dict[str, Self]:
        return {value: cls(*sums) for value, *sums in calls.values_list(key).annotate(**cls._aggregates())}

    def as_stored(self) -> dict[str, Any]:
        """Give the sums for a subtotal's JSON, with money as whole numbers."""
        return {n: round(v.scaleb(_DECIMALS)) if isinstance(v, Decimal) else v for n, v in vars(self).items()}

    @classmethod
    def from_stored(cls, sums: Mapping[str, Any]) -> Self:
        money = {each.name for each in fields(cls) if isinstance(each.default, Decimal)}
        return cls(**{n: Decimal(v).scaleb(-_DECIMALS) if n in money else v for n, v in sums.items()})

    @classmethod
    def _aggregates(cls) -> dict[str, Aggregate]:
        return {f"total_{name}": kind.__metadata__[0] for name, kind in cls.__annotations__.items()}


@dataclass(frozen=True)
class Use(Totals):
    """What counts against a budget."""

    tokens: Annotated[int, TOKENS] = 0
    dollars: Annotated[Decimal, COST] = Decimal(0)
    unpriced_calls: Annotated[int, UNPRICED] = 0


def month_start() -> datetime:
    """Return the start of this month, in UTC."""
    return timezone.now().replace(day=1, hour=0, minute=0, second=0, microsecond=0)


def next_month_start() -> datetime:
    return (month_start() + timedelta(days=32)).replace(day=1)
