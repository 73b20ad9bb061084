"""Measures how far review teaches a workspace, on a stream of Banking77 messages in ten random categories.

python -m benchmarks.learning banking77-train.csv --results FOLDER --chart curve.svg

The file has the columns text and category. The model is the tiny local one unless --model names another,
such as HuggingFaceTB/SmolLM2-1.7B-Instruct. With --base-url it is any OpenAI-compatible endpoint's, and the
key is read from OPENAI_API_KEY.
"""

import argparse
import hashlib
import json
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import harness, review_loop
from benchmarks.curve import SHARES, Axis, Line, Plot, block_means, chart
from benchmarks.harness import Row
from benchmarks.review_loop import Outcome

CATEGORIES = 10
TARGET, GAIN_TARGET = 0.88, 0.50
ARMS: dict[str, Callable[[Sequence[str]], Callable[[Row], Outcome]]] = {
    "memory": partial(review_loop.generalist, remembers=True),
    "unmasked": partial(review_loop.generalist, remembers=True, masks=False),
    "no-memory": partial(review_loop.generalist, remembers=False),
    "specialists": partial(review_loop.specialists, allows_all=True),
    "narrow-specialists": partial(review_loop.specialists, allows_all=False),
}
FOR_EVERY_SEED = ("memory", "no-memory")
NEAREST = "nearest example"
TASKS_A_POINT = 20
LABELS = {"memory": "With memory", NEAREST: "Nearest example's tag", "no-memory": "Without memory"}

# Each arm's outcomes, seed by seed.
Results = dict[str, list[list[Outcome]]]


@dataclass(frozen=True)
class Stream:
    seed: int
    tags: list[str]
    rows: list[Row]


def draw_stream(rows: Sequence[Row], seed: int, length: int) -> Stream:
    chance = random.Random(seed)
    tags = chance.sample(sorted({row.label for row in rows}), CATEGORIES)
    own = list(dict.fromkeys(Row(row.text.strip(), row.label) for row in rows if row.label in tags))
    chance.shuffle(own)
    if len(own) < length:
        raise SystemExit(f"The categories of seed {seed} have only {len(own)} messages.")
    return Stream(seed, tags, own[:length])


def run(arm: str, stream: Stream, options: argparse.Namespace) -> list[Outcome]:
    """A finished run is kept in the results folder, and is not run again."""
    identity = hashlib.sha256(repr((stream, options.model, options.base_url)).encode()).hexdigest()[:8]
    path = options.results / f"{arm}-{stream.seed}-{identity}.json"
    if not path.exists():
        review_loop.start_afresh(options.model, options.base_url)
        handle, outcomes = ARMS[arm](stream.tags), []
        for number, row in enumerate(stream.rows, 1):
            outcomes.append(handle(row))
            if number % 20 == 0:
                right = sum(outcome.is_right for outcome in outcomes[-20:])
                print(f"Seed {stream.seed}, {arm}, to task {number}: {right} of 20", flush=True)
        path.write_text(json.dumps([asdict(outcome) for outcome in outcomes]), "utf-8")
    return [Outcome(**fields) for fields in json.loads(path.read_text("utf-8"))]


def nearest_tags(stream: Stream) -> list[Outcome]:
    """No chat model: each message gets the right tag of the most similar one before it."""
    vectors = harness.real_embedder().embed([row.text for row in stream.rows])
    tags = [
        stream.rows[int((vectors[:n] @ vectors[n]).argmax())].label if n else "" for n in range(len(vectors))
    ]
    return [Outcome(tag, tag == row.label) for tag, row in zip(tags, stream.rows, strict=True)]


def second_half(outcomes: list[Outcome]) -> list[Outcome]:
    return outcomes[len(outcomes) // 2 :]


def approval(outcomes: list[Outcome]) -> float:
    return float(np.mean([outcome.is_right for outcome in second_half(outcomes)]))


def report(results: Results) -> None:
    means = {}
    for arm in [arm for arm in LABELS if arm in results]:
        rates = [approval(outcomes) for outcomes in results[arm]]
        means[arm] = round(float(np.mean(rates)), 6)
        print(f"  {LABELS[arm]}: {means[arm]:.1%} ({', '.join(f'{rate:.0%}' for rate in rates)})")
    if "memory" in means:
        print(f"  Target {TARGET:.0%}: {harness.verdict(means['memory'] >= TARGET)}")
    if "memory" in means and "no-memory" in means:
        gain = round(means["memory"] - means["no-memory"], 6)
        print(f"  Gain {100 * gain:.1f} points; target {100 * GAIN_TARGET:.0f}: ", end="")
        print(harness.verdict(gain >= GAIN_TARGET))


def report_routing(results: Results) -> None:
    for arm in [arm for arm in ARMS if arm in results and arm != "no-memory"]:
        late = second_half(results[arm][0])
        tokens = np.mean([outcome.tokens for outcome in late])
        print(f"  {arm}: {approval(results[arm][0]):.0%} right, {tokens:.0f} tokens a task", end="")
        if routes := Counter(outcome.routing for outcome in late if outcome.routing):
            unaided = np.mean([outcome.is_right and outcome.routing == "right" for outcome in late])
            print(f"; {unaided:.0%} right with no person's choice; routes: {dict(routes)}", end="")
        print()


def parse_options(scratch: Path) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--tasks", type=int, default=200, help="the second half is scored")
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--model", default="")
    parser.add_argument("--base-url", default="")
    parser.add_argument("--results", type=Path, default=scratch, help="keeps finished runs, to resume from")
    parser.add_argument("--chart", type=Path, help="where to write the curve, as SVG")
    options = parser.parse_args()
    if options.base_url and not options.model:
        parser.error("--base-url needs --model.")
    if options.tasks < 2:
        parser.error("--tasks must be 2 or more.")
    return options


def learning_chart(results: Results, tasks: int) -> str:
    lines = []
    for arm, label in LABELS.items():
        if arm in results:
            shares = np.mean([[outcome.is_right for outcome in each] for each in results[arm]], axis=0)
            lines.append(Line(label, block_means(shares, TASKS_A_POINT)))
    caption = f"Tasks. Each point is the first-pass approval of {TASKS_A_POINT}."
    return chart(
        "First-pass approval by the number of tasks reviewed", Plot(caption, Axis(tasks), SHARES, lines)
    )


def main() -> None:
    options = parse_options(Path(tempfile.mkdtemp(dir=harness.FOLDER)))
    options.results.mkdir(parents=True, exist_ok=True)
    rows = harness.read_rows(options.data, "category")
    streams = [draw_stream(rows, seed, options.tasks) for seed in options.seeds]
    results = {NEAREST: [nearest_tags(stream) for stream in streams]}
    for arm in options.arms:
        results[arm] = [
            run(arm, stream, options) for stream in (streams if arm in FOR_EVERY_SEED else streams[:1])
        ]
    print(f"First-pass approval on tasks {options.tasks // 2 + 1}-{options.tasks}, seeds {options.seeds}")
    report(results)
    print(f"One generalist and routed specialists, on the same tasks of seed {options.seeds[0]}")
    report_routing(results)
    if options.chart:
        options.chart.write_text(learning_chart(results, options.tasks), "utf-8")


if __name__ == "__main__":
    main()
