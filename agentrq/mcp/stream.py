"""The GET stream. It is fed from the database, so a push crosses processes and outlives a restart."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator
from contextlib import suppress

import anyio
from django.db import Error as DatabaseError

from agentrq.mcp.channel import notifications_of, offer_of
from agentrq.mcp.threads import in_thread
from foundation.leases import stopping
from foundation.llm.types import Json
from tasks.models import Push
from tasks.outside.presence import show_life
from tasks.outside.pushes import due_pushes
from tasks.outside.reservations import reserve_for_push
from tasks.runs import RunLost
from workspaces.sessions import Agent, beat_seconds, close_stream, keep_stream, open_stream

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.2
# Some pushes fall due by the clock alone, so it looks closely for a moment after a change, and now and then.
WATCHFUL_SECONDS = 1.5
KEEP_ALIVE = ": keep-alive\n\n"


class _Feed:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent
        self.stream_id = open_stream(agent)
        self._sent: list[int] = []
        self._pulse: int | None = None
        self._changed_at = self._looked_at = time.monotonic()
        self._beat_at = 0.0

    def poll(self) -> list[str] | None:
        """What to send now, or None once the token, the session or this stream has ended."""
        self._forget_sent()
        ours = self.agent.session_row.filter(
            stream_id=self.stream_id, is_closed=False, token__revoked_at=None
        )
        pulses = list(ours.values_list("token__workspace__pulse", flat=True))
        if not pulses:
            return None
        now, lines = time.monotonic(), []
        if now - self._beat_at >= beat_seconds():
            keep_stream(self.agent, self.stream_id)
            show_life(self.agent)
            self._beat_at, lines = now, [KEEP_ALIVE]
        if pulses[0] != self._pulse:
            self._pulse, self._changed_at = pulses[0], now
        is_due = now - self._changed_at < WATCHFUL_SECONDS or now - self._looked_at >= WATCHFUL_SECONDS
        if self.agent.token.workspace_id and is_due:
            self._looked_at = now
            lines += [f"event: message\ndata: {json.dumps(each)}\n\n" for each in self._news()]
        return lines

    def close(self) -> None:
        close_stream(self.agent, self.stream_id)

    def _news(self) -> list[Json]:
        pushes = due_pushes(self.agent)
        client_name = self.agent.session.client_name if self.agent.session else ""
        news = [each for push in pushes for each in notifications_of(push, client_name)]
        with suppress(RunLost):
            if run := reserve_for_push(self.agent):
                news.append(offer_of(run))
        self._sent = [push.id for push in pushes]
        return news

    def _forget_sent(self) -> None:
        """Only now, a poll later, is the stream known to have stayed open after they were written to it."""
        if self._sent:
            Push.objects.filter(pk__in=self._sent).delete()
            self._sent = []


async def events(agent: Agent) -> AsyncIterator[str]:
    feed = await in_thread(lambda: _Feed(agent))
    try:
        while not stopping.is_set():
            try:
                lines = await in_thread(feed.poll)
            except DatabaseError as error:
                # Some clients never reopen a stream, so it stays open until the database is back.
                logger.warning("An MCP stream could not use the database: %s", error)
                lines = [KEEP_ALIVE]
                await asyncio.sleep(beat_seconds())
            if lines is None:
                return
            for line in lines:
                yield line
            # Soon after sending, so that little is sent twice if the stream then closes.
            await asyncio.sleep(POLL_SECONDS / 10 if lines else POLL_SECONDS)
    finally:
        with anyio.CancelScope(shield=True), suppress(DatabaseError):
            await in_thread(feed.close)
