"""Times whole calls of recall, in a workspace with 2,000 lessons and 20,000 examples.

python -m benchmarks.recall banking77-train.csv

Lessons, examples and tasks are made from the file's messages (columns text and category). No task comes
twice, and after each call a verdict adds it as an example. With DATABASE_URL, it runs on PostgreSQL.
"""

import argparse
import os
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import Row, verdict
from benchmarks.review_loop import REVIEWER
from foundation.llm.similarity import embeddings
from reviews.models import Verdict
from reviews.services import Judgement, record_verdict
from tasks.agent.prompt import task_text
from tasks.checks.examples import recall_for
from tasks.lifecycle import add_output, changing, move
from tasks.models import Output, Task
from tasks.privacy.masked_memory import GivenMemory
from tasks.services import NewTask, create_task
from tasks.states import Move
from workspaces.memory import index
from workspaces.memory.bulk import Example, ExampleWriter
from workspaces.memory.index import embed_versions, tokens_of
from workspaces.memory.services import add_lesson
from workspaces.models import Workspace
from workspaces.services import create_workspace

# isort: split
import numpy as np
from django.conf import settings
from django.db import connection, transaction

P95_TARGET_MS = 50
LONG_TASK_CHARACTERS = 4000


@dataclass(frozen=True)
class Call:
    clock_ms: float
    cpu_ms: float
    tokens: int


def fill(rows: Sequence[Row], lessons: int, examples: int) -> Workspace:
    workspace = create_workspace("Support", mission="Answer customers.", by=REVIEWER)
    with transaction.atomic():
        for row in islice(cycle(rows[::-1]), lessons):
            lesson = f"Treat “{row.text}” as {row.label.replace('_', ' ')}."
            add_lesson(workspace, lesson, by=REVIEWER)
    numbered = enumerate(islice(cycle(rows), examples))
    ExampleWriter(workspace, by=REVIEWER).add(
        [Example(f"{row.text} (case {number})", row.label) for number, row in numbered]
    )
    return workspace


def timed_recall(workspace: Workspace, text: str) -> Call:
    clock, cpu = time.perf_counter(), time.process_time()
    memory = GivenMemory(workspace, Task(brief=text)).recall(recall_for(workspace, text))
    clock, cpu = time.perf_counter() - clock, time.process_time() - cpu
    assert memory.lessons
    assert memory.examples
    return Call(1000 * clock, 1000 * cpu, sum(map(tokens_of, [*memory.lessons, *memory.examples])))


def approve(task: Task, answer: str) -> None:
    with changing(task):
        move(task, Move.START)
        output = add_output(task, Output(text=answer), by=REVIEWER)
        move(task, Move.SUBMIT)
    record_verdict(output, Judgement(Verdict.Kind.APPROVE), by=REVIEWER)


def measure(workspace: Workspace, tasks: Sequence[Row]) -> list[Call]:
    calls, before = [], workspace.memory.examples().count()
    for row in tasks:
        task = create_task(workspace, NewTask(row.text), by=REVIEWER)
        calls.append(timed_recall(workspace, task_text(task)))
        approve(task, row.label)
    assert workspace.memory.examples().count() == before + len(tasks)
    return calls


def long_task(rows: Sequence[Row], chance: random.Random) -> Row:
    text = ""
    while len(text) < LONG_TASK_CHARACTERS:
        text += f"{(row := chance.choice(rows)).text}\n"
    return Row(text, row.label)


def report(name: str, calls: Sequence[Call], budget: int) -> None:
    (p50, cpu_p50), (p95, cpu_p95) = np.percentile([(c.clock_ms, c.cpu_ms) for c in calls], [50, 95], axis=0)
    most = max(call.tokens for call in calls)
    print(f"  {name}: p50 {p50:.0f} ms, p95 {p95:.0f} ms at load {os.getloadavg()[0]:.1f}; ", end="")
    print(f"target {P95_TARGET_MS} ms: {verdict(p95 < P95_TARGET_MS)}")
    print(f"    CPU p50 {cpu_p50:.0f} ms, p95 {cpu_p95:.0f} ms; ", end="")
    print(f"at most {most} tokens of {budget}: {verdict(most <= budget)}", flush=True)


def measure_all(workspace: Workspace, rows: Sequence[Row], chance: random.Random, count: int) -> None:
    index.forget_all()
    first = timed_recall(workspace, "Why was my card charged twice?")
    print(f"  first call: {first.clock_ms:.0f} ms (CPU {first.cpu_ms:.0f} ms)")
    report("short tasks", measure(workspace, chance.sample(rows, count)), workspace.recall_tokens)
    long_tasks = [long_task(rows, chance) for _ in range(count)]
    report("long tasks", measure(workspace, long_tasks), workspace.recall_tokens)
    print(f"  the index holds {index.bytes_held() / 2**20:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--lessons", type=int, default=2000)
    parser.add_argument("--examples", type=int, default=20_000)
    parser.add_argument("--calls", type=int, default=200, help="for each kind of task")
    options = parser.parse_args()
    rows, chance = list(dict.fromkeys(harness.read_rows(options.data, "category"))), random.Random(0)
    chance.shuffle(rows)
    model, workspace = harness.real_embedder(), fill(rows, options.lessons, options.examples)
    with harness.remembering(model):
        embed_versions(workspace.id, list(workspace.memory.values_list("current", flat=True)), model)
    print(f"{options.lessons} lessons and {options.examples} examples on {connection.vendor}\nBy meaning")
    measure_all(workspace, rows, chance, options.calls)
    settings.EMBEDDING_MODEL = "off"
    assert embeddings.embedder() is None
    print("By words alone")
    measure_all(workspace, rows, chance, options.calls)


if __name__ == "__main__":
    main()
