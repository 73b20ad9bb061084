"""200 runs at once on a model that streams slowly: progress, database connections and page times."""

import threading
import time
from collections.abc import Iterator
from statistics import median

from benchmarks.speed.figures import check, milliseconds, show
from benchmarks.speed.stage import Stage, cpu_seconds, team, wait_until
from tests.model_server import DONE, Chunks, Json, ModelServer, chunk

WORKSPACES, RUNS = 10, 200
WORD_SECONDS = 0.2
SECONDS, PAUSE_SECONDS = 12, 0.05
CONNECTIONS = "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'"
DRAFTS = "SELECT id, draft_ticks FROM tasks_run WHERE ended_at IS NULL AND draft_ticks > 0"


class Watcher:
    def __init__(self, stage: Stage, pages: dict[str, str]) -> None:
        self._stage, self._pages, self._client = stage, pages, stage.client()
        self.most_connections = 0

    def count_connections(self) -> None:
        self.most_connections = max(self.most_connections, self._stage.value(CONNECTIONS))

    def wait_for(self, query: str, count: int) -> None:
        wait_until(lambda: self.count_connections() or len(self._stage.rows(query)) >= count)

    def page_times(self) -> dict[str, float]:
        times: dict[str, list[float]] = {name: [] for name in self._pages}
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            for name, path in self._pages.items():
                times[name].append(self._client.get(path).raise_for_status().elapsed.total_seconds())
                self.count_connections()
                time.sleep(PAUSE_SECONDS)
        return {name: median(seconds) for name, seconds in times.items()}


def words_until(finish: threading.Event) -> Iterator[Json | str]:
    while not finish.wait(WORD_SECONDS):
        yield chunk(content="word ")
    yield from (chunk("stop"), DONE)


def main() -> None:
    finish = threading.Event()
    with ModelServer() as model, team(model, AGENTRQ_RUN_THREADS=str(RUNS)) as stage:
        workspace_ids = stage.add_workspaces(WORKSPACES, runs_at_once=RUNS // WORKSPACES)
        task_id = stage.admin.add_task(workspace_ids[0], "Write a greeting.")
        wait_until(lambda: stage.count("in_review"))
        pages = {
            "Needs you": "/",
            "Control room": "/control/",
            "An inbox": f"/workspaces/{workspace_ids[0]}/",
            "A task": f"/tasks/{task_id}/",
        }
        watcher = Watcher(stage, pages)
        # The same tasks are listed in both measurements, but in the first none may start.
        stage.admin.submit("/control/pause/")
        stage.queue(RUNS // WORKSPACES, *workspace_ids)
        for path in pages.values():
            stage.admin.read(path)
        idle = watcher.page_times()

        model.default = lambda body: Chunks(words_until(finish))
        stage.admin.submit("/control/pause/", resume="1")
        watcher.wait_for(DRAFTS, RUNS)
        worker = stage.installation.worker
        before, started, cpu = dict(stage.rows(DRAFTS)), time.monotonic(), cpu_seconds(worker)
        busy = watcher.page_times()
        cores = (cpu_seconds(worker) - cpu) / (time.monotonic() - started)
        moving = sum(ticks > before.get(run, ticks) for run, ticks in stage.rows(DRAFTS))
        finish.set()
        watcher.wait_for("SELECT 1 FROM tasks_task WHERE state = 'in_review'", RUNS + 1)
        repeated = stage.value("SELECT count(*) FROM tasks_run") - RUNS - 1

    figure = f"{moving}; {repeated} restarted"
    check("Runs whose live text advanced", figure, f"all {RUNS}", moving == RUNS and not repeated)
    most = watcher.most_connections
    check("Database connections, at most", str(most), "at most 30", most <= 30)
    show("The worker's CPU meanwhile", f"{cores:.0%} of a core")
    for name in pages:
        figure = f"{milliseconds(idle[name])}, {milliseconds(busy[name])}"
        check(
            f"{name}: median when idle, and meanwhile", figure, "within twice", busy[name] <= 2 * idle[name]
        )
