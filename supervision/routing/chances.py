"""Turns evidence into each workspace's chance of being right, before any outcome is known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from supervision.routing.evidence import Evidence, Numbers
from supervision.routing.shelves import Shelf


class Weights(NamedTuple):
    """Of a multinomial logit in which "none fits" scores 0. benchmarks/routing_prior.py fits them."""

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


_BY_MEANING = Weights(-3.22, 4.11, 4.77, 10.97, -1.7, 0.22, 0.59, -6.78)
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
    votes, sizes = (np.bincount(member_of, each).astype(float) for each in (evidence.votes, evidence.sizes))
    scores = features(votes, nearest, sizes) @ np.array(_BY_WORDS if evidence.is_by_words else _BY_MEANING)
    odds = np.exp(scores - _penalties(evidence)[leaders])
    odds[nearest <= 0] /= max(1, (nearest <= 0).sum() / _MOST_BLANKS)
    total = 1 + odds.sum()
    return Chances((odds / total)[member_of], float(1 / total), groups, evidence)


def features(votes: Numbers, nearest: Numbers, sizes: Numbers) -> Numbers:
    """A row for each workspace, in the order of `Weights`."""
    support, size = np.maximum(votes, 0), np.log1p(sizes / 10)
    share = support / (support.sum() + 0.05)
    for_all = nearest.max(), size[nearest.argmax()], (1 - nearest.max()) / math.sqrt(len(votes))
    return np.column_stack(np.broadcast_arrays(1.0, votes, share, nearest, size, *for_all))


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
