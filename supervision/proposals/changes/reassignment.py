"""Hands work and the router's samples to another worker, and archives a closed workspace once its work has
ended. The caller holds the locks and saves the proposal, except for `follow_next_closed`."""

from collections.abc import Iterable, Sequence

from django.db.models import F, Q
from django.utils import timezone

from foundation.accounts.actors import SUPERVISOR
from foundation.database.leases import let_others_write
from foundation.signals import Topic, announce
from supervision.merges import after_merges
from supervision.models import Redirect
from supervision.proposals.changes.memory import follow
from supervision.proposals.detection.findings import texts_of
from supervision.proposals.models import Proposal, ProposalQuerySet, changing_the_team
from supervision.routing.models import Sample
from supervision.routing.services import learn_from_task
from supervision.services import move_task
from tasks.models import Task, TaskQuerySet
from tasks.states import AWAITING_VERDICT, UNFINISHED
from workspaces.models import Workspace, lock_workspace, pulse_of
from workspaces.services import set_archived

# The rest of a longer queue follows in further transactions.
MOVED_AT_ONCE = 100
_IDS_A_QUERY = 10_000


def lock_and_refresh(workspaces: Sequence[Workspace], also: Iterable[str] = ()) -> None:
    for workspace_id in sorted({*also, *(each.id for each in workspaces)}):
        lock_workspace(workspace_id)
    for workspace in workspaces:
        workspace.refresh_from_db()


def move_unstarted(proposal: Proposal, tasks: TaskQuerySet, to: Workspace) -> bool:
    """Move queued tasks, and return False if some are left. It acts in the supervisor's name, since a
    person's move would tell the router that each was misplaced."""
    unstarted = list(tasks.unstarted().in_turn()[: MOVED_AT_ONCE + 1])
    proposal.moved_task_ids += [move_task(task, to, by=SUPERVISOR).id for task in unstarted[:MOVED_AT_ONCE]]
    return len(unstarted) <= MOVED_AT_ONCE


def move_back(proposal: Proposal, among: Sequence[Workspace]) -> int:
    """Return the tasks that the proposal moved. Say how many had been started or moved on, and so stay."""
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
    """Add the ids of the tasks that later changes to the team, or their undos, put in the place of these."""
    now, moves = set(task_ids), Redirect.objects.filter(by_id=SUPERVISOR.id).values_list("target", flat=True)
    while task_ids:
        task_ids = [target for some in _batches(task_ids) for target in moves.filter(source__in=some)]
        now.update(task_ids)
    return now


def reassign_samples(task_ids: Sequence[str], source: Workspace, to: Workspace | None) -> None:
    """Teach the router that these tasks belong in `to`, or without one, that they do not belong in
    `source`."""
    texts = texts_of(task_ids)
    Sample.objects.filter(task__in=texts).delete()
    shared = {"workspace": to or source, "belongs": to is not None, "source": Sample.Source.REASSIGNED}
    samples = [Sample(task_id=task_id, text=text, **shared) for task_id, text in texts.items()]
    Sample.objects.bulk_create(samples, ignore_conflicts=True)


def restore_samples(task_ids: Sequence[str]) -> None:
    Sample.objects.filter(task__in=task_ids, source=Sample.Source.REASSIGNED).delete()
    for task in Task.objects.filter(pk__in=task_ids, erased_at=None).select_related("workspace"):
        learn_from_task(task)


def merge_samples(proposal: Proposal, source: Workspace, to: Workspace) -> None:
    samples = Sample.objects.filter(workspace=source, belongs=True)
    proposal.moved_sample_ids = list(samples.values_list("id", flat=True))
    samples.update(workspace=to)


def unmerge_samples(proposal: Proposal, source: Workspace, to: Workspace) -> None:
    samples = Sample.objects.filter(workspace=to)
    for some in _batches(proposal.moved_sample_ids):
        samples.filter(pk__in=some).update(workspace=source)
    samples.filter(task__workspace=source).exclude(source=Sample.Source.REASSIGNED).update(workspace=source)


def _batches(ids: Sequence[str]) -> list[Sequence[str]]:
    return [ids[start : start + _IDS_A_QUERY] for start in range(0, len(ids), _IDS_A_QUERY)]


def close(proposal: Proposal, workspace: Workspace, *, is_merged: bool) -> None:
    """Close a workspace. It finishes what it has started, its lessons follow, and then it is archived."""
    Workspace.objects.filter(pk=workspace.pk).update(closed_at=timezone.now(), is_merged=is_merged)
    workspace.refresh_from_db()
    Proposal.objects.filter(closed=workspace).update(closed=None)
    proposal.closed = workspace
    announce(Topic.WORKSPACE, workspace.id)
    _wind_down(proposal, workspace, proposal.workspace if is_merged else None, is_seen=True)


def behind() -> ProposalQuerySet:
    """Select the proposals that have tasks or a closed workspace's lessons still to move."""
    has_changed = Q(closed__pulse__gt=F("followed_pulse"), closed__closed_at__isnull=False)
    return Proposal.objects.filter(has_changed | Q(tasks_to_return__isnull=False))


def follow_next_closed() -> bool:
    if not behind().exists():
        return False
    with changing_the_team():
        if (proposal := behind().with_workspaces().select_related("closed").first()) is None:
            return False
        closed = proposal.closed
        heir = after_merges(closed) if closed and closed.is_merged else None
        lock_and_refresh([each for each in (*proposal.workspaces, closed, heir) if each])
        return_some(proposal)
        is_done = _wind_down(proposal, closed, heir) if closed and closed.closed_at else True
        proposal.save()
    if not is_done or proposal.tasks_to_return:
        let_others_write()
    return True


def _wind_down(
    proposal: Proposal, closed: Workspace, heir: Workspace | None, *, is_seen: bool = False
) -> bool:
    """Move a closed workspace's news and queue on, and return False if some is left for another transaction.
    With `is_seen`, an admin has just accepted its lessons."""
    if heir and (kept := proposal.workspace):
        changed = closed.memory.filter(stamp__gt=proposal.followed_pulse)
        is_held = kept.lessons_need_approval and not is_seen
        follow(proposal, changed, kept, by=proposal.decider, is_held=is_held)
    is_moved = heir is None or bool(heir.why_closed) or move_unstarted(proposal, closed.tasks.all(), heir)
    if not (closed.archived_at or _has_work_left(closed)):
        set_archived(closed, True, by=SUPERVISOR)
    proposal.followed_pulse = pulse_of(closed.id)
    is_done = is_moved and not proposal.examples_to_copy
    if not is_done:
        lock_workspace(closed.id)
    return is_done


def _has_work_left(workspace: Workspace) -> bool:
    undecided = workspace.memory.filter(Q(is_suggested=True) | Q(is_provisional=True))
    return workspace.tasks.filter(state__in=(*UNFINISHED, *AWAITING_VERDICT)).exists() or undecided.exists()
