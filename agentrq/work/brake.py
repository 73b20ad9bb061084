"""Slows the worker while its command keeps failing, so that an expired login cannot fail a whole inbox."""

import asyncio
import time

from agentrq.work.console import Console

TOLERATED = 5
FIRST_PAUSE = 15
LONGEST_PAUSE = 600


class Brake:
    def __init__(self, console: Console) -> None:
        self._console, self._failures, self._until = console, 0, 0.0

    def note_success(self) -> None:
        self._failures, self._until = 0, 0.0

    def note_failure(self) -> None:
        self._failures += 1
        if self._failures >= TOLERATED:
            pause = min(FIRST_PAUSE << (self._failures - TOLERATED), LONGEST_PAUSE)
            self._until = time.monotonic() + pause
            self._console.say(f"{self._failures} tasks failed in a row. Waiting {pause} s before the next.")

    async def wait(self) -> None:
        # In steps, since a task that is still running may succeed meanwhile.
        while time.monotonic() < self._until:
            await asyncio.sleep(1)
