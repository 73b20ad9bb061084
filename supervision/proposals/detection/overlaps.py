"""Finds two workers that do the same work, or that share some and are not equally good at it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foundation.llm.similarity.embeddings import vector_of
from foundation.statistics import Rate, chance_of_more
from supervision.proposals.detection.clusters import FIELD, KIND, Space, Text, topics_by_meaning
from supervision.proposals.detection.findings import MOST_CHANCE, Finding, Work, ids_of
from supervision.proposals.models import Proposal
from supervision.routing.models import Sample
from supervision.routing.phrases import gist

LEAST_TEXTS = 15
MOST_TEXTS = 100
NEIGHBOURS = 3
# Each text's say is shared among its nearest few, which is steadier than the nearest alone.
NEAREST = 3
# The share of texts whose nearest neighbour is the other workspace's. For true twins that is a half.
SAME_WORK = 0.3
SURELY_SAME_WORK = 0.35
SAME_MISSION = 0.6
LEAST_VERDICTS = 10
LEAST_GAP = 0.2
_SAME_TEXT = 0.99
IMPORTED = "sample "


@dataclass(frozen=True)
class _Side:
    work: Work
    # What is known to belong here, without repeats: tasks and imported samples, newest first.
    texts: list[Text]


def overlaps(team: Sequence[Work], space: Space) -> Iterator[Finding]:
    sides = [side for work in team if len((side := _side(work, space)).texts) >= LEAST_TEXTS]
    pairs = list(_neighbours(sides, space))
    for first, second, missions in pairs:
        preference = _preference(first.work, second.work, MOST_CHANCE / len(pairs))
        if preference:
            yield preference
        if merge := _merge(first, second, missions, preference):
            yield merge


def _side(work: Work, space: Space) -> _Side:
    texts = {task.text: task for task in work.tasks if task.id in work.vouched}
    imported = Sample.objects.filter(workspace=work.workspace, task=None, belongs=True).order_by("-id")
    for sample in imported[: max(0, MOST_TEXTS - len(texts))]:
        text, name = gist(sample.text), f"{IMPORTED}{sample.pk}"
        vector = vector_of(sample, space.model)
        texts.setdefault(text, space.passing(text, name) if vector is None else Text(name, text, vector))
    return _Side(work, list(texts.values())[:MOST_TEXTS])


def _neighbours(sides: Sequence[_Side], space: Space) -> Iterator[tuple[_Side, _Side, float]]:
    """Missions must be related: a translator and a proofreader may be given the very same texts."""
    missions = [side.work.mission[0] for side in sides]
    likeness = space.likeness(missions, missions)
    np.fill_diagonal(likeness, -1)
    pairs = {
        (min(row, int(each)), max(row, int(each)))
        for row in range(len(sides))
        for each in np.argsort(-likeness[row])[:NEIGHBOURS]
    }
    for first, second in sorted(pairs):
        if likeness[first, second] >= KIND:
            yield sides[first], sides[second], float(likeness[first, second])


def _merge(first: _Side, second: _Side, missions: float, preference: Finding | None) -> Finding | None:
    if first.work.workspace.shape != second.work.workspace.shape:
        return None
    # As many of each, or the larger would have most of the nearest neighbours.
    count = min(len(first.texts), len(second.texts))
    texts = [each for pair in zip(first.texts, second.texts, strict=False) for each in pair]
    likeness = first.work.space.likeness(texts, texts)
    np.fill_diagonal(likeness, -1)
    nearest, rows = np.argsort(-likeness, axis=1)[:, :NEAREST], np.arange(2 * count)[:, None]
    crosses = (nearest % 2 != rows % 2) & (likeness[rows, nearest] >= FIELD)
    mixed = Rate(round(crosses.sum() / NEAREST), 2 * count)
    if mixed.share < SAME_WORK:
        return None
    kept, gone = sorted((first.work.workspace, second.work.workspace), key=lambda each: each.created_at)
    if preference and preference.other == gone:
        kept, gone = gone, kept
    return Finding(
        Proposal.Kind.MERGE,
        kept,
        gone,
        summary=f"The work of {kept} and {gone} is hard to tell apart. For {mixed.percent}% of it, the "
        "most similar piece is the other's; with the very same work that would be about half.",
        figures={"Work whose most similar piece is the other's": mixed},
        evidence_ids=ids_of(texts),
        is_confirmed=mixed.share >= SURELY_SAME_WORK and missions >= SAME_MISSION,
    )


def _preference(first: Work, second: Work, most_chance: float) -> Finding | None:
    if min(len(first.was_approved), len(second.was_approved)) < LEAST_VERDICTS:
        return None
    sides = [(first, _shared(first, second)), (second, _shared(second, first))]
    (worse, theirs), (better, ours) = sorted(sides, key=lambda side: side[0].approval(side[1]).share)
    high, low = better.approval(ours), worse.approval(theirs)
    if min(high.out_of, low.out_of) < LEAST_VERDICTS or high.share - low.share < LEAST_GAP:
        return None
    # Either could have been the better one.
    if 2 * chance_of_more(high, low) > most_chance:
        return None
    return Finding(
        Proposal.Kind.PREFER,
        worse.workspace,
        better.workspace,
        summary=f"On work that both get, {better.workspace} is approved at the first pass {high.percent}% "
        f"of the time, and {worse.workspace} {low.percent}%.",
        figures={
            f"{better.workspace}: approved at the first pass": high,
            f"{worse.workspace}: approved at the first pass": low,
        },
        topics=topics_by_meaning(theirs, [], worse.space),
        evidence_ids=ids_of([*theirs, *ours]),
        task_ids=ids_of(theirs),
        is_confirmed=True,
    )


def _shared(work: Work, other: Work) -> list[Text]:
    """Its tasks that are about as near to one of the other's as to any other of its own."""
    ours, theirs = ([task for task in each.tasks if task.id not in each.misplaced] for each in (work, other))
    if not ours or not theirs:
        return []
    likeness = work.space.likeness(ours, ours + theirs)
    # Not itself, nor the same text again.
    likeness[:, : len(ours)][likeness[:, : len(ours)] > _SAME_TEXT] = -1
    near, own = likeness[:, len(ours) :].max(axis=1), likeness[:, : len(ours)].max(axis=1)
    return [
        task for task, is_shared in zip(ours, near >= np.maximum(KIND, own - FIELD), strict=True) if is_shared
    ]
