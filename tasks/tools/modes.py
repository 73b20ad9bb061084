"""Whether each of a workspace's tools is allowed, asked for or denied."""

from collections.abc import Collection

from django.db.models import QuerySet

from tasks.tools.catalog import CATALOG
from tasks.tools.questions import ASK_QUESTION
from workspaces.models import ServerTool, ToolMode, Workspace

# In `Workspace.tool_modes`, the mode of every tool that is not named, those of later versions included.
OTHERS = "*"


def built_in_modes(workspace: Workspace) -> dict[str, ToolMode]:
    return modes_from(_chosen(workspace))


def modes_from(chosen: dict[str, str]) -> dict[str, ToolMode]:
    """Give every built-in tool its mode, from a workspace's `tool_modes`."""
    return {
        tool.name: ToolMode(chosen.get(tool.name) or chosen.get(OTHERS) or tool.default_mode)
        for tool in CATALOG
    }


def server_tools(workspace: Workspace) -> QuerySet[ServerTool]:
    return ServerTool.objects.filter(server__workspace=workspace)


def all_modes(workspace: Workspace) -> dict[str, str]:
    return {**built_in_modes(workspace), **dict(server_tools(workspace).values_list("name", "mode"))}


def possible_modes(name: str) -> list[ToolMode]:
    """A question goes to a person anyway."""
    return [mode for mode in ToolMode if (name, mode) != (ASK_QUESTION, ToolMode.ASK)]


def only(names: Collection[str]) -> dict[str, str]:
    """The `tool_modes` of a workspace that has these built-in tools, each in its usual mode, and no other."""
    usual = {tool.name: tool.default_mode.value for tool in CATALOG if tool.name in names}
    return usual | {OTHERS: ToolMode.DENY.value}


def store_mode(workspace: Workspace, names: Collection[str], mode: ToolMode) -> None:
    """The caller has checked the right, and holds the workspace's lock."""
    workspace.tool_modes = _chosen(workspace) | {t.name: mode.value for t in CATALOG if t.name in names}
    workspace.save(update_fields=["tool_modes"])
    server_tools(workspace).filter(name__in=names).update(mode=mode)


def _chosen(workspace: Workspace) -> dict[str, str]:
    return dict(Workspace.objects.values_list("tool_modes", flat=True).get(pk=workspace.pk))
