"""Works out each workspace's chance of being right for a text, and calibrates it by past outcomes.

The phrases and samples nearest to the text vote, with the weights of a kernel ridge regression that is solved
for this text alone. So there is no model to refit, a new sample counts at once, and many copies of one sample
count little more than one.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from foundation.llm.similarity.embeddings import Vectors
from supervision.routing.index import RoutingIndex, words_of
from supervision.routing.queries import latest_outcomes

NEIGHBOURS = 64
_SHARPNESS = 3.0
_RIDGE = 0.1

Numbers = NDArray[np.float64]
_Place = tuple[int, int]
# Guesses are calibrated by what made them: an embedding model's name, this, or CHAT and a chat model's name.
WORDS = "Words alone"
CHAT = "chat:"
# Beyond this, odds say no more, and one surprise would outweigh many other outcomes.
_LONGEST_ODDS = 8.0
# The slope and shift that change nothing, and how firmly each is believed before there are outcomes.
_PRIOR = np.array([1.0, 0.0])
_FIRMNESS = np.diag([25.0, 1.0])
# In outcomes. The old ones are of a team with fewer workers and samples, which was wrong more often.
_HALF_LIFE = 200
_LEAST_SLOPE = 0.1
_SUREST = 0.999


class Weights(NamedTuple):
    """The weights of a multinomial logit in which "none fits" scores 0. See benchmarks/routing_prior.py."""

    base: float
    votes: float
    share: float
    nearest: float
    # The more samples a workspace has, the nearer its nearest is by chance.
    size: float
    # These three are the same for every workspace, so they say only whether any fits.
    nearest_of_all: float
    size_of_nearest: float
    # What is unlike anything known is likelier to be nobody's work in a small team.
    fewness: float


_BY_MEANING = Weights(-4.3, 5.12, 3.5, 11.31, -1.65, 1.47, 0.74, -5.56)
_BY_WORDS = Weights(-0.63, 13.4, -1.44, 5.97, -0.95, -4.02, 0.8, -0.97)
# However many workspaces share no word with the text, together they weigh no more than this many.
_MOST_BLANKS = 8
# A mistake begins to count when it is within this of the nearest thing that belongs.
_MISTAKE_REACH = 0.15
_MISTAKE_WEIGHT = 30.0

_COMPARED = 8
_SAME_WORDS = 0.8
_SAME_MEANING = 0.92
_SAME_FIT = 0.05
_SAME_PAST = 0.15
_ENOUGH_SAMPLES = 5


@dataclass(frozen=True)
class Evidence:
    """What the nearest phrases and samples say. Each array has one entry for each workspace."""

    votes: Numbers
    # The likeness of the nearest phrase or sample, of the nearest phrase, and of the nearest mistake.
    nearest: Numbers
    mission: Numbers
    against: Numbers
    sizes: Numbers
    is_by_words: bool


@dataclass(frozen=True)
class Chances:
    each: Numbers
    of_none: float
    # For each workspace, the first of those that fit as it does.
    groups: list[int]
    evidence: Evidence

    @property
    def best(self) -> int:
        return int(self.each.argmax())


def by_meaning(vector: Vectors, indexes: Sequence[RoutingIndex], floor: float) -> Evidence:
    """Gather evidence by embeddings. `floor` is the cosine of unrelated texts, which becomes a likeness of
    0."""
    # Not `@`, whose threads wait for each other for milliseconds on a busy machine.
    likeness = [(np.vecdot(index.vectors, vector) - floor) / (1 - floor) for index in indexes]
    places = _neighbours(likeness, indexes)
    vectors = np.array([indexes[owner].vectors[row] for owner, row in places]).reshape(-1, len(vector))
    between = (np.vecdot(vectors[:, None], vectors) - floor) / (1 - floor)
    return _evidence(likeness, indexes, places, between, is_by_words=False)


def by_words(text: str, indexes: Sequence[RoutingIndex]) -> Evidence:
    words = words_of(text)
    homes = {word: sum(word in index.rows_with for index in indexes) for word in words}
    # A word that no workspace knows says little against any, and one that all know says little for any.
    weights = {word: 1 / math.sqrt(count) for word, count in homes.items() if count}
    length = math.sqrt(len(weights) + 0.3 * (len(words) - len(weights))) or 1
    likeness = [_shared(weights, index) / length for index in indexes]
    places = _neighbours(likeness, indexes)
    near = [indexes[owner].words[row] for owner, row in places]
    between = np.array([[len(a & b) / math.sqrt(len(a) * len(b)) for a in near] for b in near], np.float32)
    return _evidence(likeness, indexes, places, between.reshape(len(near), len(near)), is_by_words=True)


def _shared(weights: dict[str, float], index: RoutingIndex) -> Vectors:
    shared = np.zeros(len(index.points), np.float32)
    for word in sorted(weights.keys() & index.rows_with.keys()):
        shared[index.rows_with[word]] += weights[word]
    return shared / index.lengths


def _neighbours(likeness: Sequence[Vectors], indexes: Sequence[RoutingIndex]) -> list[_Place]:
    pooled = np.concatenate([own[index.rows_for] for own, index in zip(likeness, indexes, strict=True)])
    owners = np.repeat(np.arange(len(indexes)), [len(index.rows_for) for index in indexes])
    rows = np.concatenate([index.rows_for for index in indexes])
    best = np.argpartition(-pooled, NEIGHBOURS)[:NEIGHBOURS] if len(rows) > NEIGHBOURS else range(len(rows))
    return [(int(owners[at]), int(rows[at])) for at in best if pooled[at] > 0]


def _evidence(
    likeness: Sequence[Vectors],
    indexes: Sequence[RoutingIndex],
    places: Sequence[_Place],
    between: Vectors,
    *,
    is_by_words: bool,
) -> Evidence:
    to_text = np.array([likeness[owner][row] for owner, row in places], np.float32)
    weights = np.linalg.solve(_kernel(between) + _RIDGE * np.eye(len(places)), _kernel(to_text))
    owners = np.array([owner for owner, _ in places], np.intp)
    pairs = list(zip(likeness, indexes, strict=True))
    return Evidence(
        votes=np.bincount(owners, weights, len(indexes)).astype(np.float64),
        nearest=np.array([own[index.rows_for].max(initial=0) for own, index in pairs], np.float64),
        mission=np.array([own[: len(index.phrases)].max(initial=0) for own, index in pairs], np.float64),
        against=np.array([own[index.rows_against].max(initial=0) for own, index in pairs], np.float64),
        sizes=np.array([len(index.samples) for index in indexes], np.float64),
        is_by_words=is_by_words,
    )


def _kernel(likeness: Vectors) -> Numbers:
    return np.asarray(np.expm1(_SHARPNESS * likeness.astype(np.float64)) / math.exp(_SHARPNESS))


def chances_of(evidence: Evidence, indexes: Sequence[RoutingIndex]) -> Chances:
    """Turn evidence into chances. Workspaces that fit alike are scored as one, or each would take half of a
    sure thing."""
    groups = _groups(evidence, indexes)
    leaders, member_of = np.unique(groups, return_inverse=True)
    nearest = np.zeros(len(leaders))
    np.maximum.at(nearest, member_of, evidence.nearest)
    votes, sizes = (np.bincount(member_of, each).astype(float) for each in (evidence.votes, evidence.sizes))
    scores = features(votes, nearest, sizes) @ np.array(_BY_WORDS if evidence.is_by_words else _BY_MEANING)
    odds = np.exp(scores - _penalties(evidence)[leaders])
    odds[nearest <= 0] /= max(1, (nearest <= 0).sum() / _MOST_BLANKS)
    total = 1 + odds.sum()
    return Chances((odds / total)[member_of], float(1 / total), groups, evidence)


def features(votes: Numbers, nearest: Numbers, sizes: Numbers) -> Numbers:
    """Make a row for each workspace, in the order of `Weights`."""
    support, size = np.maximum(votes, 0), np.log1p(sizes / 10)
    share = support / (support.sum() + 0.05)
    for_all = nearest.max(), size[nearest.argmax()], (1 - nearest.max()) / math.sqrt(len(votes))
    return np.column_stack(np.broadcast_arrays(1.0, votes, share, nearest, size, *for_all))


def _penalties(evidence: Evidence) -> Numbers:
    lead = np.maximum(0, evidence.against - evidence.nearest + _MISTAKE_REACH)
    return np.asarray(_MISTAKE_WEIGHT * evidence.against**2 * lead)


def _groups(evidence: Evidence, indexes: Sequence[RoutingIndex]) -> list[int]:
    groups = list(range(len(indexes)))
    unblamed = _penalties(evidence) < 1
    best = [int(at) for at in np.argsort(-evidence.mission, kind="stable")[:_COMPARED] if unblamed[at]]
    for first, second in combinations(best, 2):
        if (
            groups[second] == second
            and _fit_alike(evidence, first, second)
            and _have_one_mission(indexes[first], indexes[second])
        ):
            groups[second] = groups[first]
    return groups


def _fit_alike(evidence: Evidence, first: int, second: int) -> bool:
    if abs(evidence.mission[first] - evidence.mission[second]) > _SAME_FIT:
        return False
    # People may have given two workspaces with one mission quite different work.
    is_known = min(evidence.sizes[first], evidence.sizes[second]) >= _ENOUGH_SAMPLES
    return not is_known or bool(abs(evidence.nearest[first] - evidence.nearest[second]) <= _SAME_PAST)


def _have_one_mission(first: RoutingIndex, second: RoutingIndex) -> bool:
    ours, theirs = first.mission_words, second.mission_words
    if ours and len(ours & theirs) >= _SAME_WORDS * len(ours | theirs):
        return True
    return len(first.vectors) > 0 and bool(first.vectors[0] @ second.vectors[0] >= _SAME_MEANING)


@dataclass(frozen=True)
class Calibration:
    slope: float
    shift: float

    def confidence(self, odds: float) -> float:
        chance = 1 / (1 + np.exp(-self.slope * min(odds, _LONGEST_ODDS) - self.shift))
        return min(float(chance), _SUREST)


def log_odds(chance: float) -> float:
    chance = min(max(chance, 1e-9), 1 - 1e-9)
    return float(np.log(chance / (1 - chance)))


def calibration_of(made_with: str) -> Calibration:
    """Fit Platt scaling with a prior to the latest outcomes. Two numbers are quick to fit each time."""
    rows = np.array(list(latest_outcomes(made_with)), float).reshape(-1, 2)
    inputs = np.column_stack([rows[:, 0].clip(-_LONGEST_ODDS, _LONGEST_ODDS), np.ones(len(rows))])
    weighted = inputs.T * 0.5 ** (np.arange(len(rows)) / _HALF_LIFE)
    fit = _PRIOR.copy()
    for _ in range(50):
        expected = 1 / (1 + np.exp(-inputs @ fit))
        gradient = weighted @ (rows[:, 1] - expected) - _FIRMNESS @ (fit - _PRIOR)
        step = np.linalg.solve((weighted * expected * (1 - expected)) @ inputs + _FIRMNESS, gradient)
        # A full Newton step overshoots when sure guesses have all been wrong.
        fit += step / max(1, np.abs(inputs @ step).max(initial=0))
        if np.abs(step).max() < 1e-4:
            break
    return Calibration(max(_LEAST_SLOPE, float(fit[0])), float(fit[1]))
