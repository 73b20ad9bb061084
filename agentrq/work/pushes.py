"""Listens for the server's word that a task was stopped."""

from collections.abc import Callable, Sequence
from typing import Any

from mcp.client.extension import ClientExtension, NotificationBinding
from pydantic import BaseModel


class Stop(BaseModel):
    task_id: str


class Pushes(ClientExtension):
    identifier = "agentrq/work"

    def __init__(self, on_stop: Callable[[str], None]) -> None:
        self._on_stop = on_stop

    def notifications(self) -> Sequence[NotificationBinding[Any]]:
        method = "notifications/claude/channel/cancel"
        return [NotificationBinding(method=method, params_type=Stop, handler=self._stopped)]

    async def _stopped(self, stop: Stop) -> None:
        self._on_stop(stop.task_id)
