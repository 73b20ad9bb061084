"""Listens for the server's word of a stop, a message, or the answer to a permission request."""

from collections.abc import Callable, Sequence
from typing import Any

from mcp.client.extension import ClientExtension, NotificationBinding
from pydantic import AliasChoices, AliasPath, BaseModel, Field

CHANNEL = "notifications/claude/channel"


class Push(BaseModel):
    """Only a hint: the job that it is for asks the server what has happened."""

    # A permission's id begins with its task's.
    subject: str = Field(validation_alias=AliasChoices("task_id", "request_id", AliasPath("meta", "chat_id")))


class Pushes(ClientExtension):
    identifier = "agentrq/work"

    def __init__(self, on_news: Callable[[str], None]) -> None:
        self._on_news = on_news

    def notifications(self) -> Sequence[NotificationBinding[Any]]:
        methods = (CHANNEL, f"{CHANNEL}/cancel", f"{CHANNEL}/permission")
        return [NotificationBinding(method=each, params_type=Push, handler=self._heard) for each in methods]

    async def _heard(self, push: Push) -> None:
        self._on_news(push.subject.partition("-")[0])
