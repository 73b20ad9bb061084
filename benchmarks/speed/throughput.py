"""Tasks a second through one worker process on PostgreSQL and Redis, beside a bare Celery job."""

import sys
import time
from collections.abc import Callable

from benchmarks.speed.figures import check, show
from benchmarks.speed.stage import Stage, cpu_seconds, team, wait_until
from tests.model_server import ModelServer
from tests.product import Process

WORKSPACES, TASKS, BARE_JOBS, THREADS = 8, 2000, 3000, 16
WARM_UP, SECONDS = 50, 15


def pace(worker: Process, done: Callable[[], int], total: int) -> tuple[float, float]:
    """How many a second, and the worker's CPU seconds for each. It stops before the queue runs dry."""
    wait_until(lambda: done() >= WARM_UP)
    first, started, cpu = done(), time.perf_counter(), cpu_seconds(worker)
    wait_until(lambda: time.perf_counter() - started >= SECONDS or done() >= 0.8 * total, pause=0.25)
    count = done() - first
    return count / (time.perf_counter() - started), (cpu_seconds(worker) - cpu) / count


def of_the_product(stage: Stage) -> tuple[float, float]:
    workspace_ids = stage.add_workspaces(WORKSPACES, runs_at_once=THREADS // WORKSPACES)
    stage.queue(TASKS // WORKSPACES, *workspace_ids)
    return pace(stage.installation.worker, lambda: stage.count("in_review"), TASKS)


def of_a_bare_job(stage: Stage) -> tuple[float, float]:
    installation = stage.installation
    command = [sys.executable, "-m", "benchmarks.speed.bare_job", str(BARE_JOBS), str(THREADS)]
    installation.processes.append(worker := Process(command, installation.environment, installation.folder))
    wait_until(lambda: "Queued" in worker.printed or worker.popen.poll() is not None)
    return pace(worker, lambda: stage.value("SELECT count(*) FROM bare_line") // 5, BARE_JOBS)


def main() -> None:
    with ModelServer() as model, team(model, AGENTRQ_RUN_THREADS=str(THREADS)) as stage:
        ours, our_cpu = of_the_product(stage)
        stage.installation.kill()
        bare, bare_cpu = of_a_bare_job(stage)
    show("Tasks a second, from queued to in review", f"{ours:.0f} ({1000 * our_cpu:.1f} ms of CPU each)")
    show("Bare Celery jobs a second", f"{bare:.0f} ({1000 * bare_cpu:.1f} ms of CPU each)")
    check("Ours as a share of those", f"{ours / bare:.2f}", "at least a third", 3 * ours >= bare)
