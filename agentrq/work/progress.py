"""Sends what a command prints to the transcript, in batches."""

import asyncio

from agentrq.work.connection import Connection
from agentrq.work.process import is_set_within
from foundation.terminal import Tail

BATCH_CHARACTERS = 19_900
# The server keeps a run's first 500 batches. Slowing by this much after each makes them last for a day.
SLOWDOWN = 1.02
LONGEST_PAUSE = 600


class Progress:
    def __init__(self, connection: Connection, task_id: str) -> None:
        self._connection, self._task_id = connection, task_id
        self._unsent = Tail(BATCH_CHARACTERS)
        self._pause = 1.0

    def add(self, text: str) -> None:
        self._unsent.add(text)

    def note(self, line: str) -> None:
        self.add(f"\n[agentrq work] {line}\n")

    async def flush(self) -> None:
        if text := self._unsent.take():
            await self._connection.call("reportProgress", taskId=self._task_id, text=text)
            self._pause = min(self._pause * SLOWDOWN, LONGEST_PAUSE)

    async def send_until(self, ended: asyncio.Event) -> None:
        while not await is_set_within(ended, self._pause):
            await self.flush()
        await self.flush()
