"""Draws a stream of tasks, and feeds it through the product past the reviewer, one task at a time."""

import json
import random
import time
from dataclasses import asdict, dataclass
from pathlib import Path

from benchmarks.corrections import replies, summaries
from benchmarks.corrections.product import Json, Product
from benchmarks.corrections.reviewer import Case, review

JOBS = {"replies": replies, "summaries": summaries}
# One task in so many is in the situation.
BLOCK = 4


@dataclass(frozen=True)
class Stream:
    job: str
    seed: int
    cases: list[Case]

    @property
    def name(self) -> str:
        return f"{self.job}-{self.seed}"


def draw_stream(data: Path, job: str, seed: int, length: int) -> Stream:
    chance = random.Random(f"{job} {seed}")
    every = JOBS[job].cases(data)
    chance.shuffle(every)
    inside, outside = ([case for case in every if case.is_in_situation == side] for side in (True, False))
    cases: list[Case] = []
    while len(cases) < length:
        if not inside or len(outside) < BLOCK - 1:
            raise SystemExit(f"The data has only enough for {len(cases)} {job}.")
        cases += chance.sample([inside.pop(), *(outside.pop() for _ in range(BLOCK - 1))], BLOCK)
    return Stream(job, seed, cases[:length])


def read_records(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []


def run_stream(product: Product, stream: Stream, results: Path) -> None:
    """Goes on after the last task that the results hold."""
    path = results / f"{stream.name}.jsonl"
    done = read_records(path)
    if done and done[0]["of"] != len(stream.cases):
        raise SystemExit(f"{path} is of a stream of {done[0]['of']} tasks. Choose another folder.")
    workspace = product.workspace(stream.name, JOBS[stream.job].MISSION)
    for number in range(len(done) + 1, len(stream.cases) + 1):
        record = _run_task(product, workspace, stream, number)
        with path.open("a", encoding="utf-8") as file:
            print(json.dumps(record, ensure_ascii=False), file=file)
        fault = ", ".join(record["broken"]) or "right"
        print(f"{time.strftime('%X')} {stream.name}, task {number}: {fault}", flush=True)
    lessons = json.dumps(product.lessons(workspace), ensure_ascii=False, indent=1)
    (results / f"{stream.name}-lessons.json").write_text(lessons, "utf-8")


def _run_task(product: Product, workspace: str, stream: Stream, number: int) -> Json:
    case, has_changed = stream.cases[number - 1], number > len(stream.cases) // 2
    lessons = product.lessons(workspace)
    task = product.work(workspace, case.brief, str(number))
    output = task["output"]["text"] if task["output"] else ""
    standard = JOBS[stream.job].standard(case, has_changed=has_changed)
    verdict = review(output, case, standard, random.Random(f"{stream.name} {number}"))
    if is_reviewed := task["state"] in ("in_review", "escalated"):
        product.judge(task, verdict.edit, verdict.note)
    return {
        "number": number,
        "of": len(stream.cases),
        "task": task["id"],
        "state": task["state"],
        "brief": case.brief,
        "is_in_situation": case.is_in_situation,
        "has_changed": has_changed,
        "output": output,
        "is_reviewed": is_reviewed,
        **asdict(verdict),
        "checks": task.get("checks"),
        "calls": product.calls(task),
        "lessons": [{name: each.get(name) for name in ("text", "when", "check")} for each in lessons],
    }
