"""A drill goes in rounds: send work, strike in the middle of it, repair, and wait until work has resumed."""

import os
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from random import Random

from tests import services
from tests.drill.deployment import Embedded, Team
from tests.drill.faults import Fault, small_disk
from tests.drill.people import People
from tests.drill.stand_ins import Desk, Provider, Snare
from tests.drill.workload import WORKSPACES, Bait, Job, Workload
from tests.tasks.tools.attached import on_loopback

# Well past the minute that the books allow, so that a slow recovery is measured too.
GIVE_UP_SECONDS = 240
MOST_CARRIED_OVER = 30

# Of what had begun by some time: the tasks that have neither ended nor gone back to the queue, and the
# lessons and plans that are not written.
BEGUN_AND_HELD_UP = """
    SELECT id FROM tasks_task t WHERE state IN ('running', 'waiting')
        AND NOT EXISTS (SELECT 1 FROM tasks_run r WHERE r.task_id = t.id AND r.started_at > '{0}')
    UNION SELECT id FROM reviews_verdict WHERE distil_at IS NOT NULL AND created_at <= '{0}'
    UNION SELECT id FROM supervision_request WHERE state = 'planning' AND created_at <= '{0}'
"""
UNSETTLED = """
    SELECT id FROM supervision_request WHERE state <> 'accepted'
    UNION SELECT id FROM reviews_verdict WHERE distil_at IS NOT NULL
    UNION SELECT id FROM tasks_task WHERE is_unreported
"""


@dataclass(frozen=True)
class Form:
    # The faults of a round strike together.
    rounds: list[tuple[Fault, ...]]
    # Besides the steps of plans.
    tasks: int
    plans_a_round: int
    # Each round draws from this range how long its faults last.
    outage_seconds: tuple[float, float]
    lease_seconds: int
    model_timeout: int
    run_threads: int = 16
    # On a busy machine a very short lease also runs out by itself, and five times in a row fail a task.
    may_give_up: bool = False
    # None for the embedded mode.
    workers: int | None = None


@dataclass(frozen=True)
class Round:
    faults: tuple[Fault, ...]
    seconds: float
    before: list
    bait: list
    during: list
    after: list


@dataclass(frozen=True)
class Outcome:
    name: str
    lasted: float
    resumed_after: float
    load: float


