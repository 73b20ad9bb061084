"""One task, from its start to its result, question or failure."""

import asyncio
import time
from contextlib import aclosing, suppress

from agentrq.work.connection import Connection
from agentrq.work.driver import AttemptResult, Driver
from agentrq.work.errors import Console, Fatal, Refusal, UsageLimit
from agentrq.work.process import is_set_within
from agentrq.work.task import Task, count_messages, fetch
from tasks.external.protocol import TRY_AGAIN, Done, GetHistory, History, Postpone

CHECK_SECONDS = 10
MAX_ATTEMPTS = 3
CAUSE_CHARACTERS = 4000
TOLERATED = 5
FIRST_PAUSE = 15
LONGEST_PAUSE = 600
# Short, so that a task which somebody retries after raising the limit is soon taken.
PAUSE_AT_LIMIT = 60


class Backoff:
    """Slows or halts the worker while its command cannot work, to spare the rest of the inbox."""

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


class Job:
    def __init__(
        self, task: Task, connection: Connection, driver: Driver, console: Console, backoff: Backoff
    ) -> None:
        self.task_id, self._title = task.id, task.title
        self._connection, self._driver, self._console = connection, driver, console
        self._backoff, self._reporter = backoff, driver.reporter
        # The task is no longer ours, though its agent may not have exited yet.
        self.is_over = False
        self._should_check = asyncio.Event()
        self._messages_seen = 0

    async def start(self) -> None:
        await self._call("updateTaskStatus", status="ongoing")
        self._say(f"started: {self._title}")

    async def run(self) -> None:
        """Do the task and report how it ended. Cancel it to end the command."""
        async with aclosing(self._driver):
            try:
                await self._work()
            except* Refusal as refusals:
                await self._give_up(str(refusals.exceptions[0]))
            self.is_over = True

    def check_now(self) -> None:
        self._should_check.set()

    async def hand_back(self) -> None:
        try:
            await self._call("updateTaskStatus", status="notstarted")
            self._say("handed back.")
        except Refusal as refusal:
            self._say(f"not handed back: {refusal}")
        except asyncio.CancelledError:
            self._say("not handed back: no answer. The server will return it to the inbox by itself.")
            raise

    async def _work(self) -> None:
        attempts = 0
        while True:
            self._messages_seen = await count_messages(self._connection, self.task_id)
            match outcome := await self._attempt_while_watching():
                case None:
                    self._say("got a message; passing it on.")
                case AttemptResult():
                    attempts += 1
                    if await self._hand_in(outcome, may_run_again=attempts < MAX_ATTEMPTS):
                        return None
                case UsageLimit():
                    self._backoff.note_limit(outcome.seconds)
                    return await self._postpone(str(outcome), outcome.seconds)
                case Fatal():
                    with suppress(Refusal):
                        await self._postpone(str(outcome), 0)
                    self.is_over = True
                    return self._backoff.halt(outcome)
                case _:
                    return await self._fail(str(outcome) or repr(outcome))

    async def _attempt_while_watching(self) -> AttemptResult | Exception | None:
        """Attempt the task while reporting and watching. A refusal in any of the three ends the other two."""
        ended = asyncio.Event()
        asked = GetHistory(task_id=self.task_id, wants_start=self._driver.wants_start)
        history = await self._connection.request(asked, History)
        async with asyncio.TaskGroup() as group:
            watching = group.create_task(self._watch())
            group.create_task(self._reporter.send_until(ended))
            outcome: AttemptResult | Exception | None
            try:
                outcome = await self._driver.attempt(await fetch(self._connection, self.task_id), history)
            except Refusal:
                raise
            except Exception as error:
                # Even a fault of our own must not leave the task running for ever.
                outcome = error
            watching.cancel()
            ended.set()
        return outcome

    async def _watch(self) -> None:
        """Keep the run alive with empty lines. A refusal of one shows a stop, even if the push was missed."""
        while True:
            has_news = await is_set_within(self._should_check, CHECK_SECONDS)
            self._should_check.clear()
            await self._call("reportProgress", text="")
            if has_news:
                messages = await count_messages(self._connection, self.task_id)
                self._driver.notice(has_message=messages != self._messages_seen)

    async def _hand_in(self, result: AttemptResult, *, may_run_again: bool) -> bool:
        # The server refuses a result once if there is a message that it has not yet pushed, and once if the
        # result breaks a lesson or holds another task's details.
        for _ in range(2):
            try:
                return await self._deliver_unless_outdated(result, may_run_again)
            except Refusal as refusal:
                if may_run_again and TRY_AGAIN in str(refusal):
                    self._say("was sent back before review; trying again.")
                    return False
        return await self._deliver_unless_outdated(result, may_run_again)

    async def _deliver_unless_outdated(self, result: AttemptResult, may_run_again: bool) -> bool:
        seen, self._messages_seen = self._messages_seen, await count_messages(self._connection, self.task_id)
        if self._messages_seen != seen:
            step = "working on it" if may_run_again else "this result does not take it into account"
            self._reporter.note(f"A message arrived; {step}.")
            await self._reporter.flush()
            self._say(f"got a message; {step}.")
            if may_run_again:
                return False
        await self._deliver(result)
        return True

    async def _deliver(self, result: AttemptResult) -> None:
        if result.question is not None:
            await self._call("askQuestion", question=result.question)
            self._say("asked a question.")
        else:
            await self._submit(result, result.attachments)
            self._driver.note_handed_in()
            self._say("submitted, cut off at the limit." if result.is_cut_off else "submitted.")
        self._backoff.note_success()

    async def _submit(self, result: AttemptResult, files: list[dict[str, str]]) -> None:
        """Hand in the result, without any file that the server finds damaged."""
        facts = {"isCutOff": result.is_cut_off} | ({"changeId": result.change_id} if result.change_id else {})
        try:
            await self._call("submitOutput", text=result.text, attachments=files, **facts)
        except Refusal as refusal:
            sound = [file for file in files if f"“{file['filename']}” cannot be read" not in str(refusal)]
            if len(sound) == len(files):
                raise
            self._reporter.note(f"A file was not attached: {refusal}")
            await self._reporter.flush()
            await self._submit(result, sound)

    async def _give_up(self, refusal: str) -> None:
        """Report a refusal as the task's failure, which is refused too if the task is no longer ours."""
        try:
            await self._fail(f"The server refused: {refusal}")
        except Refusal:
            # What follows the first sentence is advice for a model.
            self._say(f"stopped. {refusal.partition('. ')[0].rstrip('.')}.")

    async def _fail(self, cause: str) -> None:
        printed = self._driver.last_lines()
        ending = f"\n\nThe last that it printed:\n{printed}" if printed else ""
        await self._call("reportFailure", reason=cause[:CAUSE_CHARACTERS] + ending)
        self._say(f"failed. {cause}")
        self._backoff.note_failure()

    async def _postpone(self, reason: str, seconds: float | None) -> None:
        request = Postpone(task_id=self.task_id, reason=reason[:CAUSE_CHARACTERS], seconds=seconds)
        await self._connection.request(request, Done)
        self._say("handed back." if seconds == 0 else f"waits. {reason}")

    async def _call(self, tool: str, **arguments: object) -> None:
        await self._connection.call(tool, taskId=self.task_id, **arguments)

    def _say(self, text: str) -> None:
        self._console.say(f"Task {self.task_id} {text}")
