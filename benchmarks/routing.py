"""Measures the product's router on CLINC150's validation data, with its ten domains as workspaces.

python -m benchmarks.routing DATA

DATA holds clinc150-train.csv and clinc150-validation.csv (text, domain), and clinc150-missions.json.
Examples come from the train file. No outcome is recorded, so nothing is learned from the validation data.
"""

import argparse
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.harness import Row, verdict
from supervision.routing.router import route
from workspaces.models import WorkspaceQuerySet

ACCURACY_TARGETS = {0: 0.83, 20: 0.87, 100: 0.93, 1500: 0.96}
JUDGED_AT = 100
ROUTED_TARGET, PRECISION_TARGET = 0.80, 0.97
P95_TARGET_MS = 30
TIMED = 500


@dataclass(frozen=True)
class Result:
    # Of requests in scope: the share whose best candidate is right, and the share routed with no model.
    accuracy: float
    routed: float
    # Of all that were routed, a request out of scope being an error.
    precision: float
    out_of_scope_held: float
    # The mean distance between confidence and the share right, over ten bins.
    calibration_error: float


def measure(requests: Sequence[Row], workspaces: WorkspaceQuerySet) -> Result:
    names = {workspace.name for workspace in workspaces}
    answers = [route(row.text, workspaces, ask=None, may_plan=True) for row in requests]
    pairs = list(zip(requests, answers, strict=True))
    in_scope = np.array([row.label in names for row in requests])
    right = np.array([answer.candidates[0].workspace.name == row.label for row, answer in pairs])
    routed = np.array([answer.workspace is not None for answer in answers])
    confidence = np.array([answer.candidates[0].confidence for answer in answers])
    gaps = np.bincount((confidence * 10).astype(int), right - confidence)
    return Result(
        right[in_scope].mean(),
        routed[in_scope].mean(),
        right[routed].mean(),
        1 - routed[~in_scope].mean(),
        np.abs(gaps).sum() / len(requests),
    )


def milliseconds(requests: Sequence[Row], workspaces: WorkspaceQuerySet) -> list[tuple[float, float]]:
    """Whole calls, with the embedding and every query: by the clock, and in this process's CPU time."""
    times = []
    for row in requests:
        start, spent = time.perf_counter(), time.process_time()
        route(row.text, workspaces, ask=None, may_plan=True)
        times.append((1000 * (time.perf_counter() - start), 1000 * (time.process_time() - spent)))
    return times


def report(count: int, results: Sequence[Result]) -> None:
    mean = Result(*np.mean([list(vars(result).values()) for result in results], axis=0))
    accuracies, target = [result.accuracy for result in results], ACCURACY_TARGETS[count]
    print(f"  accuracy {mean.accuracy:.1%} ({min(accuracies):.1%} to {max(accuracies):.1%}); ", end="")
    print(f"target {target:.0%}: {verdict(mean.accuracy >= target)}")
    print(f"  routed {mean.routed:.1%} at {mean.precision:.1%} precision", end="")
    if count == JUDGED_AT:
        is_met = mean.routed >= ROUTED_TARGET and mean.precision >= PRECISION_TARGET
        print(f"; target {ROUTED_TARGET:.0%} at {PRECISION_TARGET:.0%}: {verdict(is_met)}", end="")
    print(f"\n  out of scope not routed {mean.out_of_scope_held:.0%}; ", end="")
    print(f"calibration error {mean.calibration_error:.1%}")


def report_times(times: Sequence[tuple[float, float]]) -> None:
    (median, _), (p95, cpu_p95) = np.percentile(times, [50, 95], axis=0)
    print(f"  median {median:.1f} ms, p95 {p95:.1f} ms at load {os.getloadavg()[0]:.1f}; ", end="")
    print(f"target {P95_TARGET_MS} ms: {verdict(p95 <= P95_TARGET_MS)}; CPU p95 {cpu_p95:.1f} ms", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--examples", type=int, nargs="+", choices=ACCURACY_TARGETS, default=ACCURACY_TARGETS)
    parser.add_argument("--timing-only", action="store_true", help="for a moment when the machine is quiet")
    options = parser.parse_args()
    missions, model = harness.read_missions(options.data), harness.real_embedder()
    train = harness.read_rows(options.data / "clinc150-train.csv", "domain")
    requests = harness.read_rows(options.data / "clinc150-validation.csv", "domain")
    largest = max(sum(row.label == name for row in train) for name in missions)
    for count in options.examples:
        # With no examples or with all of them, every draw is the same.
        draws = options.draws if 0 < count < largest and not options.timing_only else 1
        print(f"{count} examples a workspace, {draws} draw(s)")
        results = []
        with harness.remembering(model):
            for seed in range(draws):
                examples = harness.draw(train, dict.fromkeys(missions, count), np.random.default_rng(seed))
                workspaces = harness.set_up(missions, examples, model)
                if not options.timing_only:
                    results.append(measure(requests, workspaces))
        if results:
            report(count, results)
        # The first request loads the samples.
        milliseconds(requests[:1], workspaces)
        report_times(milliseconds(requests[:: max(1, len(requests) // TIMED)], workspaces))


if __name__ == "__main__":
    main()
