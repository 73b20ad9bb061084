"""What the growth benchmark measures of each seed: kept in a file, held against the targets, and drawn."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from benchmarks.curve import SHARES, Axis, Line, Plot, chart
from benchmarks.harness import verdict

CURVE_EVERY = 250
FIRST_DOMAINS, DOMAINS = 3, 10


@dataclass(frozen=True)
class Result:
    seed: int
    found: int
    workspaces: int
    reached: float
    precision: float
    is_duplicate_merged: bool
    wrong_merges: int
    answers: int
    accepted: dict[str, int]
    # For each stretch of the stream: the share in scope that reached its domain, and the domains with a
    # worker.
    curve: list[tuple[float, int]]

    def as_json(self) -> str:
        return json.dumps(asdict(self))


def read_results(path: Path) -> list[Result]:
    """Makes the file if need be, so that a wrong path shows before minutes of work."""
    path.touch()
    results = []
    for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
        try:
            results += [Result(**json.loads(line))] if line.strip() else []
        except (ValueError, TypeError):
            raise SystemExit(f"Line {number} of {path} is not a result. Remove it, and run again.") from None
    return results


def append_result(path: Path, result: Result) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(f"{result.as_json()}\n")


def report(results: Sequence[Result]) -> None:
    def mean(name: str) -> float:
        return float(np.mean([getattr(each, name) for each in results]))

    merged = sum(each.is_duplicate_merged for each in results)
    wrong = sum(each.wrong_merges for each in results)
    lines = {
        f"missing domains with a workspace {mean('found'):.1f}; target 7": mean("found") >= 7,
        f"workspaces in the end {mean('workspaces'):.1f}; target at most 12": mean("workspaces") <= 12,
        f"reached their domain {mean('reached'):.1%}; target 85%": mean("reached") >= 0.85,
        f"precision {mean('precision'):.1%}; target 95%": mean("precision") >= 0.95,
        f"duplicate merged in {merged} of {len(results)} seeds; target 4 in 5": merged >= 0.8 * len(results),
        f"merges of different domains {wrong}; target 0": wrong == 0,
    }
    for line, is_met in lines.items():
        print(f"{line}: {verdict(is_met)}")


def growth_chart(results: Sequence[Result]) -> str:
    shares, domains = np.mean([each.curve for each in results], axis=0).T
    ends, label = CURVE_EVERY * np.arange(1, len(shares) + 1), f"Mean of {len(results)} seeds"
    reached = [Line(label, list(zip(ends - CURVE_EVERY / 2, shares, strict=True)))]
    served = [Line(label, [(0, FIRST_DOMAINS), *zip(ends, domains, strict=True)])]
    requests = Axis(int(ends[-1]), steps=6)
    caption = f"Requests. Of those in scope in each {CURVE_EVERY}, the share that reached its domain."
    return chart(
        "How the team grows over a stream of requests",
        Plot(caption, requests, SHARES, reached),
        Plot("Requests. The domains that have a worker.", requests, Axis(DOMAINS, steps=5), served),
    )
