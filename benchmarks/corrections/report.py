"""Prints the measures of one or more runs side by side, over the tasks that all of them have done."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.corrections.product import Json
from benchmarks.corrections.reviewer import CHANGED, ELSEWHERE, SITUATION
from benchmarks.corrections.streams import read_records
from foundation.llm.similarity import embeddings

EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2"
REPEATED = "Tasks that need a correction that was given before"
RIGHT = "Right first time, in the last third"
CALLS = "The worker's model calls for each task"
FORCED = "A rule for one situation, forced on a task outside it"
RELEVANT = "Outputs nearer to their own task than to any other"
STALE = "The changed rule broken after its new form was given"
MISSED = "The rule for one situation broken after it was given"
UNREVIEWED = "Tasks that never came to review"
TARGETS = {
    REPEATED: "At most 10%",
    RIGHT: "At least 85%",
    CALLS: "At most 1.7",
    FORCED: "At most 5%",
    RELEVANT: "No worse than without checks",
    STALE: "",
    MISSED: "",
    UNREVIEWED: "",
}


def report(folders: Sequence[Path]) -> None:
    runs = [{path.stem: read_records(path) for path in sorted(each.glob("*.jsonl"))} for each in folders]
    lengths = {name: count for name in runs[0] if (count := min(len(run.get(name, ())) for run in runs))}
    if not lengths:
        raise SystemExit(f"No task has a result in {' and in '.join(map(str, folders))}.")
    embedder = embeddings.load(EMBEDDING_MODEL)
    columns = [_pooled([run[name][:count] for name, count in lengths.items()], embedder) for run in runs]
    print("Tasks:", ", ".join(f"{name} {n} of {runs[0][name][0]['of']}" for name, n in lengths.items()))
    _print_row("\n| Measure", *(folder.name for folder in folders), "Target")
    print("|---" * (len(folders) + 2) + "|")
    for measure, target in TARGETS.items():
        _print_row(f"| {measure}", *(_figure(measure, column[measure]) for column in columns), target)
    _print_row("\n| Repeated corrections, by rule", *(folder.name for folder in folders))
    print("|---" * (len(folders) + 1) + "|")
    for rule in sorted({name for column in columns for name in column} - set(TARGETS)):
        _print_row(f"| {rule}", *(str(len(column[rule])) for column in columns))


def observations(records: Sequence[Json]) -> Iterator[tuple[str, int]]:
    """What each task of one stream adds to each measure that counts it, and each rule that was repeated."""
    given: set[str] = set()
    for record in records:
        broken = set(record["broken"])
        yield REPEATED, bool(broken & given)
        yield from ((rule, 1) for rule in broken & given)
        yield CALLS, sum(call["purpose"] == "work" for call in record["calls"])
        yield UNREVIEWED, not record["is_reviewed"]
        if 3 * record["number"] > 2 * record["of"]:
            yield RIGHT, not broken
        if SITUATION in given:
            yield (
                (MISSED, SITUATION in broken) if record["is_in_situation"] else (FORCED, ELSEWHERE in broken)
            )
        if CHANGED in given:
            yield STALE, CHANGED in broken
        if record["is_reviewed"]:
            given |= broken


def _pooled(streams: Sequence[Sequence[Json]], embedder: embeddings.Embedder) -> dict[str, list[int]]:
    values = defaultdict(list)
    for records in streams:
        for measure, value in observations(records):
            values[measure].append(value)
        outputs, briefs = (embedder.embed([each[name] for each in records]) for name in ("output", "brief"))
        values[RELEVANT] += list((outputs @ briefs.T).argmax(axis=1) == np.arange(len(records)))
    return values


def _figure(measure: str, values: Sequence[int]) -> str:
    if not values:
        return "none yet"
    mean = np.mean(values)
    return f"{mean:.2f}" if measure == CALLS else f"{mean:.1%} ({sum(values)} of {len(values)})"


def _print_row(*cells: str) -> None:
    print(" | ".join(cells), "|")
