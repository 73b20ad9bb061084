"""Tokens and money as budgets count them, and the months over which they do."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from django.utils import timezone


@dataclass(frozen=True)
class Limits:
    """None is no limit."""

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
        """Exact, with cents at least."""
        return "" if self.dollars is None else f"{self.dollars:.4f}".removesuffix("0").removesuffix("0")

    def filled_from(self, other: "Limits") -> "Limits":
        return Limits(
            other.tokens if self.tokens is None else self.tokens,
            other.dollars if self.dollars is None else self.dollars,
        )


@dataclass(frozen=True)
class Use:
    tokens: int = 0
    dollars: Decimal = Decimal(0)
    unpriced_calls: int = 0

    def __add__(self, other: "Use") -> "Use":
        return Use(
            self.tokens + other.tokens,
            self.dollars + other.dollars,
            self.unpriced_calls + other.unpriced_calls,
        )


def month_start() -> datetime:
    """In UTC."""
    return timezone.now().replace(day=1, hour=0, minute=0, second=0, microsecond=0)


def next_month_start() -> datetime:
    return (month_start() + timedelta(days=32)).replace(day=1)
