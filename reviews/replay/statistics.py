"""How near outputs are to the approved ones, with intervals that hold for small samples."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from math import ceil, inf, isfinite, log2, sqrt
from statistics import NormalDist, fmean

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel

from foundation.statistics import Rate
from workspaces.shapes import ShapeKind

# The chance of calling any of a replay's variants different on one measure, when none is.
RISK = 0.05
SUBSETS = 4095
_ROUNDING = 1e-12

Floats = NDArray[np.float64]
# None is a trial without a figure.
Figures = Sequence[float | None]
DEFINITIONS = {
    ShapeKind.CHOICE: "the share of tasks with exactly the approved choice",
    ShapeKind.JSON: "the share of fields that agree with the approved JSON. Text in a field counts by the "
    "words that it shares, a list of plain values by the items that it shares, "
    "and a missing or extra field as 0",
    ShapeKind.TEXT: "the share of words that the output and the approved output have in common, in the same "
    "order. It measures wording, so a good answer in other words scores low",
}
# In scripts without spaces, each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORDS = re.compile(f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+")


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float
    count: int

    @property
    def is_bounded(self) -> bool:
        return isfinite(self.low)


class Direction(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"
    UNCLEAR = "unclear"
    # The pairs differ, but the trials without a figure could undo that.
    INCOMPLETE = "incomplete"


@dataclass(frozen=True)
class Difference:
    interval: Interval
    direction: Direction


def mean_of(figures: Figures, *, is_share: bool) -> Interval | None:
    values = np.array([each for each in figures if each is not None], dtype=float)
    if not len(values):
        return None
    if is_share and np.isin(values, (0, 1)).all():
        rate = Rate(int(values.sum()), len(values))
        return Interval(rate.share, rate.low, rate.high, len(values))
    return Interval(float(values.mean()), *_bounds(values, RISK), len(values))


def difference(variant: Figures, baseline: Figures, *, variants: int, is_share: bool) -> Difference | None:
    """Compare task by task. It is clear only if it stays so when each missing figure is the worst one."""
    both = np.array([variant, baseline], dtype=float)
    is_known = ~np.isnan(both)
    pairs = both[:, is_known.all(axis=0)]
    if not pairs.size:
        return None
    risk = RISK / variants
    interval = _paired(pairs, risk, is_share)
    if interval.low <= _ROUNDING and interval.high >= -_ROUNDING:
        return Difference(interval, Direction.UNCLEAR)
    is_higher = interval.mean > 0
    least, most = (0, 1) if is_share else (np.nanmin(both), np.nanmax(both))
    worst = np.where(is_known, both, [[least], [most]] if is_higher else [[most], [least]])
    doubted = _paired(worst[:, is_known.any(axis=0)], risk, is_share)
    holds = doubted.low > _ROUNDING if is_higher else doubted.high < -_ROUNDING
    if not holds or 2 * interval.count < len(variant):
        return Difference(interval, Direction.INCOMPLETE)
    return Difference(interval, Direction.HIGHER if is_higher else Direction.LOWER)


def fewest_tasks(variants: int) -> int:
    """Count the tasks that a finding needs. With fewer, even a variant that wins them all could be lucky."""
    return ceil(log2(2 * variants / RISK))


def _paired(pairs: Floats, risk: float, is_share: bool) -> Interval:
    changes = pairs[0] - pairs[1]
    low, high = _bounds(changes, risk)
    if is_share and np.isin(pairs, (0, 1)).all():
        # Tasks that all agree would otherwise give an interval without any width.
        wider = _bounds_of_rates(changes, risk)
        low, high = max(min(low, wider[0]), -1), min(max(high, wider[1]), 1)
    return Interval(float(changes.mean()), low, high, len(changes))


def _bounds(values: Floats, risk: float) -> tuple[float, float]:
    """Take quantiles of the means of subsets. This inverts the sign-flip test, and assumes no bell curve."""
    means = np.sort(_subsets(len(values)) @ values)
    outside = int(risk / 2 * (len(means) + 1))
    return (float(means[outside - 1]), float(means[-outside])) if outside else (-inf, inf)


def _bounds_of_rates(changes: Floats, risk: float) -> tuple[float, float]:
    """Return the usual interval for paired rates, after adding one win and one loss."""
    count = len(changes) + 2
    wins, losses = (int((changes > 0).sum()) + 1) / count, (int((changes < 0).sum()) + 1) / count
    spread = NormalDist().inv_cdf(1 - risk / 2) * sqrt((wins + losses - (wins - losses) ** 2) / count)
    return wins - losses - spread, wins - losses + spread


@lru_cache(maxsize=4)
def _subsets(count: int) -> Floats:
    """Return weights for every subset, or a fixed draw of them, so that a report always reads the same."""
    if 2**count - 1 <= SUBSETS:
        members = np.arange(1, 2**count)[:, None] >> np.arange(count) & 1
    else:
        members = np.random.default_rng(0).integers(2, size=(SUBSETS, count))
        members = members[members.any(axis=1)]
    return np.asarray(members / members.sum(axis=1, keepdims=True), dtype=np.float64)


def closeness(kind: ShapeKind, output: str, approved: str) -> float:
    """Score from 0 to 1 how near an output is to the approved one. Both texts have the shape."""
    match kind:
        case ShapeKind.CHOICE:
            return float(output.casefold() == approved.casefold())
        case ShapeKind.JSON:
            return _of_values(json.loads(output), json.loads(approved))
        case ShapeKind.TEXT:
            return _of_texts(output, approved)


def _of_texts(one: str, other: str) -> float:
    words = [_WORDS.findall(unicodedata.normalize("NFKC", text).casefold()) for text in (one, other)]
    return Indel.normalized_similarity(*words) if any(words) else float(one == other)


def _of_values(one: object, other: object) -> float:
    if isinstance(one, dict) and isinstance(other, dict) and (keys := one.keys() | other.keys()):
        return fmean(_of_values(one[key], other[key]) if key in one and key in other else 0 for key in keys)
    if isinstance(one, list) and isinstance(other, list) and (one or other):
        return _of_lists(one, other)
    if isinstance(one, str) and isinstance(other, str):
        return _of_texts(one, other)
    return float(_typed(one) == _typed(other))


def _of_lists(one: list[object], other: list[object]) -> float:
    if any(isinstance(each, dict | list) for each in (*one, *other)):
        return sum(map(_of_values, one, other)) / max(len(one), len(other))
    shared = Counter(map(_typed, one)) & Counter(map(_typed, other))
    return 2 * shared.total() / (len(one) + len(other))


def _typed(value: object) -> tuple[bool, object]:
    """Make a key that tells true from 1, which Python does not."""
    return isinstance(value, bool), value
