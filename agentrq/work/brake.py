"""Slows or halts the worker while its command cannot work, to spare the rest of the inbox."""

import asyncio
import time

from agentrq.work.console import Console
from agentrq.work.errors import Fatal

TOLERATED = 5
FIRST_PAUSE = 15
LONGEST_PAUSE = 600
# Short, so that a task which somebody retries after raising the limit is soon taken.
PAUSE_AT_LIMIT = 60


class Brake:
    def __init__(self, console: Console) -> None:
        self._console, self._failures, self._until = console, 0, 0.0
        self._faults: asyncio.Queue[Fatal] = asyncio.Queue()

    def note_success(self) -> None:
        self._failures, self._until = 0, 0.0

    def note_failure(self) -> None:
        self._failures += 1
        if self._failures >= TOLERATED:
            pause = min(FIRST_PAUSE << (self._failures - TOLERATED), LONGEST_PAUSE)
            self._until = time.monotonic() + pause
            self._console.say(f"{self._failures} tasks failed in a row. Waiting {pause} s before the next.")

    def note_limit(self, seconds: float | None) -> None:
        self._until = time.monotonic() + min(seconds or PAUSE_AT_LIMIT, PAUSE_AT_LIMIT)

    def halt(self, fault: Fatal) -> None:
        self._faults.put_nowait(fault)

    async def until_halted(self) -> None:
        raise await self._faults.get()

    async def wait(self) -> None:
        # In steps, since a task that is still running may succeed meanwhile.
        while time.monotonic() < self._until:
            await asyncio.sleep(1)
