"""Measures sampled review's rules: the offer and the alarm by simulation, and familiarity on real messages.

    python -m benchmarks.sampled_review DATA

DATA holds banking77-train.csv (text, category).
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks import harness
from foundation.llm.similarity.embeddings import Embedder
from foundation.statistics import Rate
from reviews.sampling.rules import LOOKED_AT, allowed_if_unfamiliar, bad_stretch
from reviews.sampling.selection import is_among
from reviews.sampling.services import WINDOW

TRIALS = 1000
HORIZON = 500
SEEDS = 5
ASKED = 40


def first_time(share: float, happens: Callable[[list[bool]], bool], *, after: bool) -> list[float]:
    """In each trial, the verdicts until it happens. It can happen only on a verdict that equals `after`."""
    trials = (np.random.default_rng(0).random((TRIALS, HORIZON)) < share).tolist()
    return [
        next((n for n in range(1, HORIZON + 1) if each[n - 1] == after and happens(each[:n])), np.inf)
        for each in trials
    ]


def report(label: str, times: list[float]) -> None:
    median = np.quantile(times, 0.5, method="inverted_cdf")
    print(f"{label}: {np.isfinite(times).mean():.1%} within {HORIZON} verdicts, median {median:.0f}")


def offers(threshold: int, share: float) -> None:
    def is_offered(verdicts: list[bool]) -> bool:
        return 100 * Rate(sum(verdicts[-WINDOW:]), len(verdicts[-WINDOW:])).low >= threshold

    report(f"offer at {threshold}, approval {share:.0%}", first_time(share, is_offered, after=True))


def alarm(name: str, allowed: int, share: float) -> None:
    def is_alarmed(verdicts: list[bool]) -> bool:
        return bad_stretch(verdicts[: -LOOKED_AT - 1 : -1], allowed) is not None

    report(f"alarm on {name}, approval {share:.0%}", first_time(share, is_alarmed, after=False))


def familiarity(rows: list[harness.Row], approved: int, model: Embedder | None) -> None:
    """People have approved messages of ten categories. More of those come, and some of the other 67."""
    usual, other = [], []
    for seed in range(SEEDS):
        random = np.random.default_rng(seed)
        ours = set(random.choice(sorted({row.label for row in rows}), 10, replace=False))
        shuffled = [rows[index] for index in random.permutation(len(rows))]
        inside, outside = (
            [row.text for row in shuffled if (row.label in ours) == each] for each in (True, False)
        )
        known = dict.fromkeys(inside[ASKED : ASKED + approved], 1.0)
        usual += [not is_among(text, known, model) for text in inside[:ASKED]]
        other += [not is_among(text, known, model) for text in outside[:ASKED]]
    print(
        f"{approved} approved, {'with the embedder' if model else 'words only'}: unfamiliar are "
        f"{np.mean(usual):.0%} of the same categories and {np.mean(other):.0%} of others ({len(usual)} each)"
    )


def main(data: Path) -> None:
    for share in (0.98, 0.95, 0.9, 0.85):
        offers(90, share)
    for threshold, shares in {90: (0.98, 0.95, 0.9, 0.8, 0.5, 0), 70: (0.9, 0.8, 0.7, 0.5, 0)}.items():
        for share in shares:
            alarm(f"samples at {threshold}", 100 - threshold, share)
    for share in (0.8, 0.7, 0.2, 0):
        alarm("unfamiliar tasks at 90", allowed_if_unfamiliar(90), share)
    rows = harness.read_rows(data / "banking77-train.csv", "category")
    for model in (harness.real_embedder(), None):
        for approved in (35, 300):
            familiarity(rows, approved, model)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
