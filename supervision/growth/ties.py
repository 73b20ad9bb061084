"""The triggers, webhooks and channels that name a workspace. A merge hands them on, and a split does not."""

from collections.abc import Callable

from workspaces.models import Workspace

# Each in a few words. Set at start-up by the layer above, which has them.
finder: Callable[[str], set[str]] | None = None


def ties_of(workspace: Workspace) -> set[str]:
    return finder(workspace.id) if finder else set()
