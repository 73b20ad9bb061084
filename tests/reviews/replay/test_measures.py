"""Closeness, and simulations of what the comparison calls clear."""

import numpy as np
import pytest

from reviews.replay.statistics import RISK, closeness, difference, fewest_tasks
from workspaces.shapes import ShapeKind

pytestmark = pytest.mark.standalone
CLEAR = ("higher", "lower")


@pytest.mark.parametrize(
    ("kind", "output", "approved", "expected"),
    [
        ("choice", "card lost", "card found", 0),
        ("text", "**Hello**, ADA!", "Hello Ada", 1),
        ("text", "one two three four", "one two", 2 / 3),
        ("text", "你好世界", "你好朋友", 0.5),
        ("text", "👍", "👎", 0),
        ("json", '{"a": 1, "b": ["x", "y"]}', '{"b": ["y", "x"], "a": 1.0}', 1),
        ("json", '{"a": true, "b": 2, "c": 3}', '{"a": 1, "b": 2}', 1 / 3),
        ("json", '[{"a": "red car"}, {}]', '[{"a": "red bus"}]', 0.25),
        ("json", '{"a": [], "b": {}}', '{"a": [], "b": {}}', 1),
    ],
)
def test_closeness(kind, output, approved, expected):
    assert closeness(ShapeKind(kind), output, approved) == pytest.approx(expected)


def called(variant, baseline, variants=1):
    return difference(list(variant), list(baseline), variants=variants, is_share=True).direction


@pytest.mark.parametrize(("tasks", "variants"), [(8, 1), (30, 4)])
@pytest.mark.parametrize("is_choice", [True, False])
def test_equal_variants_are_rarely_called_different(tasks, variants, is_choice):
    random, rounds, wrong = np.random.default_rng(1), 300, 0
    for _ in range(rounds):
        ease, luck = random.beta(2, 1, tasks), random.random((variants + 1, tasks))
        baseline, *others = luck < ease if is_choice else ease * luck**2
        wrong += any(called(each, baseline, variants) in CLEAR for each in others)

    assert wrong / rounds < 1.5 * RISK


@pytest.mark.parametrize("variants", [1, 2, 4])
def test_a_clean_sweep_is_clear_from_the_fewest_tasks_that_the_page_names(variants):
    count = fewest_tasks(variants)

    assert called([1] * count, [0] * count, variants) == "higher"
    assert called([1] * (count - 1), [0] * (count - 1), variants) == "unclear"


def test_a_variant_that_fails_wherever_it_would_lose_does_not_win():
    random = np.random.default_rng(1)
    calls = []
    for _ in range(100):
        baseline, variant = random.random((2, 40)) < 0.6
        calls.append(called([1 if right else None for right in variant], baseline))

    assert calls.count("higher") <= 5
    assert calls.count("incomplete") > 50


def test_one_missing_trial_does_not_hide_a_plain_win():
    assert called([None] + [1] * 19, [0] * 20) == "higher"
