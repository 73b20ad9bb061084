"""How well each workspace fits a text, by embeddings where they can read it and otherwise by words."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from foundation.llm.similarity.embeddings import Embedder, Vectors, embedder
from foundation.llm.similarity.words import can_read, is_foreign, unrelated_cosine
from supervision.routing.index import RoutingIndex, embed_text, indexes_of, words_of
from supervision.routing.models import Guess
from supervision.routing.phrases import asks_in, excerpt, gist, kind_of_work, own_words, parts_of
from supervision.routing.probabilities import (
    WORDS,
    Chances,
    Numbers,
    by_meaning,
    by_words,
    calibration_of,
    chances_of,
    log_odds,
)
from workspaces.models import Workspace

# So like a sample that it is the same request again, whatever its sentences say one by one.
_SEEN_BEFORE = 0.95
# Before calibration, for the very text of a sample.
_CONFIRMED = 0.99
_CLEAR_PART = 0.75
# From this chance on, a part points to a workspace.
_POINTS = 0.5
_FULL_SENTENCE = 8
# What the requester asks for counts for more than what they tell or paste.
_ASK_WEIGHT = 1.5


@dataclass(frozen=True)
class Fit:
    workspace: Workspace
    confidence: float
    # The ids of those that would do as well, its own among them.
    alike: tuple[str, ...]
    is_by_samples: bool


@dataclass(frozen=True)
class Ranking:
    # Best first.
    fits: list[Fit]
    guess: Guess
    does_any_fit: bool
    # The embedder does not know its language.
    is_foreign: bool

    @property
    def is_by_words(self) -> bool:
        return self.guess.made_with == WORDS


class Matcher:
    """Ranks at least one workspace for the texts of one request."""

    def __init__(self, workspaces: Sequence[Workspace], indexes: Sequence[RoutingIndex] = ()) -> None:
        """Match against the workspaces' own indexes, unless others are given."""
        self._workspaces, self._model = workspaces, embedder()
        self._indexes = indexes or indexes_of(workspaces, self._model)
        self._chances: dict[str, Chances] = {}
        self._calibration = cache(calibration_of)
        self.vector_of: Callable[[str, Embedder], Vectors] = cache(embed_text)

    def rank(self, text: str) -> Ranking:
        whole, blend = self._chances_of(gist(text)), self._blended(text)
        made_with = self._model.name if self._model and not whole.evidence.is_by_words else WORDS
        odds = log_odds(blend.each.max())
        if self._indexes[blend.best].has_sample(gist(text)):
            odds = max(odds, log_odds(_CONFIRMED))
        confidence = self._calibration(made_with).confidence(odds)
        order = np.argsort(-blend.each, kind="stable").tolist()
        fits = self._fits(_rescaled(blend.each, confidence), order, whole)
        return Ranking(
            fits,
            Guess(workspace_ids=fits[0].alike, made_with=made_with, odds=odds, confidence=confidence),
            does_any_fit=bool(blend.of_none < 0.5 and whole.evidence.nearest.max() > 0),
            is_foreign=self._model is not None and made_with == WORDS and is_foreign(text, self._model),
        )

    def split_among(self, text: str) -> list[Workspace]:
        """List the workspaces that the text's separate asks clearly point to, if there are several."""
        asks = asks_in(excerpt(text))
        if len(asks) < 2 or self._is_taught(text):
            return []
        homes: list[Fit] = []
        for best in (self.rank(ask).fits[0] for ask in asks):
            if best.confidence >= _CLEAR_PART and all(home.workspace.id not in best.alike for home in homes):
                homes.append(best)
        return [home.workspace for home in homes] if len(homes) > 1 else []

    def for_any_part(self, text: str) -> list[Fit]:
        """Rank as `rank` does, but with those that suit some part before those that half suit the whole."""
        parts = [gist(text), *_weighted_parts(text), *parts_of(text)]
        at_best = np.max([self._chances_of(part).each for part in parts], axis=0)
        chances = dict(zip(self._workspaces, at_best.tolist(), strict=True))
        return sorted(self.rank(text).fits, key=lambda fit: -chances[fit.workspace] - fit.confidence)

    def has_sample(self, text: str) -> bool:
        """Whether people have confirmed this very text as some workspace's work."""
        return any(index.has_sample(gist(text)) for index in self._indexes)

    def nearest(self, text: str) -> float:
        """Return how like the text the nearest mission phrase or sample is."""
        return float(self._chances_of(gist(text)).evidence.nearest.max())

    def _blended(self, text: str) -> Chances:
        """Average the chances of the whole and its parts, so that parts that disagree leave it unsure."""
        whole, views = self._chances_of(gist(text)), _weighted_parts(text)
        if not views or self._is_taught(text):
            return whole
        chances = [whole, *map(self._chances_of, views)]
        # A part that fits nowhere, such as a greeting, says little against one that fits.
        weights = np.array([1, *views.values()]) * [max(one.each.max(), 0.01) ** 2 for one in chances]
        chances = [one if _adds_to(whole, one) else whole for one in chances]
        each = np.average([one.each for one in chances], axis=0, weights=weights)
        of_none = np.average([one.of_none for one in chances], weights=weights)
        return replace(whole, each=each, of_none=float(of_none))

    def _is_taught(self, text: str) -> bool:
        evidence = self._chances_of(gist(text)).evidence
        by_samples = evidence.nearest[evidence.nearest > evidence.mission]
        return bool(max(by_samples.max(initial=0), evidence.against.max()) >= _SEEN_BEFORE)

    def _chances_of(self, text: str) -> Chances:
        if text not in self._chances:
            if self._model and any(map(str.isalnum, text)) and can_read(self._model, text):
                vector = self.vector_of(text, self._model)
                evidence = by_meaning(vector, self._indexes, unrelated_cosine(self._model))
            else:
                evidence = by_words(text, self._indexes)
            self._chances[text] = chances_of(evidence, self._indexes)
        return self._chances[text]

    def _fits(self, confidences: Numbers, order: list[int], whole: Chances) -> list[Fit]:
        members: dict[int, list[str]] = {}
        for index in order:
            members.setdefault(whole.groups[index], []).append(self._workspaces[index].id)
        return [
            Fit(
                self._workspaces[index],
                float(confidences[index]),
                tuple(members[whole.groups[index]]),
                is_by_samples=bool(whole.evidence.nearest[index] > whole.evidence.mission[index]),
            )
            for index in order
        ]


