"""Finds a kind of task on which a worker is often corrected, or which its mission does not describe."""

from collections.abc import Sequence

from foundation.statistics import Rate, chance_of_more
from supervision.proposals.detection.clusters import FAMILY, FIELD, Text
from supervision.proposals.detection.findings import (
    LEAST_GROUP,
    MOST_CHANCE,
    Finding,
    Work,
    better_home,
    ids_of,
)
from supervision.proposals.models import Proposal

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


# Finds a worker that is corrected often, mostly on one kind of task.


def weak_spot(work: Work, team: Sequence[Work]) -> Finding | None:
    tasks = _worst_kind(work)
    if not tasks:
        return None
    ours, rest = _corrected(work, tasks), _corrected(work, work.without(tasks))
    home = better_home(tasks, work, team)
    return Finding(
        Proposal.Kind.NARROW if home else Proposal.Kind.SPLIT,
        work.workspace,
        home.workspace if home else None,
        summary=f"{work.workspace} is corrected on {ours.percent}% of one kind of task, and on "
        f"{rest.percent}% of the rest."
        + (f" The mission of {home.workspace} describes that kind better." if home else ""),
        figures={"Corrected, on this kind of task": ours, "Corrected, on its other tasks": rest},
        topics=work.topics(tasks),
        evidence_ids=ids_of([task for task in tasks if task.id in work.was_approved]),
        task_ids=ids_of(tasks),
        is_confirmed=True,
    )


def _worst_kind(work: Work) -> list[Text]:
    """The groups are made without a look at the verdicts, so their number is all the test must allow for."""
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


# Finds a kind of task that a worker keeps getting, and that its mission does not describe.


def strays(work: Work, team: Sequence[Work]) -> Finding | None:
    tasks = _outside_mission(work)
    if not tasks:
        return None
    approved = work.approval(tasks)
    misplaced = Rate(sum(task.id in work.misplaced for task in tasks), len(tasks))
    is_welcome = approved.count >= max(LEAST_VERDICTS, WELL_DONE * (approved.out_of + misplaced.count))
    home = better_home(tasks, work, team)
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
        evidence_ids=ids_of(tasks),
        task_ids=ids_of(tasks),
        is_confirmed=misplaced.count >= LEAST_VERDICTS if is_redirect else is_welcome,
    )


def _outside_mission(work: Work) -> list[Text]:
    """A mission such as “Tag each ticket” is like none of its tasks, so the other tasks must be like it."""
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
