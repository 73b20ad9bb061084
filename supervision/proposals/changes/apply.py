"""Makes a proposal's change, and reverses it. The caller is `changing_the_team`, and saves the proposal."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import F, Q

from foundation.accounts.actors import SUPERVISOR, Actor, ActorKind
from foundation.errors import Refused
from foundation.llm.budgets.services import set_limits
from foundation.llm.models import Budget
from reviews.sampling.services import restore_record, up_to_date
from supervision.plans.specialists import specialist_rules
from supervision.proposals.changes import reassignment
from supervision.proposals.changes.memory import carry, retire, take_back
from supervision.proposals.models import Proposal
from supervision.requests.models import Request
from supervision.requests.services import hand_waiting_request, take_back_request
from tasks.code.services import copy_repository
from tasks.reference.services import copy_reference, withdraw_reference
from tasks.tools.servers.services import copy_servers
from tasks.tools.services import modes_allowing_only
from workspaces.models import Member, Workspace, pulse_of
from workspaces.services import create_workspace, revise_mission, set_archived

Kind = Proposal.Kind
MOVED = "Went to the workspace that was split off"


def lock_all(proposal: Proposal, request_ids: Collection[str]) -> list[Request]:
    """Lock the requests and then the workspaces, in the order that everything else keeps."""
    requests = list(Request.objects.filter(pk__in=request_ids).order_by("id"))
    for request in requests:
        Request.objects.filter(pk=request.pk).update(pulse=F("pulse") + 1)
        request.refresh_from_db(fields=["none_fits_at"])
    involved = Request.involved.through.objects.filter(request__in=request_ids)
    reassignment.lock_and_refresh(proposal.workspaces, also=involved.values_list("workspace", flat=True))
    return sorted(requests, key=lambda request: request.created_at)


def apply(proposal: Proposal, requests: list[Request], *, by: Actor) -> None:
    workspace = proposal.workspace
    if proposal.makes_workspace:
        proposal.created = _new_workspace(proposal, by=by)
        proposal.missions.add(proposal.created.mission)
    if workspace and proposal.revised_mission not in ("", workspace.mission.text):
        reason = proposal.get_kind_display()
        proposal.missions.add(revise_mission(workspace, proposal.revised_mission, by=by, reason=reason))
    if proposal.kind in (Kind.CREATE, Kind.EXPAND) and (taker := proposal.created or workspace):
        why = f"It was waiting for a worker, and a change to the team gave such work to {taker}."
        proposal.none_fits_times = {each.id: at.isoformat() for each in requests if (at := each.none_fits_at)}
        proposal.handed_request_ids = [
            each.id for each in requests if hand_waiting_request(each, taker, why, by=by)
        ]
    elif proposal.is_merge and workspace and proposal.other:
        reassignment.merge_samples(proposal, proposal.other, workspace)
        copy_reference(proposal.other, workspace, proposal.id)
        reassignment.close(proposal, proposal.other, is_merged=True)
    elif proposal.kind != Kind.ADOPT and workspace:
        _give_away(proposal, workspace, proposal.created or proposal.other, by)


def reverse(proposal: Proposal, requests: list[Request], *, by: Actor) -> list[str]:
    """Reverse a proposal's change. Return a sentence for each thing that had to stay."""
    _check_reversible(proposal)
    workspace, other, created = proposal.workspace, proposal.other, proposal.created
    notes = _restore_mission(proposal, by)
    started = 0
    if proposal.kind in (Kind.CREATE, Kind.EXPAND) and (taker := created or workspace):
        why = "The change that gave it a worker was undone."
        marks = {pk: datetime.fromisoformat(at) for pk, at in proposal.none_fits_times.items()}
        started = sum(not take_back_request(each, taker, why, marks.get(each.id)) for each in requests)
    elif proposal.is_merge and workspace and other:
        _reopen(proposal, other)
        withdraw_reference(workspace, proposal.id)
        reassignment.unmerge_samples(proposal, other, workspace)
        started = reassignment.move_back(proposal, [workspace])
    elif proposal.kind != Kind.ADOPT and workspace:
        reassignment.restore_samples(proposal.task_ids)
        started = reassignment.move_back(proposal, [each for each in (other, created) if each])
    if started:
        notes.append(f"Tasks that had been started stay where they are: {started:,}.")
    if kept := take_back(proposal, by=by):
        notes.append(f"Lessons and examples that were taught again or changed since stay: {kept:,}.")
    if created and not (created.archived_at and workspace is None):
        if workspace:
            reassignment.merge_samples(proposal, created, workspace)
        reassignment.close(proposal, created, is_merged=workspace is not None)
    return notes


