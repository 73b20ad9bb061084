"""A closed workspace finishes what it has started. Its lessons follow, and then it is archived."""

from django.db.models import F, Q
from django.utils import timezone

from foundation.accounts.actors import SUPERVISOR
from foundation.leases import let_others_write
from foundation.news import Topic, announce
from supervision.growth import carrying
from supervision.growth.handing import move_unstarted, return_some
from supervision.growth.rules import changing_the_team
from supervision.heirs import heir_of
from supervision.models import Proposal
from supervision.models.growth import Proposals
from tasks.states import AWAITING_VERDICT, UNFINISHED
from workspaces.administration import set_archived
from workspaces.models import Workspace, lock_workspace, pulse_of


def close(proposal: Proposal, workspace: Workspace, *, is_merged: bool) -> None:
    """The caller holds the locks, and saves the proposal."""
    Workspace.objects.filter(pk=workspace.pk).update(closed_at=timezone.now(), is_merged=is_merged)
    workspace.refresh_from_db()
    Proposal.objects.filter(closed=workspace).update(closed=None)
    proposal.closed = workspace
    announce(Topic.WORKSPACE, workspace.id)
    _wind_down(proposal, workspace, proposal.workspace if is_merged else None, is_seen=True)


def behind() -> Proposals:
    has_changed = Q(closed__pulse__gt=F("followed_pulse"), closed__closed_at__isnull=False)
    return Proposal.objects.filter(has_changed | Q(tasks_to_return__isnull=False))


def follow_next_closed() -> bool:
    if not behind().exists():
        return False
    with changing_the_team():
        if (proposal := behind().with_workspaces().select_related("closed").first()) is None:
            return False
        closed = proposal.closed
        heir = heir_of(closed) if closed and closed.is_merged else None
        involved = [each for each in (*proposal.workspaces, closed, heir) if each]
        for workspace_id in sorted({each.id for each in involved}):
            lock_workspace(workspace_id)
        for workspace in involved:
            workspace.refresh_from_db()
        return_some(proposal)
        is_done = _wind_down(proposal, closed, heir) if closed and closed.closed_at else True
        proposal.save()
    if not is_done or proposal.tasks_to_return:
        let_others_write()
    return True


def _wind_down(
    proposal: Proposal, closed: Workspace, heir: Workspace | None, *, is_seen: bool = False
) -> bool:
    """False if some is left for another transaction. `is_seen`: an admin has just accepted its lessons."""
    if heir and (kept := proposal.workspace):
        changed = closed.memory.filter(stamp__gt=proposal.followed_pulse)
        is_held = kept.lessons_need_approval and not is_seen
        carrying.follow(proposal, changed, kept, by=proposal.decider, is_held=is_held)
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
