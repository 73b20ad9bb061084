"""Fits the weights in supervision/routing/probabilities.py. It never reads the validation data.

python -m benchmarks.routing_prior DATA

DATA holds clinc150-train.csv, clinc150-missions.json and banking77-train.csv (text, category).
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.harness import Row
from foundation.llm.similarity.embeddings import Embedder
from foundation.llm.similarity.words import unrelated_cosine
from supervision.routing.index import Point, RoutingIndex
from supervision.routing.phrases import phrases_of
from supervision.routing.probabilities import Numbers, Weights, by_meaning, by_words, features

SEEDS = 3
IN_SCOPE_FOR_ONE_OUT = 18
# With some of the ten domains only, requests for the others keep coming.
IN_SCOPE_FOR_ONE_OUT_OF_FEW = 3
# Some of their requests are work for a shop's support.
LIKE_A_SHOP = {"banking", "credit_cards", "home"}


@dataclass(frozen=True)
class Account:
    missions: dict[str, str]
    examples: list[Row]
    requests: list[Row]


def clinc_accounts(data: Path, seed: int) -> Iterator[Account]:
    random, missions = np.random.default_rng(seed), harness.read_missions(data)
    rows = harness.read_rows(data / "clinc150-train.csv", "domain")
    # In blocks, since neighbours in the file are near copies of each other.
    held = [row for at, row in enumerate(rows) if at // 20 % 5 == seed or row.label not in missions]
    rest = [row for at, row in enumerate(rows) if at // 20 % 5 != seed]
    teams = [random.permutation(list(missions))[:size].tolist() for size in (1 + seed, 3 + seed)]
    for counts in (
        *(dict.fromkeys(missions, count) for count in (0, 3, 20, 100, 1500)),
        {name: random.choice([0, 3, 20, 100, 600]) for name in missions},
        *(dict.fromkeys(few, count) for few in teams for count in (0, 3, 20)),
    ):
        requests = _mixed(held, held, counts, 900, random)
        yield Account({name: missions[name] for name in counts}, harness.draw(rest, counts, random), requests)


def banking_accounts(data: Path, seed: int) -> Iterator[Account]:
    """Each category is a workspace, with its name for a mission."""
    random = np.random.default_rng(seed)
    rows = _shuffled(harness.read_rows(data / "banking77-train.csv", "category"), random)
    missions = harness.read_missions(data)
    strays = [
        row for row in harness.read_rows(data / "clinc150-train.csv", "domain") if row.label not in missions
    ]
    names = random.permutation(sorted({row.label for row in rows})).tolist()
    for size, count in ((10, 0), (10, 10), (77, 0), (77, 10), (77, 60)):
        counts = dict.fromkeys(names[:size], count)
        yield Account(
            {name: name.replace("_", " ") for name in counts},
            harness.draw(rows[3000:], counts, random),
            _mixed(rows[:3000], strays, counts, 300, random),
        )


def starter_account(data: Path, seed: int) -> Account:
    """Missions that are instructions and not lists of subjects, with no samples, and mostly others' work."""
    from agentrq.starters import starters  # Only once the harness has set Django up.

    own = [Row(task["brief"], starter.name) for starter in starters() for task in starter.tasks]
    rows = harness.read_rows(data / "clinc150-train.csv", "domain")
    strays = _shuffled([row for row in rows if row.label not in LIKE_A_SHOP], np.random.default_rng(seed))
    return Account({starter.name: starter.mission for starter in starters()}, [], own + strays[:900])


def _mixed(
    rows: Sequence[Row], strays: Sequence[Row], counts: dict[str, int], size: int, random: np.random.Generator
) -> list[Row]:
    inside = _shuffled([row for row in rows if row.label in counts], random)[:size]
    outside = _shuffled([row for row in strays if row.label not in counts], random)
    ratio = IN_SCOPE_FOR_ONE_OUT if len(counts) >= 10 else IN_SCOPE_FOR_ONE_OUT_OF_FEW
    return inside + outside[: len(inside) // ratio]


def _shuffled(rows: Sequence[Row], random: np.random.Generator) -> list[Row]:
    return [rows[index] for index in random.permutation(len(rows))]


def observe(account: Account, model: Embedder, *, words_alone: bool) -> tuple[Numbers, Numbers]:
    """For each request and workspace: its features, and whether it is the right one."""

    def points(texts: list[str]) -> list[Point]:
        return [Point(text, True, model.embed([text])[0]) for text in texts]

    indexes = [
        RoutingIndex(
            points(phrases_of(name, mission)),
            dict(enumerate(points([row.text for row in account.examples if row.label == name]))),
        )
        for name, mission in account.missions.items()
    ]
    floor = unrelated_cosine(model)
    found = (
        by_words(row.text, indexes) if words_alone else by_meaning(model.embed([row.text])[0], indexes, floor)
        for row in account.requests
    )
    right = [[row.label == name for name in account.missions] for row in account.requests]
    return np.array([features(each.votes, each.nearest, each.sizes) for each in found]), np.array(
        right, float
    )


def fit(observed: Sequence[tuple[Numbers, Numbers]]) -> Weights:
    """The likeliest weights, by damped Newton steps."""
    weights = np.zeros(len(Weights._fields))
    for _ in range(40):
        gradient, curvature = np.zeros_like(weights), np.zeros((len(weights), len(weights)))
        for inputs, right in observed:
            odds = np.exp(inputs @ weights)
            chances = odds / (1 + odds.sum(axis=1, keepdims=True))
            expected = np.einsum("qw,qwf->qf", chances, inputs)
            gradient += np.einsum("qw,qwf->f", right - chances, inputs)
            curvature += np.einsum("qw,qwf,qwg->fg", chances, inputs, inputs) - expected.T @ expected
        weights += np.linalg.solve(curvature, gradient) / 2
    return Weights(*weights.round(2).tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data, model = parser.parse_args().data, harness.real_embedder()
    accounts = [
        a for seed in range(SEEDS) for a in (*clinc_accounts(data, seed), *banking_accounts(data, seed))
    ]
    with harness.remembering(model):
        # Unrelated texts are always somewhat alike in meaning, but seldom share a word.
        starters = [starter_account(data, seed) for seed in range(SEEDS)]
        print("By meaning", fit([observe(each, model, words_alone=False) for each in accounts + starters]))
        print("By words", fit([observe(each, model, words_alone=True) for each in accounts]))


if __name__ == "__main__":
    main()
