"""Hands work from one worker to another, and teaches the router so. The caller holds the locks."""

from collections.abc import Sequence

from foundation.accounts.actors import SUPERVISOR
from supervision.growth.work import texts_of
from supervision.models import Proposal, Redirect, Sample
from supervision.redirects import move_task
from supervision.routing.learning import learn_from_task
from tasks.models import Task, Tasks
from workspaces.models import Workspace

# The rest of a longer queue follows in further transactions.
MOVED_AT_ONCE = 100
_IDS_A_QUERY = 10_000


def move_unstarted(proposal: Proposal, tasks: Tasks, to: Workspace) -> bool:
    """In the supervisor's name, since a person's move would tell the router that each was misplaced.
    False if some are left."""
    unstarted = list(tasks.unstarted().in_turn()[: MOVED_AT_ONCE + 1])
    proposal.moved_task_ids += [move_task(task, to, by=SUPERVISOR).id for task in unstarted[:MOVED_AT_ONCE]]
    return len(unstarted) <= MOVED_AT_ONCE


def move_back(proposal: Proposal, among: Sequence[Workspace]) -> int:
    """Returns how many had been started or moved on, and so stay."""
    ids = _as_they_are_now(proposal.moved_task_ids)
    waiting = Task.objects.filter(workspace__in=among).unstarted().in_turn().values_list("id", flat=True)
    proposal.tasks_to_return = back = [each for each in waiting if each in ids]
    return_some(proposal)
    return len(proposal.moved_task_ids) - len(back)


def return_some(proposal: Proposal) -> None:
    ids, home = proposal.tasks_to_return or [], proposal.other if proposal.is_merge else proposal.workspace
    if home is None or home.why_closed:
        proposal.tasks_to_return = None
        return
    for task in Task.objects.filter(pk__in=ids[:MOVED_AT_ONCE]).unstarted().in_turn():
        move_task(task, home, by=SUPERVISOR)
    proposal.tasks_to_return = ids[MOVED_AT_ONCE:] or None


def _as_they_are_now(task_ids: Sequence[str]) -> set[str]:
    """A later change to the team, or its undo, has put another task in the place of each that it moved."""
    now, moves = set(task_ids), Redirect.objects.filter(by_id=SUPERVISOR.id)
    while task_ids:
        task_ids = [
            target
            for start in range(0, len(task_ids), _IDS_A_QUERY)
            for target in moves.filter(source__in=task_ids[start : start + _IDS_A_QUERY]).values_list(
                "target", flat=True
            )
        ]
        now.update(task_ids)
    return now


def reassign_samples(task_ids: Sequence[str], source: Workspace, to: Workspace | None) -> None:
    """Without a workspace to go to, they become samples of what does not belong in `source`."""
    texts = texts_of(task_ids)
    Sample.objects.filter(task__in=texts).delete()
    Sample.objects.bulk_create(
        (
            Sample(
                workspace=to or source,
                belongs=to is not None,
                task_id=task_id,
                text=text,
                source=Sample.Source.REASSIGNED,
            )
            for task_id, text in texts.items()
        ),
        ignore_conflicts=True,
    )


def restore_samples(task_ids: Sequence[str]) -> None:
    Sample.objects.filter(task__in=task_ids, source=Sample.Source.REASSIGNED).delete()
    for task in Task.objects.filter(pk__in=task_ids, erased_at=None).select_related("workspace"):
        learn_from_task(task)


def merge_samples(proposal: Proposal, source: Workspace, to: Workspace) -> None:
    samples = Sample.objects.filter(workspace=source, belongs=True)
    proposal.moved_sample_ids = list(samples.values_list("id", flat=True))
    samples.update(workspace=to)


def unmerge_samples(proposal: Proposal, source: Workspace, to: Workspace) -> None:
    ids = proposal.moved_sample_ids
    for start in range(0, len(ids), _IDS_A_QUERY):
        Sample.objects.filter(workspace=to, pk__in=ids[start : start + _IDS_A_QUERY]).update(workspace=source)
    later = Sample.objects.filter(workspace=to, task__workspace=source).exclude(
        source=Sample.Source.REASSIGNED
    )
    later.update(workspace=source)
