"""An installation with nothing to do: its start, its memory, and the cost of 100 open dashboards."""

import html
import re
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from statistics import median

from benchmarks.speed.figures import check, show
from benchmarks.speed.stage import MISSIONS, Stage, cpu_seconds, embedded, installed, megabytes, wait_until
from tests.model_server import ModelServer
from tests.product import Installation, Visitor

DASHBOARDS, SECONDS, STARTS = 100, 10, 3
# How often static/js/live.js asks, once nothing has changed for half a minute.
RESTING_SECONDS = 2


def seconds_to_first_page(installation: Installation) -> float:
    installation.kill()
    visitor = Visitor(installation.url)
    started = time.perf_counter()
    process = installation.spawn("--port", "0")
    wait_until(lambda: "is running at" in process.printed, pause=0.01)
    visitor.read(process.wait_for(r"http://127\.0\.0\.1:\d+"))
    return time.perf_counter() - started


def keep_open(stage: Stage, path: str, cursor: str, start: float, interval: int) -> None:
    """Polls as the page's script does, and insists on hearing that nothing has changed."""
    cookie = f"sessionid={stage.admin.http.cookies['sessionid']}"
    headers = {"Cookie": cookie, "HX-Request": "true", "X-Live-Cursor": cursor}
    connection = HTTPConnection(stage.installation.url.removeprefix("http://"), timeout=60)
    for second in range(0, SECONDS, interval):
        time.sleep(max(0, start + second - time.monotonic()))
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        response.read()
        if response.status != 204:
            raise RuntimeError(f"{path} answered a poll with {response.status}.")
    connection.close()


def share_of_a_core(stage: Stage, paths: list[str], interval: int = 1) -> float:
    """With a dashboard open at each of the paths."""
    pages = {path: stage.admin.read(path) for path in set(paths)}
    cursors = {
        path: html.unescape(re.search(r'data-cursor="(.*?)"', page)[1]) for path, page in pages.items()
    }
    start, cpu = time.monotonic(), cpu_seconds(stage.installation.web)
    with ThreadPoolExecutor(DASHBOARDS) as pool:
        tabs = [
            pool.submit(
                keep_open, stage, path, cursors[path], start + interval * number / len(paths), interval
            )
            for number, path in enumerate(paths)
        ]
    for tab in tabs:
        tab.result()
    time.sleep(max(0, start + SECONDS - time.monotonic()))
    # Not by the time that passed, which would flatter a server that could not keep up.
    return (cpu_seconds(stage.installation.web) - cpu) / SECONDS


def put_to_use(stage: Stage) -> list[str]:
    """A routed request loads the embedding model and the model's client. Returns the paths of live pages."""
    workspace_ids = [stage.admin.create_workspace(name, mission) for name, mission in MISSIONS.items()]
    stage.api().post("/api/v1/requests", json={"brief": MISSIONS["Billing"]}).raise_for_status()
    wait_until(lambda: stage.count("in_review"))
    time.sleep(2)
    task_id = stage.value("SELECT id FROM tasks_task")
    return ["/", "/control/", f"/workspaces/{workspace_ids[0]}/", f"/tasks/{task_id}/"]


def main() -> None:
    with ModelServer() as model:
        with installed(model) as installation:
            first = seconds_to_first_page(installation)
            later = median(seconds_to_first_page(installation) for _ in range(STARTS))
        check("Start to first page, with an empty data folder", f"{first:.1f} s", "under 4 s", first < 4)
        check("Start to first page, later", f"{later:.1f} s", "under 4 s", later < 4)
        with embedded(model) as stage:
            paths = put_to_use(stage)
            show("CPU with no dashboard open", f"{share_of_a_core(stage, []):.0%} of a core")
            tabs = paths * (DASHBOARDS // len(paths))
            early, share = share_of_a_core(stage, tabs), share_of_a_core(stage, tabs, RESTING_SECONDS)
            check(
                f"CPU with {DASHBOARDS} open dashboards", f"{share:.0%} of a core", "under 25%", share < 0.25
            )
            show("  in their first 30 s, when they ask every second", f"{early:.0%} of a core")
            memory = megabytes(stage.installation.web)
            check(
                "Memory when idle, with the embedding model", f"{memory:.0f} MB", "under 350 MB", memory < 350
            )
