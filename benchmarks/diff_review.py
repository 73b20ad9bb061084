"""Times the review page with diffs of several sizes: at the server, and until it can be used in Chromium.

python -m benchmarks.diff_review [ROUNDS]

The code is Django's own, with one line in five replaced. Each round takes every case in turn, so that they
share whatever else the machine is doing. The figures are medians.
"""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import django
import httpx2
from playwright.sync_api import Page, sync_playwright

from benchmarks.speed.stage import Stage, cpu_seconds, embedded
from tests.installed_changes import give_diff
from tests.model_server import ModelServer
from tests.services import program

# By name, how many files, and how many lines of diff each has.
CASES = {
    "no change": (0, 0),
    "5,000 lines in 50 files": (50, 100),
    "5,000 lines in one file": (1, 5000),
    "100,000 lines in 200 files": (200, 500),
    "100,000 lines in one file": (1, 100_000),
    "30,000 lines in 3,000 files": (3000, 10),
}
COLUMNS = ("first time", "server", "server CPU", "last piece", "usable", "browser CPU", "page")
# The scripts have run and a frame has been drawn, so the keys work.
USABLE = """addEventListener("DOMContentLoaded", () =>
  requestAnimationFrame(() => setTimeout(() => (window.usableAt = performance.now()))))"""


def code() -> Iterator[str]:
    paths = sorted((Path(django.__file__).parent / "db").rglob("*.py"))
    return cycle([line for path in paths for line in path.read_text("utf-8").splitlines()])


def diff_of(files: int, size: int) -> str:
    lines, pieces = code(), []
    for number in range(files):
        name, count = f"package_{number // 20}/module_{number}.py", size * 5 // 6
        pieces.append(
            f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n@@ -1,{count} +1,{count} @@\n"
        )
        replaced = size - count
        for place, line in enumerate(islice(lines, count)):
            is_replaced = place % 5 == 0 and place // 5 < replaced
            pieces.append(f"-{line}\n+{line}  # checked\n" if is_replaced else f" {line}\n")
    return "".join(pieces)


def prepare(stage: Stage) -> dict[str, tuple[str, str]]:
    """Give each case's page, and the address of the last piece that it fetches."""
    workspace, places = stage.admin.create_workspace(), {}
    for name, (files, size) in CASES.items():
        task = stage.admin.add_task(workspace, name)
        output = stage.admin.output_id(task)
        if files:
            give_diff(stage.installation, output, diff_of(files, size))
        piece = f"/outputs/{output}/diff/?file={files - 1}&part={max(size // 155 - 1, 0)}" if files else ""
        places[name] = f"/review/{task}/", piece
    # Libraries and templates are loaded once in a server's life.
    warming = stage.admin.add_task(workspace, "Warm up.")
    give_diff(stage.installation, stage.admin.output_id(warming), diff_of(2, 100))
    stage.admin.read(f"/review/{warming}/")
    return places


def timed(client: httpx2.Client, path: str, **headers: str) -> tuple[float, int]:
    began = time.perf_counter()
    response = client.get(path, headers=headers).raise_for_status()
    return 1000 * (time.perf_counter() - began), len(response.content)


def until_usable(page: Page, path: str) -> tuple[float, float]:
    """Give the time on the clock, and the processor time of the page's thread until then."""
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})
    page.goto(path, wait_until="commit")
    usable = float(page.wait_for_function("() => window.usableAt").json_value())
    metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
    tools.detach()
    page.goto("about:blank")
    return usable, 1000 * metrics["TaskDuration"]


def main(rounds: int) -> None:
    found: dict[tuple[str, str], list[float]] = defaultdict(list)
    with (
        ModelServer() as model,
        embedded(model, AGENTRQ_EMBEDDING_MODEL="off") as stage,
        sync_playwright() as run,
    ):
        places, client, url = prepare(stage), stage.client(), stage.installation.url
        chromium = os.environ.get("CHROMIUM") or program("chromium-headless-shell", "chromium")
        window = run.chromium.launch(executable_path=chromium).new_context(
            base_url=url, viewport={"width": 1440, "height": 900}
        )
        window.add_cookies([{"name": "sessionid", "value": client.cookies["sessionid"], "url": url}])
        window.add_init_script(USABLE)
        page = window.new_page()
        for name, (path, _) in places.items():
            found[name, "first time"].append(timed(client, path)[0])
        until_usable(page, places["no change"][0])
        for _ in range(rounds):
            for name, (path, piece) in places.items():
                spent = cpu_seconds(stage.installation.web)
                took, size = timed(client, path)
                found[name, "server CPU"].append(1000 * (cpu_seconds(stage.installation.web) - spent))
                found[name, "server"].append(took)
                found[name, "page"].append(size / 1000)
                if piece:
                    found[name, "last piece"].append(timed(client, piece, **{"HX-Request": "true"})[0])
                usable, spent = until_usable(page, path)
                found[name, "usable"].append(usable)
                found[name, "browser CPU"].append(spent)
    print(f"{'ms, and the page in kB':<30}" + "".join(f"{column:>12}" for column in COLUMNS))
    for name in CASES:
        figures = [f"{median(found[name, each]):,.0f}" if found[name, each] else "" for each in COLUMNS]
        print(f"{name:<30}" + "".join(f"{figure:>12}" for figure in figures))
    print(f"Load {os.getloadavg()[0]:.1f} on {os.cpu_count()} processors, {rounds} rounds.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 9)
