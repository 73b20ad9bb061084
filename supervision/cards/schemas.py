"""Cards as MCP and REST return them. Neither can confirm one."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field

from foundation.accounts.actors import Actor
from foundation.addresses import public_url
from foundation.api.schemas import From, Link, Schema
from supervision.cards import models
from supervision.requests.models import Request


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
    def all_of(cls, request: Request, reader: Actor, origin: str) -> list[Self]:
        """Describe the cards that the reader may see. `origin` is the address by which they came."""
        return [
            cls.read(
                card,
                details=card.change.details(),
                url=public_url(origin, card.get_absolute_url()),
                result_url=public_url(origin, card.result_path) if card.result_path else None,
            )
            for card in models.cards_of(request, reader)
        ]
