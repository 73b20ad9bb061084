"""Between runs: removes the worktrees of tasks that have ended, and reports bases that have moved."""

import asyncio
import time
from contextlib import suppress

from agentrq.work.code.project import Project, off_loop
from agentrq.work.code.worktree import Worktree
from agentrq.work.connection import Connection
from agentrq.work.errors import Refusal
from foundation.git import GitError
from tasks.external.protocol import TASKS_A_QUESTION, Done, GetStanding, ReportDrift, Standing

ROUND_SECONDS = 5
# For what costs more: fetching, and looking again at a worktree that had to be kept.
SELDOM_SECONDS = 120


class Upkeep:
    def __init__(self, connection: Connection, project: Project, secret: str) -> None:
        self._connection, self._project, self._secret = connection, project, secret
        self._last_done: dict[str, float] = {}
        # By task: its commit and the tip of its base, as last reported.
        self._reported: dict[str, tuple[str, str]] = {}

    async def run(self) -> None:
        while True:
            try:
                await self._go_round()
            except (Refusal, GitError, OSError) as error:
                self._project.console.say_once(f"Could not look after the worktrees: {error}")
            await asyncio.sleep(ROUND_SECONDS)

    async def _go_round(self) -> None:
        worktrees = await off_loop(Worktree.all_of, self._project)
        asked = [task_id for each in worktrees for task_id in each.record.tasks]
        still_open, in_review = set[str](), dict[str, str]()
        for first in range(0, len(asked), TASKS_A_QUESTION):
            request = GetStanding(task_ids=asked[first : first + TASKS_A_QUESTION])
            standing = await self._connection.request(request, Standing)
            still_open.update(standing.open)
            in_review |= standing.in_review
        self._reported = {task_id: last for task_id, last in self._reported.items() if task_id in in_review}
        tips: dict[str, str] = {}
        for worktree in worktrees:
            tasks = worktree.record.tasks
            if still_open.isdisjoint(tasks) and self._is_due(str(worktree.folder)):
                await off_loop(self._remove, worktree)
            for task_id in in_review.keys() & tasks:
                # One branch's trouble must not keep the others from their turn.
                with suppress(Refusal, GitError):
                    await self._report_drift(worktree, task_id, in_review[task_id], tips)

    def _is_due(self, what: str) -> bool:
        now = time.monotonic()
        self._last_done = {key: then for key, then in self._last_done.items() if now < then + SELDOM_SECONDS}
        return self._last_done.setdefault(what, now) == now

    def _remove(self, worktree: Worktree) -> None:
        asked, key, console = worktree.record, str(worktree.folder), self._project.console
        if not worktree.try_lock():
            self._last_done.pop(key, None)
            return
        try:
            # Another task may have used it since the server was asked.
            if worktree.record != asked or worktree.remove(self._secret):
                self._last_done.pop(key, None)
            else:
                console.say_once(f"Keeping {worktree.folder}: its task has ended, but it has unsaved work.")
        except GitError as error:
            console.say_once(f"Could not remove {worktree.folder}. {error}")
        finally:
            worktree.unlock()

    async def _report_drift(
        self, worktree: Worktree, task_id: str, commit: str, tips: dict[str, str]
    ) -> None:
        branch, git = worktree.record.base_branch, self._project.git
        if not branch:
            return
        if branch not in tips:
            if self._is_due(branch):
                await off_loop(self._project.fetch, branch)
            tips[branch] = await off_loop(lambda: worktree.base_tip)
        tip = tips[branch]
        if self._reported.get(task_id) == (commit, tip):
            return
        behind, conflicts = await off_loop(git.drift, commit, tip)
        request = ReportDrift(task_id=task_id, commit=commit, behind=behind, conflicts=conflicts)
        await self._connection.request(request, Done)
        self._reported[task_id] = (commit, tip)