class Drill:
    def __init__(self, form, seed):
        self.form, self.seed, self.random = form, seed, Random(seed)
        self.workload, self.snare = Workload(self.random), Snare()
        order = self.random.sample(form.rounds, len(form.rounds))
        self._rounds = [
            self._draw_round(faults, len(range(place, form.tasks, len(order))))
            for place, faults in enumerate(order)
        ]
        self.outcomes, self.disk, self.frozen_with_a_lock = [], "", 0

    def _draw_round(self, faults, tasks):
        job = self.workload.job
        bait = [job(bait=kind, uses_tool=kind == Bait.TOOL_CALL, is_urgent=True) for kind in Bait]
        after = [job(workspace=name, is_urgent=True) for name in WORKSPACES]
        rest = [job() for _ in range(tasks - len(bait) - len(after))]
        for _ in range(self.form.plans_a_round):
            rest.insert(self.random.randint(0, len(rest)), self.workload.plan())
        cut = round(len(rest) * self.random.uniform(0.3, 0.5))
        return Round(
            faults, self.random.uniform(*self.form.outage_seconds), rest[:cut], bait, rest[cut:], after
        )

    @contextmanager
    def set_up(self, folder):
        with ExitStack() as stack:
            self.provider = Provider(self.workload, self.snare, stack.enter_context(services.reserved_port()))
            self.provider.start()
            stack.callback(self.provider.stop)
            self.desk = Desk(self.workload, self.snare, self.provider)
            tools = stack.enter_context(on_loopback(None, lambda journal: self.desk))
            variables = {
                "OPENAI_BASE_URL": self.provider.url,
                "AGENTRQ_MODEL": "test-model",
                "AGENTRQ_LEASE_SECONDS": str(self.form.lease_seconds),
                "AGENTRQ_MODEL_TIMEOUT": str(self.form.model_timeout),
                "AGENTRQ_RUN_THREADS": str(self.form.run_threads),
                "AGENTRQ_API_RATE_LIMIT": "1000000",
            }
            if self.form.workers:
                self.deployment = Team(folder, self.form.workers, **variables)
            else:
                self.deployment = Embedded(folder, **variables)
                self.deployment.data.mkdir()
                self.disk = stack.enter_context(small_disk(self.deployment.data))
            stack.enter_context(self.deployment).start()
            self.people = stack.enter_context(People(self.deployment, self.workload, self.desk))
            stack.callback(lambda: self.snare.released.set())
            self._wait("the processes to start", self.deployment.starting)
            self.people.set_up(tools.url)
            yield self

    def run(self):
        started = time.monotonic()
        sent = []
        for each in self._rounds:
            self._wait("the queue to shorten", lambda: self._unfinished(sent)[MOST_CARRIED_OVER:])
            self._play(each)
            sent.extend(job for job in (*each.before, *each.during) if isinstance(job, Job))
        self._wait("the last verdicts", lambda: self._unfinished(self.workload.jobs.values()))
        self._wait("the last lessons and plans", lambda: self.deployment.rows(UNSETTLED))
        self.budget_page = self.people.read_page("/settings/budgets/")
        self.seconds = time.monotonic() - started

    def _play(self, round):
        name = " + ".join(fault.name for fault in round.faults)
        self._wait("the processes to start", self.deployment.starting)
        self.snare.reset()
        self.people.submit([*round.before, *round.bait])
        self._wait("the bait", lambda: set(Bait) - set(self.snare.caught))
        self.earlier_refusals = Counter(self.people.refusals)
        self.people.submit(round.during)
        with ExitStack() as until_resumed:
            with ExitStack() as outage:
                for fault in round.faults:
                    (until_resumed if fault.is_survived else outage).enter_context(fault.strike(self))
                struck_at = time.time()
                self.snare.released.set()
                if not all(fault.is_survived for fault in round.faults):
                    time.sleep(round.seconds)
                self._wait(f"“{name}” to be felt", lambda: [f for f in round.faults if not f.has_told(self)])
            repaired_at = time.time()
            self.people.submit(round.after, at_once=True)
            self._wait(f"work to resume after “{name}”", lambda: self._held_up(round, repaired_at))
            outcome = Outcome(name, repaired_at - struck_at, time.time() - repaired_at, os.getloadavg()[0])
        self.outcomes.append(outcome)
        print(
            f"{name}: lasted {outcome.lasted:.0f} s, resumed after {outcome.resumed_after:.1f} s", flush=True
        )

    def _held_up(self, round, repaired_at):
        """The bait and a new task in each workspace must get as far as an output."""
        ids = [self.people.tasks.get(job.name) for job in (*round.bait, *round.after)]
        if None in ids:
            return ["a new task has not been accepted"]
        moment = datetime.fromtimestamp(repaired_at, UTC).isoformat(" ")
        without_output = f"SELECT id FROM tasks_task WHERE output_id IS NULL AND id IN {tuple(ids)}"
        return self.deployment.rows(f"{without_output} UNION {BEGUN_AND_HELD_UP.format(moment)}")

    def _unfinished(self, jobs):
        return [job.name for job in jobs if not self.people.has_finished(job)]

    def _wait(self, what, remaining):
        """Gives up only when nothing has changed for a long time."""
        started, changed_at, before = time.monotonic(), time.monotonic(), None
        while left := remaining():
            self.people.check_well()
            self.deployment.check_alive()
            if left != before:
                changed_at, before = time.monotonic(), left
            assert time.monotonic() < changed_at + GIVE_UP_SECONDS, f"Gave up waiting for {what}: {left}"
            time.sleep(0.1 if time.monotonic() < started + 10 else 0.5)
