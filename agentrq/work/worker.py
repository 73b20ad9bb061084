"""Takes tasks while there is room for them, until a signal or a fatal error."""

import asyncio
import signal
from collections.abc import Callable, Collection

from agentrq.work.code.driver import WorktreeDriver
from agentrq.work.code.project import Project
from agentrq.work.code.upkeep import Upkeep
from agentrq.work.connection import Address, Connection, Pushes, text_of
from agentrq.work.driver import Driver, PlainDriver, ProgramDriver
from agentrq.work.errors import Console, Fatal, Refusal
from agentrq.work.job import Backoff, Job
from agentrq.work.process import GRACE_SECONDS, Command
from agentrq.work.task import Task

# Proxies tend to cut off a request after a minute.
WAIT_SECONDS = 50
PAUSE_AFTER_REFUSAL = 5
# For an agent to answer a cancel, to have its cost booked, to exit, and then to be killed.
ENDING_SECONDS = 4 * GRACE_SECONDS


class Worker:
    def __init__(
        self, address: Address, command: Command, project: Project | None, concurrency: int, console: Console
    ) -> None:
        self._project, self._secret = project, address.token
        self._command, self._concurrency, self._console = command, concurrency, console
        self._connection = Connection(address, console, Pushes(self._check_job), self._check_jobs)
        self._jobs: dict[asyncio.Task[None], Job] = {}
        self._starting: Job | None = None
        self._backoff = Backoff(console)
        self._new_driver: Callable[[Connection, Command, str], ProgramDriver] = PlainDriver

    async def run(self) -> None:
        halting = asyncio.create_task(self._backoff.until_halted())
        connecting = asyncio.create_task(self._connection.keep_open())
        taking = asyncio.create_task(self._take_tasks())
        lasting = [connecting, halting]
        if self._project:
            lasting.append(asyncio.create_task(Upkeep(self._connection, self._project, self._secret).run()))
        _cancel_on_signals(taking)
        done, _ = await asyncio.wait([taking, *lasting], return_when=asyncio.FIRST_COMPLETED)
        taking.cancel()
        await _wait_for([taking], seconds=ENDING_SECONDS)
        if all(each.cancelled() for each in done):
            self._console.say("Stopping.")
        await self._wind_down(is_connected=not connecting.done())
        for task in lasting:
            task.cancel()
        for task in done:
            if not task.cancelled():
                task.result()

    async def _take_tasks(self) -> None:
        if self._command.speaks_acp:
            # Its SDK is slow to import, and a plain command needs none of it.
            from agentrq.work.acp.driver import AgentDriver, check_agent

            self._new_driver = AgentDriver
            await check_agent(self._command, self._console)
        await self._greet()
        while True:
            while len(self._jobs) >= self._concurrency:
                await asyncio.wait(self._jobs, return_when=asyncio.FIRST_COMPLETED)
            await self._backoff.wait()
            try:
                await self._take_task()
            except Refusal as refusal:
                self._console.say(f"Could not take a task: {refusal}")
                await asyncio.sleep(PAUSE_AFTER_REFUSAL)

    async def _greet(self) -> None:
        try:
            lines = text_of(await self._connection.call("getWorkspace")).splitlines()
        except Refusal as refusal:
            raise Fatal(f"The server did not describe the workspace: {refusal}") from None
        self._console.say(
            f"Connected to {''.join(lines[:1]).removeprefix('Workspace: ')}. Waiting for tasks."
        )
        if "Runner: builtin" in lines:
            self._console.say(
                "Warning: the built-in agent does this workspace's tasks, so none will come here. "
                "Make its runner external."
            )

    async def _take_task(self) -> None:
        task = Task.of(await self._connection.call("getTask", waitSeconds=WAIT_SECONDS))
        if task is None:
            # A server that answers at once must not be asked in a tight loop.
            await asyncio.sleep(0.2)
            return
        # A task that was stopped or lost can be offered again before its old job has noticed.
        await _cancel([running for running, job in self._jobs.items() if job.task_id == task.id])
        driver = self._driver_for(task)
        job = self._starting = Job(task, self._connection, driver, self._console, self._backoff)
        try:
            await job.start()
        except Refusal:
            self._starting = None
            raise
        running = asyncio.create_task(job.run())
        self._jobs[running], self._starting = job, None
        running.add_done_callback(self._jobs.pop)

    def _driver_for(self, task: Task) -> Driver:
        driver = self._new_driver(self._connection, self._command, task.id)
        return (
            WorktreeDriver(driver, self._connection, self._project, self._secret) if self._project else driver
        )

    def _check_job(self, task_id: str) -> None:
        for job in self._jobs.values():
            if job.task_id == task_id:
                job.check_now()

    def _check_jobs(self) -> None:
        for job in self._jobs.values():
            job.check_now()

    async def _wind_down(self, *, is_connected: bool) -> None:
        """End the jobs and the session, with time limits so that a silent server cannot delay the exit."""
        jobs = [job for job in (*self._jobs.values(), self._starting) if job and not job.is_over]
        await _cancel(list(self._jobs))
        if is_connected:
            await _wait_for([asyncio.create_task(job.hand_back()) for job in jobs], seconds=1.25)
            await _wait_for([asyncio.create_task(self._connection.end_session())], seconds=0.5)


async def _cancel(jobs: Collection[asyncio.Task[None]]) -> None:
    for job in jobs:
        job.cancel()
    await _wait_for(jobs, seconds=ENDING_SECONDS)


async def _wait_for(tasks: Collection[asyncio.Task[None]], *, seconds: float) -> None:
    if tasks:
        await asyncio.wait(tasks, timeout=seconds)


def _cancel_on_signals(task: asyncio.Task[None]) -> None:
    numbers = [signal.SIGINT, signal.SIGTERM]
    # The commands do not hear a terminal close, so we end them, unless `nohup` asked us to stay.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    for number in numbers:
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
