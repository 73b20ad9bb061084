"""Which tools a worker is shown: its own workspace's, and never one that is denied."""

import json
from dataclasses import replace
from functools import partial

from django.db.models import Exists, QuerySet

from foundation.llm.quirks import NO_TOOLS
from foundation.llm.types import Json, ToolSpec
from foundation.prepared import prepared
from foundation.prompts import render_prompt
from tasks.models import ReferenceFile
from tasks.tools.catalog import CATALOG
from tasks.tools.contract import BuiltIn, Tool, Workbench
from tasks.tools.modes import modes_from
from tasks.tools.questions import ASK_QUESTION
from tasks.tools.servers.sessions import Sessions
from workspaces.models import ServerTool, ToolMode, Workspace
from workspaces.shapes import ShapeKind


def tools_for(bench: Workbench, sessions: Sessions | None) -> list[Tool]:
    """Without `sessions`, no server's tool runs."""
    # Read afresh, so that an admin's change reaches a run that is under way.
    chosen, has_reference, has_server_tools = _equipment(bench.workspace.id).get()
    tools = _built_in(replace(bench, may_have_reference=has_reference), modes_from(chosen))
    if has_server_tools and NO_TOOLS not in bench.model.quirks:
        tools += _from_servers(bench, sessions)
    return tools


def disarmed(tool: Tool) -> Tool:
    """For a replay, which asks nobody. The model is still offered it, so that its prompt is the usual one."""
    if not (tool.has_side_effects or tool.needs_permission):
        return tool
    return replace(tool, run=_not_run, has_side_effects=False, needs_permission=False)


def _built_in(bench: Workbench, modes: dict[str, ToolMode]) -> list[Tool]:
    return [
        Tool(
            ToolSpec(each.name, offer.description, offer.parameters),
            offer.run,
            each.has_side_effects,
            needs_permission=modes[each.name] == ToolMode.ASK,
        )
        for each in CATALOG
        if modes[each.name] != ToolMode.DENY and _can_use(each, bench) and (offer := each.build(bench))
    ]


def _from_servers(bench: Workbench, sessions: Sessions | None) -> list[Tool]:
    """Each counts as having side effects, whatever its server says."""
    tools = ServerTool.objects.filter(server__workspace=bench.workspace.id)
    return [
        Tool(
            ToolSpec(each.name, each.description, json.loads(each.parameters)),
            partial(sessions.call, each) if sessions else _not_run,
            needs_permission=each.mode == ToolMode.ASK,
        )
        for each in tools.exclude(mode=ToolMode.DENY).select_related("server")
    ]


def _can_use(tool: BuiltIn, bench: Workbench) -> bool:
    if NO_TOOLS in bench.model.quirks:
        # It can still ask in plain words.
        return tool.name == ASK_QUESTION
    return tool.serves_choices or bench.workspace.shape_kind != ShapeKind.CHOICE


def _not_run(arguments: Json) -> str:
    return render_prompt("worker/tool_not_run")


@prepared
def _equipment(workspace_id: str) -> QuerySet[Workspace, tuple[dict[str, str], bool, bool]]:
    reference = ReferenceFile.objects.filter(workspace=workspace_id)
    served = ServerTool.objects.filter(server__workspace=workspace_id)
    workspace = Workspace.objects.filter(pk=workspace_id).order_by()
    return workspace.values_list("tool_modes", Exists(reference), Exists(served))
