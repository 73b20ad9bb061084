"""Has another driver work in the task's own worktree, tests what it changed, and sends that to the server."""

import asyncio
import shlex
from collections.abc import Awaitable
from dataclasses import replace

from agentrq.work import process
from agentrq.work.code.changes import Change, fetch_commits
from agentrq.work.code.project import Project, off_loop
from agentrq.work.code.worktree import Commit, Worktree
from agentrq.work.connection import OLDER_SERVER, Connection
from agentrq.work.driver import LAST_CHARACTERS, AttemptResult, Driver, NoResult, ProgramDriver
from agentrq.work.errors import Fatal, TaskFailed
from agentrq.work.screen import Screen
from agentrq.work.task import Task, fill
from foundation.text import Tail, storable
from tasks.external.protocol import GetHistory, History, Start

# How often a run's work goes back to the agent, for failing tests or conflict markers.
MAX_RETURNS = 2
TEST_CHARACTERS = 12_000
PATHS_NAMED = 50
LOCK_SECONDS = 0.2
WITHOUT_WORDS = "The agent changed these files, and said nothing about them."


class WorktreeDriver(Driver):
    wants_start = True

    def __init__(self, inner: ProgramDriver, connection: Connection, project: Project, secret: str) -> None:
        self._inner, self._connection, self._project, self._secret = inner, connection, project, secret
        self.reporter, self.printed = inner.reporter, inner.printed
        self._worktree: Worktree | None = None
        self._sent: Commit | None = None
        self._returns = 0

    async def attempt(self, task: Task, history: History) -> AttemptResult | None:
        if self._worktree is None:
            history = await self._enter(task, history)
        worktree, start = self._worktree, history.start
        assert worktree
        assert start
        place = self._place_in_words(worktree, start)
        task = task.model_copy(update={"prompt": f"{task.prompt.rstrip()}\n\n{place}"})
        history.news = history.news and f"{history.news.rstrip()}\n\n{place}"
        try:
            if start.is_review:
                return await self._inner.attempt(task, history)
            return await self._make_change(worktree, start, task, history)
        finally:
            self.printed = self._inner.printed

    def notice(self, *, has_message: bool) -> None:
        self._inner.notice(has_message=has_message)

    def note_handed_in(self) -> None:
        if self._worktree:
            self._worktree.note_handed_in(self._sent)

    async def aclose(self) -> None:
        try:
            await self._inner.aclose()
        finally:
            if self._worktree:
                self._worktree.unlock()

    async def _enter(self, task: Task, history: History) -> History:
        """Get the task's worktree ready. Returns the history, which is newer if it had to wait."""
        if history.start is None:
            raise Fatal(f"{OLDER_SERVER} Until then, add --in-place.")
        project = self._project
        worktree = self._worktree = Worktree.for_task(project, task.id, history.start)
        if await self._wait_for(worktree):
            history = await self._connection.request(GetHistory(task_id=task.id, wants_start=True), History)
        start = history.start
        assert start
        is_new_here = task.id not in worktree.record.tasks
        await off_loop(project.fetch, worktree.record.base_branch or start.base_branch or project.base_branch)
        await fetch_commits(self._connection, project, task.id, start)
        self._note(await off_loop(worktree.open, task.id, start))
        # A follow-up of work that has been merged need not start from the past.
        is_merged = is_new_here and await off_loop(lambda: worktree.git.is_merged("HEAD", worktree.base_tip))
        if not start.is_review and (start.wants_update or is_merged):
            await off_loop(worktree.merge_base_branch, task.title, self._secret)
        if not worktree.record.is_prepared:
            await self._prepare(worktree, start)
        self._inner.move_to(project.command_in(worktree.folder))
        project.console.say(f"Task {task.id} works in {worktree.folder}")
        return history

    async def _wait_for(self, worktree: Worktree) -> bool:
        """Take the worktree's lock, and return whether that meant waiting."""
        waits = 0
        while not worktree.try_lock():
            waits += 1
            if waits == 1 / LOCK_SECONDS:
                self.reporter.note("Waiting for another task on the same branch.")
            await asyncio.sleep(LOCK_SECONDS)
        return waits > 0

    async def _prepare(self, worktree: Worktree, start: Start) -> None:
        await off_loop(worktree.begin_preparing)
        if (setup := self._project.options.setup) and not start.is_review:
            self.reporter.note(f"Setting up: {setup}")
            problem, printed = await self._run(worktree, setup, LAST_CHARACTERS)
            # A conflict may be what broke it, and only the agent can mend that.
            if problem and not worktree.record.conflicts:
                self.printed.add(printed)
                raise TaskFailed(f"The set-up failed. {problem}")
        await off_loop(worktree.end_preparing)

    async def _make_change(
        self, worktree: Worktree, start: Start, task: Task, history: History
    ) -> AttemptResult | None:
        self._sent, previous = None, ""
        result, silence = await _heard(self._inner.attempt(task, history))
        while result and result.question is None:
            commit = await off_loop(worktree.commit, storable(task.title), self._secret)
            self._note(commit.notes)
            change = await off_loop(Change, worktree, commit, self._secret)
            is_new = bool(change.diff) and commit.id != start.commit
            if silence and not (result.text or is_new):
                raise silence
            # A revision that only has other words still stands for the task's code.
            if not (is_new or (change.diff and start.is_own)):
                break
            may_return = self._returns < MAX_RETURNS and commit.id != previous
            if not (remark := await self._fault_in(worktree, change, start, may_return=may_return)):
                change_id, notes = await change.send(self._connection, task.id, start)
                self._note(notes)
                self._sent = commit
                return replace(result, text=result.text or WITHOUT_WORDS, change_id=change_id)
            self._returns, previous, before = self._returns + 1, commit.id, result
            said = fill("code/last_result.txt", text=before.text or WITHOUT_WORDS)
            reminded = task.model_copy(update={"prompt": f"{task.prompt}\n\n{said}"})
            result, silence = await _heard(self._inner.go_on(reminded, history, remark))
            if result:
                files = result.attachments or before.attachments
                result = replace(result, text=result.text or before.text, attachments=files)
        return result

    async def _fault_in(self, worktree: Worktree, change: Change, start: Start, *, may_return: bool) -> str:
        """Return what the agent is to put right. Failing tests can go to review, and markers never."""
        if unresolved := await off_loop(change.unresolved):
            if not may_return:
                raise change.failure(f"Conflict markers are left in {', '.join(unresolved[:PATHS_NAMED])}.")
            self.reporter.note("Conflict markers are left, so it goes back to the agent.")
            return fill("code/markers.txt", paths=_listed(unresolved))
        await self._test(worktree, change, start.test_command)
        if change.tests_passed is False and may_return:
            return fill("code/failed_tests.txt", command=start.test_command, output=change.test_output)
        return ""

    async def _test(self, worktree: Worktree, change: Change, command: str) -> None:
        if not command:
            return
        if not self._may_run(command):
            flag = f"--allow-tests {shlex.quote(command)}"
            change.test_output = f"Not run: agentrq work was started without {flag}"
            self._project.console.say_once(f"The workspace's tests were not run. To allow them, add {flag}")
            return
        self.reporter.note(f"Running the tests: {command}")
        await off_loop(worktree.begin_tests)
        try:
            problem, printed = await self._run(worktree, command, TEST_CHARACTERS)
        finally:
            await off_loop(worktree.undo_tests)
        change.tests_passed, change.test_output = not problem, storable(f"{printed}\n{problem}".strip())
        self.reporter.note(f"The tests failed. {problem}" if problem else "The tests passed.")

    def _may_run(self, command: str) -> bool:
        return command in (each.strip() for each in self._project.options.allow_tests)

    async def _run(self, worktree: Worktree, line: str, characters: int) -> tuple[str, str]:
        """Run a line of shell. Returns what went wrong, if anything, and the end of what it printed."""
        printed, problem = Tail(characters), ""
        screen = Screen(printed.add)
        command = replace(
            self._project.command_in(worktree.folder), arguments=["/bin/sh", "-c", f"exec 2>&1\n{line}"]
        )
        try:
            await process.run(command, "", {}, lambda _, chunk: screen.feed(chunk) if chunk else None)
        except TaskFailed as failure:
            problem = str(failure)
        screen.feed(b"")
        return problem, printed.take()

    def _place_in_words(self, worktree: Worktree, start: Start) -> str:
        record = worktree.record
        base = record.base_branch or f"commit {record.base[:10]}"
        if start.is_review:
            return fill("code/review.txt", base=base)
        parts = [fill("code/worktree.txt", branch=record.branch, base=base)]
        if start.test_command and self._may_run(start.test_command):
            parts.append(fill("code/tests.txt", command=start.test_command))
        if kept := record.set_aside.get(record.unfinished_by):
            parts.append(fill("code/set_aside.txt", branch=kept))
        if record.conflicts:
            parts.append(fill("code/conflicts.txt", base=base, paths=_listed(record.conflicts)))
        elif start.wants_update:
            parts.append(fill("code/merged.txt", base=base))
        return "\n\n".join(parts)

    def _note(self, lines: list[str]) -> None:
        for line in lines:
            self.reporter.note(storable(line))


async def _heard(attempt: Awaitable[AttemptResult | None]) -> tuple[AttemptResult | None, NoResult | None]:
    """Await an attempt. Silence is a failure only if the agent has changed nothing either."""
    try:
        return await attempt, None
    except NoResult as silence:
        return silence.result, silence


def _listed(paths: list[str]) -> str:
    more = [f"and {len(paths) - PATHS_NAMED} more"] if len(paths) > PATHS_NAMED else []
    return storable("\n".join(f"- {path}" for path in [*paths[:PATHS_NAMED], *more]))
