"""An admin chooses what a workspace's built-in agent may use."""

from collections.abc import Collection

from django.db import transaction

from foundation import limits
from foundation.accounts.actors import Actor, Role
from foundation.accounts.audit import audit
from foundation.errors import NotFound, Refused
from foundation.text import one_line
from tasks.permissions import apply_mode
from tasks.tools.modes import all_modes, possible_modes, server_tools
from workspaces.models import ToolMode, Workspace, lock_workspace

_STRICTEST_LAST = ToolMode.values


@transaction.atomic
def set_tool_mode(workspace: Workspace, names: Collection[str], mode: str, *, by: Actor) -> None:
    """An agent may take a tool away. Only a person gives one."""
    by.require(Role.ADMIN, workspace.id)
    lock_workspace(workspace.id)
    modes = all_modes(workspace)
    for name in names:
        if name not in modes:
            raise NotFound(f"{workspace} has no tool called “{one_line(name, 80)}”.")
        if mode not in (possible := possible_modes(name)):
            raise Refused(f"The mode of {name} must be one of: {', '.join(possible)}.")
        if _STRICTEST_LAST.index(mode) < _STRICTEST_LAST.index(modes[name]):
            by.require_person()
    if changed := [name for name in names if modes[name] != mode]:
        apply_mode(workspace, changed, ToolMode(mode), by=by)
        _check_count(workspace)
        audit(by, "set_tool_mode", workspace.id, tools=changed, mode=mode)


def _check_count(workspace: Workspace) -> None:
    if (count := server_tools(workspace).exclude(mode=ToolMode.DENY).count()) > limits.SERVER_TOOLS_IN_USE:
        raise Refused(
            f"The worker would have {count:,} tools from MCP servers; the limit is "
            f"{limits.SERVER_TOOLS_IN_USE}, since models take no more. Deny some first."
        )
