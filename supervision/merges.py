"""Where the work of a merged workspace goes, which only this tier knows."""

from collections.abc import Collection

from foundation.accounts.actors import Actor
from supervision.proposals.models import Proposal
from workspaces.models import Workspace


def merge_of(workspace: Workspace) -> Proposal | None:
    """Find the merge, or the undone split, that closed a workspace."""
    return (
        Proposal.objects.filter(closed=workspace).with_workspaces().first() if workspace.is_merged else None
    )


def after_merges(workspace: Workspace) -> Workspace:
    """Follow a workspace through its merges to the one that has its work now, which may be itself."""
    while (merge := merge_of(workspace)) and merge.workspace:
        workspace = merge.workspace
    return workspace


def visible_merge_target(workspace: Workspace, actor: Actor) -> Workspace | None:
    """Return the workspace that it was merged into, if it was and the actor may see that one."""
    if not workspace.is_merged:
        return None
    return Workspace.objects.visible_to(actor).filter(pk=after_merges(workspace).pk).first()


def merge_targets(workspace_ids: Collection[str]) -> dict[str, str]:
    """Map the id of each of these that was merged to that of the workspace that has its work now."""
    return {
        each.id: after_merges(each).id
        for each in Workspace.objects.filter(pk__in=workspace_ids, is_merged=True)
    }


def name_with_merge(workspace: Workspace) -> str:
    return f"{workspace} (merged into {after_merges(workspace)})" if workspace.is_merged else workspace.name