def _adds_to(whole: Chances, part: Chances) -> bool:
    """Say whether a part is surer than the whole, or points elsewhere. One that is only vaguer, as most
    sentences of a long text are, is no reason for doubt."""
    chance = part.each.max()
    return bool(chance >= whole.each.max() or (chance >= _POINTS and part.each[whole.best] < chance))


def _weighted_parts(text: str) -> dict[str, float]:
    """Pick the parts that are matched beside the whole, each with its weight against the whole's 1."""
    views: dict[str, float] = defaultdict(float)
    start, parts = excerpt(text), parts_of(gist(text))
    own, asks = own_words(start), asks_in(start)
    for kind in filter(None, map(kind_of_work, asks)):
        views[kind] += _ASK_WEIGHT / len(asks)
    if len(parts) > 1 or len(asks) > 1:
        sizes = [min(1, len(words_of(part)) / _FULL_SENTENCE) for part in parts]
        for part, size in zip(parts, sizes, strict=True):
            views[part] += size / (sum(sizes) or 1)
        for ask in asks or ([own] if own != start and words_of(own) else []):
            views[ask] += _ASK_WEIGHT / (len(asks) or 1)
    return views


def _rescaled(each: Numbers, confidence: float) -> Numbers:
    """Give the best the calibrated confidence. The rest keep their order, and fit in what is left."""
    best = each.max()
    scale = min(confidence / max(best, 1e-9), (1 - confidence) / max(1 - best, 1e-9))
    return np.where(each == best, confidence, each * scale)
