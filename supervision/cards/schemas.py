"""Cards as MCP and REST return them. Neither can confirm one."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Self

from pydantic import Field

from foundation.api.schemas import From, Link, Schema
from supervision.cards import models


class CardDetail(Schema):
    label: str
    text: str
    before: Annotated[str | None, Field(description="The text that it would replace.")]


class Card(Schema):
    id: str
    kind: Annotated[str, Field(description="teach, retire, new_worker, mission, pause, budget or schedule.")]
    title: Annotated[str, Field(description="What it would change.")]
    details: list[CardDetail]
    workspace_id: str | None
    state: Annotated[str, Field(description="waiting, confirmed or dismissed. Only a person decides.")]
    confirmer: Annotated[str, Field(description="Who can confirm it.")]
    decided_by: Annotated[str | None, From("decided_by_name")]
    decided_at: datetime | None
    url: Link
    result_url: Annotated[str | None, Field(description="The page of what confirming it changed.")]

    @classmethod
    def of(cls, card: models.Card, link: Callable[[str], str]) -> Self:
        """Describe a card. `link` turns a path into an address."""
        result_url = link(card.result_path) if card.result_path else None
        return cls.read(
            card, details=card.change.details(), url=link(card.get_absolute_url()), result_url=result_url
        )