def _give_away(proposal: Proposal, workspace: Workspace, to: Workspace | None, by: Actor) -> None:
    reassignment.reassign_samples(proposal.task_ids, workspace, to)
    if to and proposal.kind != Kind.PREFER:
        tasks = workspace.tasks.filter(pk__in=proposal.task_ids)
        while not reassignment.move_unstarted(proposal, tasks, to):
            pass
    if proposal.created:
        copy_reference(workspace, proposal.created, proposal.id)
        examples = Q(kind="example", source_task_id__in=proposal.task_ids)
        items = workspace.memory.filter(examples | Q(pk__in=proposal.lesson_ids))
        carry(proposal, items, proposal.created, by=by)
        # What is pinned or person-written is about more than these tasks, so both keep it.
        for each in proposal.carried.select_related("original"):
            if not each.original.is_protected:
                retire(proposal, each.original, MOVED, by=by)
        proposal.followed_pulse = pulse_of(proposal.created.id)


def _check_reversible(proposal: Proposal) -> None:
    """Refuse an undo that a later change stands in the way of. Undoing the change that made a workspace is
    final, so what was built on that one goes first."""
    if created := proposal.created:
        later = Proposal.objects.filter(
            Q(workspace=created) | Q(other=created), state=Proposal.State.ACCEPTED
        )
        if built := later.with_workspaces().order_by("-decided_at").first():
            raise Refused(f"A later change builds on {created}: {built.title}. Undo that first.")
    for workspace in proposal.workspaces:
        if workspace.is_merged and workspace != proposal.closed:
            raise Refused(f"{workspace} has since been merged into another workspace. Undo that first.")
    if proposal.workspace and proposal.workspace.why_closed and proposal.kind != Kind.MERGE:
        raise Refused(f"{proposal.workspace.why_closed} Restore it first.")


def _restore_mission(proposal: Proposal, by: Actor) -> list[str]:
    """Put the mission back as it was. An addition is taken out also if the rest has changed since."""
    workspace = proposal.workspace
    if workspace is None or not proposal.missions.filter(workspace=workspace).exists():
        return []
    before, after, now = proposal.mission_before, proposal.revised_mission, workspace.mission.text
    if now == after:
        text = before
    elif after.startswith(before) and (addition := after.removeprefix(before)) in now:
        text = now.replace(addition, "", 1)
    else:
        return [f"The mission of {workspace} has been rewritten since, so it stays as it is."]
    reason = f"Undid: {proposal.get_kind_display().lower()}"
    up_to_date(workspace.id)
    proposal.missions.add(revise_mission(workspace, text, by=by, reason=reason))
    restore_record(workspace, by=by)
    return []


def _reopen(proposal: Proposal, workspace: Workspace) -> None:
    Workspace.objects.filter(pk=workspace.pk).update(closed_at=None, is_merged=False)
    proposal.closed = None
    try:
        set_archived(workspace, False, by=SUPERVISOR)
    except Refused as refusal:
        raise Refused(f"{refusal} Rename the workspace that has it first.") from refusal


def _new_workspace(proposal: Proposal, *, by: Actor) -> Workspace:
    """Make the workspace of a proposal, with no more tools or money than somebody has granted."""
    parent = proposal.workspace
    settings = (parent.settings if parent else {}) | {"name": proposal.new_name}
    try:
        workspace = create_workspace(mission=proposal.new_mission, by=by, **settings)
    except Refused as refusal:
        raise Refused(f"{refusal} Edit the proposal first.") from refusal
    if parent:
        _inherit(workspace, parent, by)
    elif by == SUPERVISOR:
        workspace.tool_modes = modes_allowing_only(specialist_rules().tool_names)
        workspace.save(update_fields=["tool_modes"])
    return workspace


def budget_of(workspace: Workspace) -> Budget:
    return Budget.objects.of(Budget.Scope.WORKSPACE, workspace.id)


def _inherit(workspace: Workspace, parent: Workspace, by: Actor) -> None:
    """Give a split-off workspace its parent's tools, budget and people, who have seen this work already."""
    workspace.tool_modes = parent.tool_modes
    workspace.save(update_fields=["tool_modes"])
    if by.kind == ActorKind.PERSON:
        copy_servers(parent, workspace, by=by)
        copy_repository(parent, workspace, by=by)
    Member.objects.bulk_create(
        Member(workspace=workspace, user_id=each.user_id) for each in parent.members.all()
    )
    if (limits := budget_of(parent).limits) != budget_of(workspace).limits:
        set_limits(budget_of(workspace), limits, by=by)
