"""Turns evidence into each workspace's chance of being right, before any outcome is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from supervision.routing.evidence import Evidence, Numbers
from supervision.routing.shelves import Shelf


@dataclass(frozen=True)
class _Weights:
    """Of a multinomial logit in which "none fits" scores 0. docs/routing.md says what they were fitted on."""

    base: float
    votes: float
    share: float
    nearest: float
    # The more samples a workspace has, the nearer its nearest is by chance.
    size: float
    # These two are the same for every workspace, so they say only whether any fits.
    nearest_of_all: float
    size_of_nearest: float


_BY_MEANING = _Weights(-5.74, 3.78, 4.81, 10.73, -1.62, 6.42, 0.27)
_BY_WORDS = _Weights(-0.19, 10.85, 0.29, 5.75, -0.92, -3.41, 0.56)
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
class Chances:
    each: Numbers
    of_none: float
    # For each shelf, the first of the shelves that fit as it does.
    groups: list[int]
    evidence: Evidence

    @property
    def best(self) -> int:
        return int(self.each.argmax())


def chances_of(evidence: Evidence, shelves: Sequence[Shelf]) -> Chances:
    """Workspaces that fit alike are scored as one, or each would take half of a sure thing."""
    groups = _groups(evidence, shelves)
    leaders, member_of = np.unique(groups, return_inverse=True)
    nearest = np.zeros(len(leaders))
    np.maximum.at(nearest, member_of, evidence.nearest)
    scores = _scores(
        _BY_WORDS if evidence.is_by_words else _BY_MEANING,
        votes=np.bincount(member_of, evidence.votes),
        nearest=nearest,
        sizes=np.log1p(np.bincount(member_of, evidence.sizes) / 10),
    )
    odds = np.exp(scores - _penalties(evidence)[leaders])
    odds[nearest <= 0] /= max(1, (nearest <= 0).sum() / _MOST_BLANKS)
    total = 1 + odds.sum()
    return Chances((odds / total)[member_of], float(1 / total), groups, evidence)


def _scores(weights: _Weights, *, votes: Numbers, nearest: Numbers, sizes: Numbers) -> Numbers:
    support = np.maximum(votes, 0)
    return np.asarray(
        weights.base
        + weights.votes * votes
        + weights.share * support / (support.sum() + 0.05)
        + weights.nearest * nearest
        + weights.size * sizes
        + weights.nearest_of_all * nearest.max()
        + weights.size_of_nearest * sizes[nearest.argmax()]
    )


def _penalties(evidence: Evidence) -> Numbers:
    lead = np.maximum(0, evidence.against - evidence.nearest + _MISTAKE_REACH)
    return np.asarray(_MISTAKE_WEIGHT * evidence.against**2 * lead)


def _groups(evidence: Evidence, shelves: Sequence[Shelf]) -> list[int]:
    groups = list(range(len(shelves)))
    unblamed = _penalties(evidence) < 1
    best = [
        int(index) for index in np.argsort(-evidence.mission, kind="stable")[:_COMPARED] if unblamed[index]
    ]
    for first, second in combinations(best, 2):
        if (
            groups[second] == second
            and _fit_alike(evidence, first, second)
            and _have_one_mission(shelves[first], shelves[second])
        ):
            groups[second] = groups[first]
    return groups


def _fit_alike(evidence: Evidence, first: int, second: int) -> bool:
    if abs(evidence.mission[first] - evidence.mission[second]) > _SAME_FIT:
        return False
    # People may have given two workspaces with one mission quite different work.
    is_known = min(evidence.sizes[first], evidence.sizes[second]) >= _ENOUGH_SAMPLES
    return not is_known or bool(abs(evidence.nearest[first] - evidence.nearest[second]) <= _SAME_PAST)


def _have_one_mission(first: Shelf, second: Shelf) -> bool:
    ours, theirs = first.mission_words, second.mission_words
    if ours and len(ours & theirs) >= _SAME_WORDS * len(ours | theirs):
        return True
    return len(first.vectors) > 0 and bool(first.vectors[0] @ second.vectors[0] >= _SAME_MEANING)
