"""Makes the workspace of a proposal, with no more tools or money than somebody has granted."""

from dataclasses import replace

from foundation.accounts.actors import SUPERVISOR, Actor, ActorKind
from foundation.errors import Refused
from foundation.llm.budgets import set_limits
from foundation.llm.models import Budget
from supervision.models import Proposal
from supervision.plans.specialists import specialist_rules
from tasks.tools.modes import only
from tasks.tools.servers.attaching import copy_servers
from workspaces.administration import WorkspaceSettings, create_workspace
from workspaces.models import Member, Workspace


def found_workspace(proposal: Proposal, *, by: Actor) -> Workspace:
    parent = proposal.workspace
    settings = (
        replace(WorkspaceSettings.of(parent), name=proposal.new_name)
        if parent
        else WorkspaceSettings(proposal.new_name)
    )
    try:
        workspace = create_workspace(settings, mission=proposal.new_mission, by=by)
    except Refused as refusal:
        raise Refused(f"{refusal} Edit the proposal first.") from refusal
    if parent:
        _inherit(workspace, parent, by)
    elif by == SUPERVISOR:
        workspace.tool_modes = only(specialist_rules().tool_names)
        workspace.save(update_fields=["tool_modes"])
    return workspace


def budget_of(workspace: Workspace) -> Budget:
    return Budget.objects.of(Budget.Scope.WORKSPACE, workspace.id)


def _inherit(workspace: Workspace, parent: Workspace, by: Actor) -> None:
    """Its people have seen this work already."""
    workspace.tool_modes = parent.tool_modes
    workspace.save(update_fields=["tool_modes"])
    if by.kind == ActorKind.PERSON:
        copy_servers(parent, workspace, by=by)
    Member.objects.bulk_create(
        Member(workspace=workspace, user_id=each.user_id) for each in parent.members.all()
    )
    if (limits := budget_of(parent).limits) != budget_of(workspace).limits:
        set_limits(budget_of(workspace), limits, by=by)
