"""A closed workspace finishes what it has started. Its lessons follow, and then it is archived."""

from django.db.models import F, Q
from django.utils import timezone

from foundation.accounts.actors import SUPERVISOR
from foundation.news import Topic, announce
from supervision.growth import carrying
from supervision.growth.handing import move_unstarted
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
    _wind_down(proposal, workspace, proposal.workspace if is_merged else None)


def behind() -> Proposals:
    return Proposal.objects.filter(closed__pulse__gt=F("followed_pulse"), closed__closed_at__isnull=False)


def follow_next_closed() -> bool:
    if not behind().exists():
        return False
    with changing_the_team():
        proposal = behind().with_workspaces().select_related("closed").first()
        if proposal and (closed := proposal.closed):
            heir = heir_of(closed) if closed.is_merged else None
            for workspace_id in sorted({each.id for each in (closed, heir, proposal.workspace) if each}):
                lock_workspace(workspace_id)
            _wind_down(proposal, closed, heir)
            proposal.save()
    return True


def _wind_down(proposal: Proposal, closed: Workspace, heir: Workspace | None) -> None:
    if heir and proposal.workspace:
        changed = closed.memory.filter(stamp__gt=proposal.followed_pulse)
        carrying.follow(proposal, changed, proposal.workspace, by=proposal.decider)
    is_moved = heir is None or bool(heir.why_closed) or move_unstarted(proposal, closed.tasks.all(), heir)
    if not (closed.archived_at or _has_work_left(closed)):
        set_archived(closed, True, by=SUPERVISOR)
    proposal.followed_pulse = pulse_of(closed.id)
    if not is_moved:
        lock_workspace(closed.id)


def _has_work_left(workspace: Workspace) -> bool:
    undecided = workspace.memory.filter(Q(is_suggested=True) | Q(is_provisional=True))
    return workspace.tasks.filter(state__in=(*UNFINISHED, *AWAITING_VERDICT)).exists() or undecided.exists()
