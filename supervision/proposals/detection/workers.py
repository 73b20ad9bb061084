"""Finds workers that share their work, that are weak at one kind of task, or whose mission leaves one out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foundation.llm.similarity.embeddings import vector_of
from foundation.statistics import Rate, chance_of_more
from supervision.proposals.detection.clusters import FAMILY, FIELD, KIND, Space, Text, topics_by_meaning
from supervision.proposals.detection.findings import LEAST_GROUP, Finding, Work
from supervision.proposals.models import Proposal
from supervision.routing.models import Sample
from supervision.routing.phrases import gist

# Looks repeat, so each must be stricter than a single test would be.
MOST_CHANCE = 0.005

LEAST_TEXTS = 15
MOST_TEXTS = 100
NEIGHBOURS = 3
# Each text's say is shared among its nearest few, which is steadier than the nearest alone.
NEAREST = 3
# The share of texts whose nearest neighbour is the other workspace's. For true twins that is a half.
SAME_WORK = 0.3
SURELY_SAME_WORK = 0.35
SAME_MISSION = 0.6
LEAST_TO_COMPARE = 10
LEAST_LEAD = 0.2
_SAME_TEXT = 0.99
IMPORTED = "sample "

LEAST_CORRECTED = 0.4
LEAST_GAP = 0.25
LEAST_OF_CORRECTIONS = 0.5
AS_WEAK = 0.15
# A loose group will do, since the verdicts must single it out too.
_LOOSEST = FAMILY
# Likeness to the nearest phrase of the mission.
INSIDE = 0.3
OUTSIDE = 0.2
LEAST_MISSION_GAP = 0.2
LEAST_VERDICTS = 5
WELL_DONE = 0.8
_CLEAR_FIT = 0.35
_BETTER_FIT = 0.05


@dataclass(frozen=True)
class _Side:
    work: Work
    # What is known to belong here, without repeats: tasks and imported samples, newest first.
    texts: list[Text]


def overlaps(team: Sequence[Work], space: Space) -> Iterator[Finding]:
    """Find two workers that do the same work, or that share some and are not equally good at it."""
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
        texts.setdefault(text, space.unstored(text, name) if vector is None else Text(name, text, vector))
    return _Side(work, list(texts.values())[:MOST_TEXTS])


def _neighbours(sides: Sequence[_Side], space: Space) -> Iterator[tuple[_Side, _Side, float]]:
    """Pair workers with related missions only: a translator and a proofreader may get the very same texts."""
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
        evidence_ids=_ids_of(texts),
        is_confirmed=mixed.share >= SURELY_SAME_WORK and missions >= SAME_MISSION,
    )


def _preference(first: Work, second: Work, most_chance: float) -> Finding | None:
    if min(len(first.was_approved), len(second.was_approved)) < LEAST_TO_COMPARE:
        return None
    sides = [(first, _shared(first, second)), (second, _shared(second, first))]
    (worse, theirs), (better, ours) = sorted(sides, key=lambda side: side[0].approval(side[1]).share)
    high, low = better.approval(ours), worse.approval(theirs)
    if min(high.out_of, low.out_of) < LEAST_TO_COMPARE or high.share - low.share < LEAST_LEAD:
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
        evidence_ids=_ids_of([*theirs, *ours]),
        task_ids=_ids_of(theirs),
        is_confirmed=True,
    )


def _shared(work: Work, other: Work) -> list[Text]:
    """List a worker's tasks that are about as near to one of the other's as to any other of its own."""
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


def weak_spot(work: Work, team: Sequence[Work]) -> Finding | None:
    """Find a kind of task on which the worker is corrected far more often than on the rest."""
    tasks = _worst_kind(work)
    if not tasks:
        return None
    ours, rest = _corrected(work, tasks), _corrected(work, work.without(tasks))
    home = _better_home(tasks, work, team)
    return Finding(
        Proposal.Kind.NARROW if home else Proposal.Kind.SPLIT,
        work.workspace,
        home.workspace if home else None,
        summary=f"{work.workspace} is corrected on {ours.percent}% of one kind of task, and on "
        f"{rest.percent}% of the rest."
        + (f" The mission of {home.workspace} describes that kind better." if home else ""),
        figures={"Corrected, on this kind of task": ours, "Corrected, on its other tasks": rest},
        topics=work.topics(tasks),
        evidence_ids=_ids_of([task for task in tasks if task.id in work.was_approved]),
        task_ids=_ids_of(tasks),
        is_confirmed=True,
    )


def _worst_kind(work: Work) -> list[Text]:
    """Pick the most corrected group. Groups are made without a look at the verdicts, so their number is all
    that the test must allow for."""
    if len(work.was_approved) < 2 * LEAST_GROUP:
        return []
    total, tested = _corrected(work, work.tasks), []
    for group in work.tree.groups(_LOOSEST):
        ours = _corrected(work, [work.tasks[row] for row in group.rows])
        rest = Rate(total.count - ours.count, total.out_of - ours.out_of)
        if min(ours.out_of, rest.out_of) >= LEAST_GROUP:
            tested.append((chance_of_more(ours, rest), ours, rest, group))
    weak = [
        (chance, ours, group)
        for chance, ours, rest, group in tested
        if chance * len(tested) <= MOST_CHANCE
        and ours.share >= max(LEAST_CORRECTED, rest.share + LEAST_GAP)
        and ours.count >= LEAST_OF_CORRECTIONS * total.count
    ]
    if not weak:
        return []
    # The clearest group may be only the unluckier part of a kind, so the widest that is about as weak is
    # taken.
    _, worst, clearest = min(weak, key=lambda each: each[0])
    wider = [
        group
        for _, ours, group in weak
        if clearest.rows[0] in group.rows and ours.share >= worst.share - AS_WEAK
    ]
    return work.members(max(wider, key=lambda group: len(group.rows)))


def _corrected(work: Work, tasks: Sequence[Text]) -> Rate:
    approved = work.approval(tasks)
    return Rate(approved.out_of - approved.count, approved.out_of)


def off_mission(work: Work, team: Sequence[Work]) -> Finding | None:
    """Find a kind of task that the worker keeps getting, and that its mission does not describe."""
    tasks = _outside_mission(work)
    if not tasks:
        return None
    approved = work.approval(tasks)
    misplaced = Rate(sum(task.id in work.misplaced for task in tasks), len(tasks))
    is_welcome = approved.count >= max(LEAST_VERDICTS, WELL_DONE * (approved.out_of + misplaced.count))
    home = _better_home(tasks, work, team)
    # Work that people turn away and nobody else fits is for a new workspace, not for this mission.
    if home is None and misplaced.count > approved.count:
        return None
    is_redirect = home is not None and not is_welcome
    return Finding(
        Proposal.Kind.REDIRECT if is_redirect else Proposal.Kind.ADOPT,
        work.workspace,
        home.workspace if home else None,
        summary=f"{len(tasks)} of the last {len(work.tasks)} tasks of {work.workspace} are of a kind that "
        "its mission does not describe. "
        + (f"The mission of {home.workspace} does." if home else "No other mission does either."),
        figures={
            "Tasks of this kind": Rate(len(tasks), len(work.tasks)),
            "Of those, approved at the first pass": approved,
            "Of those, moved or rejected as misplaced": misplaced,
        },
        topics=work.topics(tasks),
        evidence_ids=_ids_of(tasks),
        task_ids=_ids_of(tasks),
        is_confirmed=misplaced.count >= LEAST_VERDICTS if is_redirect else is_welcome,
    )


def _outside_mission(work: Work) -> list[Text]:
    """Pick a group that is unlike the mission while the other tasks are like it. A mission such as “Tag each
    ticket” is like none of its tasks."""
    if len(work.tasks) < 2 * LEAST_GROUP:
        return []
    fits = work.fit_of(work.tasks)
    groups = [
        group
        for group in work.tree.groups(FIELD)
        if LEAST_GROUP <= len(group.rows) <= len(fits) - LEAST_GROUP
    ]
    for group in sorted(groups, key=lambda group: -len(group.rows)):
        ours = float(fits[list(group.rows)].mean())
        rest = (float(fits.sum()) - ours * len(group.rows)) / (len(fits) - len(group.rows))
        if ours <= OUTSIDE and rest >= max(INSIDE, ours + LEAST_MISSION_GAP):
            return work.members(group)
    return []


def _better_home(tasks: Sequence[Text], work: Work, team: Sequence[Work]) -> Work | None:
    """Find another workspace whose mission clearly describes these tasks, and better than their own does."""
    fits = [(float(each.fit_of(tasks).mean()), each) for each in team if each is not work]
    fit, best = max(fits, key=lambda pair: pair[0], default=(0.0, work))
    return best if fit >= max(_CLEAR_FIT, work.fit_of(tasks).mean() + _BETTER_FIT) else None


def _ids_of(texts: Sequence[Text]) -> list[str]:
    return [each.id for each in texts]
