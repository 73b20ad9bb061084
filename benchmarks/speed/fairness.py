"""Another workspace's tasks, and learning from a verdict, while one workspace has 10,000 tasks queued."""

import json
import time
from collections.abc import Callable
from itertools import cycle
from statistics import median

from benchmarks.speed.figures import check, milliseconds, show
from benchmarks.speed.stage import Stage, embedded, team, wait_until
from tests.model_server import Json, ModelServer

BACKLOG, THREADS, ROUNDS = 10_000, 16, 5
MODEL_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 2
# All different, since a note that repeats a lesson needs no model.
NOTES = (
    "Always sign with the team's name.",
    "Never use exclamation marks.",
    "Mention our opening hours.",
    "Write in British English.",
    "Keep it under fifty words.",
)


def reply(body: Json) -> str:
    time.sleep(MODEL_SECONDS)
    if "response_format" not in body:
        return "Hello."
    note = [note for note in NOTES if note in json.dumps(body["messages"])][-1]
    return json.dumps({"lesson": note, "quote": note, "same_as": 0})


def seconds_of(action: Callable[[], None]) -> float:
    """Beyond the model's own."""
    started = time.perf_counter()
    action()
    return time.perf_counter() - started - MODEL_SECONDS


def measure(stage: Stage, database: str) -> None:
    api, quiet = stage.api(), stage.admin.create_workspace("Quiet")
    busy = stage.admin.create_workspace("Busy", runs_at_once=THREADS)

    notes = cycle(NOTES)

    def do_a_task() -> None:
        task = (
            api.post("/api/v1/tasks", json={"workspace": quiet, "brief": "Greet."}).raise_for_status().json()
        )
        wait_until(lambda: stage.value(f"SELECT output_id FROM tasks_task WHERE id = '{task['id']}'"), 0.01)

    def teach(workspace_id: str) -> None:
        calls = "SELECT count(*) FROM llm_modelcall WHERE purpose = 'learning'"
        in_review = f"FROM tasks_task WHERE workspace_id = '{workspace_id}' AND state = 'in_review'"
        before, output_id = stage.value(calls), stage.value(f"SELECT output_id {in_review}")
        verdict = {"outputId": output_id, "kind": "reject", "note": next(notes)}
        api.post("/api/v1/verdicts", json=verdict).raise_for_status()
        wait_until(lambda: not stage.value("SELECT 1 FROM reviews_verdict WHERE distil_at IS NOT NULL"), 0.01)
        if stage.value(calls) == before:
            raise RuntimeError(f"No model was asked about the note “{verdict['note']}”")

    def rounds(taught: str) -> list[tuple[float, float]]:
        return [(seconds_of(do_a_task), seconds_of(lambda: teach(taught))) for _ in range(ROUNDS)]

    alone = rounds(quiet)
    stage.queue(BACKLOG, busy)
    wait_until(lambda: stage.count("in_review") >= THREADS)
    crowded = rounds(busy)
    show(f"On {database}, tasks still queued at the end", f"{stage.count('queued'):,}")
    for column, name in enumerate(["Another workspace's task", "Learning from a verdict"]):
        usual, longest = median(row[column] for row in alone), max(row[column] for row in crowded)
        figure = f"{milliseconds(usual)}, {milliseconds(longest)}"
        target = f"under {LONGEST_WAIT_SECONDS} s"
        check(f"  {name}: alone, and at worst", figure, target, longest < LONGEST_WAIT_SECONDS)


def main() -> None:
    with ModelServer() as model:
        model.default = reply
        for database, start in (("SQLite", embedded), ("PostgreSQL", team)):
            with start(model, AGENTRQ_RUN_THREADS=str(THREADS)) as stage:
                measure(stage, database)
