"""Finds a kind of task that a worker keeps getting, and that its mission does not describe."""

from collections.abc import Sequence

from foundation.statistics import Rate
from supervision.growth.findings import LEAST_GROUP, Finding
from supervision.growth.space import FIELD, Text
from supervision.growth.work import Work, better_home, ids_of
from supervision.models import Proposal

# Likeness to the nearest phrase of the mission.
INSIDE = 0.3
OUTSIDE = 0.2
LEAST_GAP = 0.2
LEAST_VERDICTS = 5
WELL_DONE = 0.8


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
        if ours <= OUTSIDE and rest >= max(INSIDE, ours + LEAST_GAP):
            return work.members(group)
    return []
