"""Sends what a command prints, or what an agent does, to the transcript in batches."""

import asyncio
from abc import ABC, abstractmethod

from agentrq.work.connection import Connection
from agentrq.work.process import is_set_within
from agentrq.work.screen import Screen
from foundation.text import Tail
from tasks.external.protocol import STEPS_A_REPORT, Done, ReportActivity, Step, TurnEnd

BATCH_CHARACTERS = 19_900
# The server keeps a run's first 500 batches. Slowing by this much after each makes them last for a day.
SLOWDOWN = 1.02
LONGEST_PAUSE = 600
# More than the server would keep.
UNSENT_STEPS = 2500


class Reporter(ABC):
    def __init__(self, connection: Connection, task_id: str) -> None:
        self._connection, self._task_id = connection, task_id
        self._pause = 1.0

    @abstractmethod
    def note(self, line: str) -> None:
        """Add a remark of our own."""

    @abstractmethod
    async def flush(self) -> None:
        """Send what has been added."""

    async def send_until(self, ended: asyncio.Event) -> None:
        while not await is_set_within(ended, self._pause):
            await self.flush()
        await self.flush()


class Log(Reporter):
    """Lines of text."""

    def __init__(self, connection: Connection, task_id: str) -> None:
        super().__init__(connection, task_id)
        # Those that add to it. They hold lines back until they are asked.
        self.screens: list[Screen] = []
        self._unsent = Tail(BATCH_CHARACTERS)

    def add(self, text: str) -> None:
        self._unsent.add(text)

    def note(self, line: str) -> None:
        self.add(f"\n[agentrq work] {line}\n")

    async def flush(self) -> None:
        for screen in self.screens:
            screen.settle()
        if text := self._unsent.take():
            await self._connection.call("reportProgress", taskId=self._task_id, text=text)
            self._pause = min(self._pause * SLOWDOWN, LONGEST_PAUSE)


class Activity(Reporter):
    """An agent's steps, and a line about what it is doing now."""

    def __init__(self, connection: Connection, task_id: str) -> None:
        super().__init__(connection, task_id)
        self.run_id = self.draft = self._sent_draft = ""
        self._unsent: list[Step | TurnEnd] = []
        self._offset, self._sending = 0, asyncio.Lock()

    def add(self, step: Step | TurnEnd) -> None:
        if len(self._unsent) < UNSENT_STEPS or isinstance(step, TurnEnd):
            self._unsent.append(step)

    def note(self, line: str) -> None:
        self.add(Step(kind="note", text=line[:BATCH_CHARACTERS]))

    async def flush(self) -> None:
        async with self._sending:
            while self._unsent or self.draft != self._sent_draft:
                steps, draft = self._unsent[:STEPS_A_REPORT], self.draft
                report = ReportActivity(
                    task_id=self._task_id, run_id=self.run_id, offset=self._offset, steps=steps, draft=draft
                )
                await self._connection.request(report, Done)
                del self._unsent[: len(steps)]
                self._offset, self._sent_draft = self._offset + len(steps), draft
                if not self._unsent:
                    return
