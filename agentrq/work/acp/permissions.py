"""Puts an agent's permission requests to the workspace, and gives the agent the answer for that one call."""

import asyncio
import uuid

from acp import schema

from agentrq.work.acp.tool_calls import ToolCall
from agentrq.work.connection import Connection
from agentrq.work.process import is_set_within
from foundation import limits
from tasks.outside.protocol import AskPermission, PermissionAnswer

# In case the push with the answer is lost.
ASK_AGAIN_SECONDS = 10
CANCELLED = schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))


class Permissions:
    def __init__(self, connection: Connection, task_id: str) -> None:
        self._connection, self._task_id = connection, task_id
        self._waiting: set[asyncio.Event] = set()
        self._is_closed = False

    @property
    def are_awaited(self) -> bool:
        return bool(self._waiting)

    async def ask(self, call: ToolCall) -> bool | None:
        """Whether the call is allowed, or None if the run ends first."""
        request = AskPermission(
            task_id=self._task_id,
            request_id=f"{self._task_id}-{uuid.uuid4().hex}",
            tool_name=call.tool_name,
            description=call.title[: limits.MESSAGE],
            input=call.exact_input[: limits.BRIEF + 1],
        )
        has_news = asyncio.Event()
        self._waiting.add(has_news)
        try:
            while not self._is_closed:
                has_news.clear()
                if answer := (await self._connection.request(request, PermissionAnswer)).answer:
                    return None if self._is_closed else answer == "allow"
                await is_set_within(has_news, ASK_AGAIN_SECONDS)
        finally:
            self._waiting.remove(has_news)
        return None

    def look_again(self) -> None:
        for has_news in self._waiting:
            has_news.set()

    def close(self) -> None:
        self._is_closed = True
        self.look_again()


def response_for(
    is_allowed: bool, options: list[schema.PermissionOption]
) -> schema.RequestPermissionResponse:
    """Choose the option that holds for once. An "always" would outlive the workspace's own rule."""
    kind = "allow_once" if is_allowed else "reject_once"
    for option in options:
        if option.kind == kind:
            chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
            return schema.RequestPermissionResponse(outcome=chosen)
    return CANCELLED
